#include "cuda/rows/kernel.h"

#include <cstdlib>

#include "core/threads.h"
#include "cuda/fold.h"
#include "cuda/mailboxes.h"

namespace wootz::cuda {
namespace {

// The most values that a thread has of a row that part of a warp takes, and of a longer one.
constexpr int kFewValues = 24;
constexpr int kManyValues = 32;
constexpr int kLeastBlock = 128;
// A staged block has at least 16 rows, so that it starts at an aligned vector.
constexpr int kMostStagedThreads = kLeastBlock / kVectorBytes;

// The order of every fold follows from this, so it depends on the length alone.
RowLayout lay_out(RowKernel& kernel, int64_t rows, int64_t length) {
  kernel.lanes = length % 4 == 0 ? 4 : 1;
  kernel.values = length <= kFewValues * kWarpThreads / 2 ? kFewValues : kManyValues;
  const int64_t threads =
      std::max<int64_t>(kernel.values == kManyValues ? kWarpThreads : 1,
                        std::bit_ceil<uint64_t>(ceil_div(length, kernel.values)));
  const int64_t parts = ceil_div(length, int64_t{kRowThreads} * kernel.values);
  const int64_t block_threads = std::min<int64_t>(threads, kRowThreads);
  const int64_t sections = parts * ceil_div(block_threads, kWarpThreads);
  const int64_t rotation = int64_t{kWarpThreads} * kernel.lanes;
  kernel.team = threads >= kWarpThreads ? kWarpThreads : threads == 1 ? 1 : 0;
  kernel.split = parts > 1;
  const auto folds = std::ranges::count_if(
      kernel.work.passes, [](const RowStage::Pass& pass) { return pass.reduce.has_value(); });
  return {.rows = rows,
          .length = static_cast<int>(length),
          .parts = static_cast<int>(parts),
          .section_length = static_cast<int>(ceil_div(length, sections * rotation) * rotation),
          .thread_bits = std::countr_zero<uint64_t>(block_threads),
          .turns = 1,
          .folds = static_cast<int>(folds)};
}

SmallVector<int, 16> find_sweeps(const RowStage& work) {
  SmallVector<int, 16> sweeps;
  bool open = false;
  int sweep = -1;
  for (const RowStage::Pass& pass : work.passes) {
    if (!open || pass.per_row) ++sweep;
    sweeps.push_back(sweep);
    open = !pass.per_row && !pass.reduce;
  }
  return sweeps;
}

// Deals an operand's axes to rows and to `length` columns. Fails if an axis cannot be cut there.
bool deal_axes(RowView& view, const Shape& shape, const Strides& strides, int64_t length) {
  const auto add = [](RowView::Axes& axes, int64_t extent, int64_t stride) {
    if (extent == 1) return;
    if (!axes.empty() && axes.back().extent * axes.back().stride == stride) {
      axes.back().extent *= extent;
    } else {
      axes.push_back({extent, stride});
    }
  };
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t columns = std::min(shape[axis], length);
    if (shape[axis] % columns != 0 || length % columns != 0) return false;
    add(view.columns, columns, strides[axis]);
    add(view.rows, shape[axis] / columns, strides[axis] * columns);
    length /= columns;
  }
  if (view.rows.empty()) view.rows.push_back({1, 0});
  if (view.columns.size() == 1 && view.columns[0].stride == 0) view.columns.clear();
  return true;
}

bool find_inputs(RowKernel& kernel, int64_t length, std::span<const Operand> inputs) {
  for (int number = 0; const RowStage::Pass& pass : kernel.work.passes) {
    const int sweep = kernel.sweeps[number++];
    for (size_t i = 0; i < pass.inputs.size(); ++i) {
      const Operand& input = pass.inputs[i];
      const RowStage::Source source = pass.sources[i];
      if (source.kind == RowStage::Source::value) {
        if (input.dtype != kernel.work.values[source.index].dtype) return false;
        kernel.operands.push_back(~source.index);
        continue;
      }
      RowView view = source.kind == RowStage::Source::input
                         ? RowView{input.dtype, address_of(inputs[source.index])}
                         : RowView{.dtype = int64,
                                   .address = static_cast<uint64_t>(input.offset),
                                   .access = Access::position};
      if (!deal_axes(view, pass.shape, input.strides, pass.per_row ? 1 : length)) return false;
      view.first_sweep = sweep;
      // Addresses cannot tell inputs apart in a dry run.
      view.source = source.kind == RowStage::Source::input ? source.index : -1;
      const auto same = [&](const RowView& other) {
        return other.source == view.source && other.address == view.address &&
               other.rows == view.rows && other.columns == view.columns;
      };
      const auto slot = std::ranges::find_if(kernel.views, same) - kernel.views.begin();
      if (slot == std::ssize(kernel.views)) kernel.views.push_back(std::move(view));
      kernel.views[slot].last_sweep = sweep;
      kernel.operands.push_back(static_cast<int>(slot));
    }
  }
  kernel.inputs = kernel.views.size();
  return true;
}

void add_outputs(RowKernel& kernel, const RowLayout& layout, std::span<const Operand> outputs) {
  for (const Operand& output : outputs) {
    kernel.views.push_back({output.dtype, address_of(output), {{layout.rows, 1}}});
  }
  for (const RowStage::Value& value : kernel.work.values) {
    if (value.output < 0 || value.per_row) continue;
    RowView& view = kernel.views[kernel.inputs + value.output];
    view.rows[0].stride = layout.length;
    view.columns.push_back({layout.length, 1});
  }
}

int bytes_of(const RowView& view) { return static_cast<int>(size_of(view.dtype)); }

int registers_of(Dtype dtype) { return size_of(dtype) > 4 ? 2 : 1; }

bool has_aligned_packs(const RowView& view, int lanes) {
  const auto aligned = [&](const RowView::Axis& axis) { return axis.stride % lanes == 0; };
  return view.columns[0].stride == 1 && view.columns[0].extent % lanes == 0 &&
         view.address % std::min(kVectorBytes, lanes * bytes_of(view)) == 0 &&
         std::ranges::all_of(view.rows, aligned) &&
         std::all_of(view.columns.begin() + 1, view.columns.end(), aligned);
}

bool is_dense(const RowView& view, const RowLayout& layout) {
  return view.rows == RowView::Axes{{layout.rows, layout.length}} &&
         view.columns == RowView::Axes{{layout.length, 1}};
}

// Returns the bytes that are staged for each point.
int choose_accesses(RowKernel& kernel, const RowLayout& layout) {
  constexpr int kMaxStagedBytes = 12;
  constexpr int kMaxHeldRegisters = 64;
  const int threads = 1 << layout.thread_bits;
  int staged = 0;
  int held = 0;
  for (size_t i = 0; i < kernel.views.size(); ++i) {
    RowView& view = kernel.views[i];
    if (view.columns.empty() || view.access == Access::position) continue;
    const bool narrow = threads <= 2 || (threads <= kMostStagedThreads &&
                                         threads * kernel.lanes * bytes_of(view) < kSectorBytes);
    if (narrow && is_dense(view, layout) && view.address % kVectorBytes == 0 &&
        staged + bytes_of(view) <= kMaxStagedBytes) {
      view.access = Access::staged;
      staged += bytes_of(view);
    } else if (has_aligned_packs(view, kernel.lanes)) {
      view.access = Access::row;
    }
    // What all rows share, such as weights, comes from the cache.
    const bool shared = layout.rows > 1 && view.rows == RowView::Axes{{layout.rows, 0}};
    const int registers = registers_of(view.dtype) * kernel.values;
    view.held = i < kernel.inputs && !shared && held + registers <= kMaxHeldRegisters;
    if (view.held) held += registers;
  }
  return staged;
}

// The most registers that a point needs at the start of a sweep.
int peak_registers(const RowKernel& kernel) {
  const RowStage& work = kernel.work;
  SmallVector<int, 16> live(work.passes.size(), 0);
  const auto keep = [&](Dtype dtype, int from, int to) {
    for (int sweep = from; sweep <= to; ++sweep) live[sweep] += registers_of(dtype);
  };
  for (const RowView& view : kernel.views) {
    if (view.held) keep(view.dtype, view.first_sweep, view.last_sweep);
  }
  SmallVector<int, 16> last_read(work.values.size(), 0);
  for (size_t number = work.passes.size(); number-- > 0;) {
    const RowStage::Pass& pass = work.passes[number];
    const int sweep = kernel.sweeps[number];
    for (const RowStage::Source& source : pass.sources) {
      if (source.kind != RowStage::Source::value) continue;
      last_read[source.index] = std::max(last_read[source.index], sweep);
    }
    for (size_t i = pass.first_value; i < pass.first_value + pass.program.results.size(); ++i) {
      if (!work.values[i].per_row) keep(work.values[i].dtype, sweep + 1, last_read[i]);
    }
  }
  return std::ranges::max(live);
}

bool is_wide(const RowView& view) {
  int64_t reach = 0;
  for (const RowView::Axes* axes : {&view.rows, &view.columns}) {
    for (const RowView::Axis& axis : *axes) reach += axis.extent * std::abs(axis.stride);
  }
  // Offsets are worked out, though never read, for steps past a thread's last.
  const int64_t past =
      view.columns.empty() ? 0 : kWarpThreads * kManyValues * std::abs(view.columns.back().stride);
  return needs_wide_index(reach + past);
}

Words argument(const RowKernel& kernel, const RowLayout& layout, int64_t block_points) {
  const auto header = std::bit_cast<std::array<uint64_t, sizeof(RowLayout) / 8>>(layout);
  Words words(header.begin(), header.end());
  int64_t staged_at = 0;
  for (const RowView& view : kernel.views) {
    words.push_back(view.address);
    words.push_back(staged_at);
    if (view.access == Access::staged) staged_at += block_points * bytes_of(view) / kVectorBytes;
    for (const RowView::Axes* axes : {&view.rows, &view.columns}) {
      for (const RowView::Axis& axis : *axes) {
        append(words, Divisor(&axis == &axes->back() ? 1 : axis.extent, kernel.wide));
        words.push_back(axis.stride);
      }
    }
  }
  for (const RowStage::Pass& pass : kernel.work.passes) {
    for (const uint64_t word : constants_of(pass.program)) words.push_back(word);
  }
  words.push_back(0);
  return words;
}

}  // namespace

bool launch_rows(Launcher& launcher, const RowStage& work, int64_t rows, int64_t length,
                 std::span<const Operand> inputs, std::span<const Operand> outputs) {
  constexpr int kRegisterFile = 1 << 16;
  constexpr int kBlocksToFill = 8;
  constexpr size_t kMaxViews = 48;
  constexpr int kOtherRegisters = 32;
  constexpr int64_t kStagedBytes = 16 << 10;
  const int multiprocessors = launcher.limits().multiprocessors;

  RowKernel kernel{.work = work, .sweeps = find_sweeps(work)};
  if (length > kLongestRow || !find_inputs(kernel, length, inputs)) return false;
  RowLayout layout = lay_out(kernel, rows, length);
  add_outputs(kernel, layout, outputs);
  const int staged = choose_accesses(kernel, layout);
  const int registers = kOtherRegisters + peak_registers(kernel) * kernel.values;
  kernel.resident_blocks = std::min(6, kRegisterFile / (kRowThreads * registers));
  kernel.wide = needs_wide_index(rows) || std::ranges::any_of(kernel.views, is_wide);
  // Parts that wait for each other must all fit the GPU.
  if (kernel.resident_blocks == 0 || kernel.views.size() > kMaxViews ||
      (work.passes.size() > 1 && layout.parts > multiprocessors)) {
    return false;
  }

  const int threads = std::max(kLeastBlock, 1 << layout.thread_bits);
  const int64_t depth = threads >> layout.thread_bits;
  if (staged > 0) {
    const int64_t affordable = rows / (depth * kBlocksToFill * multiprocessors);
    layout.turns = static_cast<int>(
        std::max<int64_t>(1, std::min(affordable, kStagedBytes / (depth * length * staged))));
  }
  const int64_t block_points = depth * layout.turns * length;

  const Mailboxes mailboxes(launcher, kernel.split ? rows * layout.folds * layout.parts : 0,
                            kLargestTotal);
  layout.mail = mailboxes.mail();
  // A lone fold has few blocks that wait, and gains nothing by reading ahead.
  layout.rows_ahead = work.passes.size() > 1 ? ceil_div(multiprocessors, 2 * layout.parts) : rows;
  Words stage = argument(kernel, layout, block_points);
  void* arguments[] = {stage.data()};
  const auto blocks = static_cast<unsigned>(ceil_div(rows, depth * layout.turns) * layout.parts);
  const auto source = [&] { return kernel.source(); };
  launcher.launch_keyed(kernel.key(), source,
                        {blocks, threads, static_cast<size_t>(block_points * staged)}, arguments);
  return true;
}

}  // namespace wootz::cuda
