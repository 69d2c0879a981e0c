#include "core/threads.h"
#include "cpu/kernels.h"
#include "cpu/scatter/row_sums.h"
#include "cpu/scatter/strategies.h"
#include "cpu/stages.h"

// The rows are sorted by slot, and the rows of one slot form a segment. Tasks take pieces of the
// sorted list, so that a hot slot is shared out. A segment belongs to the piece where it starts,
// and later pieces fold their share of it beforehand.
namespace wootz::cpu::scatter {
namespace {

constexpr int64_t kMinRowLength = 12;
constexpr int64_t kBlockColumns = 1024;
constexpr int64_t kBlockBytes = kBlockColumns * sizeof(double);
constexpr int64_t kTaskElements = 1 << 15;
constexpr int64_t kMaxPieceRows = 1024;
constexpr int64_t kPrefetchBytes = 256;

// The row of the target that each row of updates goes to, and their stable order.
struct SortedRows {
  explicit SortedRows(const Operands& in)
      : size(in.outer * in.count), memory(allocate_host(3 * size * sizeof(uint32_t))) {
    uint32_t* unsorted = order + size;
    parallel_ranges(size, kTaskElements, [&](int64_t begin, int64_t end, int) {
      in.visit_indices([&](const auto* indices) {
        for (int64_t row = begin, o = begin / in.count; row < end; ++o) {
          for (int64_t j = row - o * in.count; j < in.count && row < end; ++j, ++row) {
            const int64_t at = o * in.indices.strides[0] + j * in.indices.strides[1];
            unsorted[row] = o * in.slots + in.wrap(indices[at]);
          }
        }
      });
    });
    const auto dense = [this](uint32_t* data) {
      return Operand{
          .strides = {size, 1}, .dtype = uint32, .data = reinterpret_cast<std::byte*>(data)};
    };
    const SortStage sort = {{.mode = Sort::Mode::full, .indices = true, .k = 0}};
    run({sort, Device::cpu, {1, size}, {dense(unsorted)}, {dense(order)}}, sort);
    parallel_ranges(size, kTaskElements, [&](int64_t begin, int64_t end, int) {
      for (int64_t k = begin; k < end; ++k) slots[k] = unsorted[order[k]];
    });
  }

  // Where the segment that holds `k` ends, or `limit` if that is sooner.
  int64_t segment_end(int64_t k, int64_t limit) const {
    const uint32_t slot = slots[k];
    while (k < limit && slots[k] == slot) ++k;
    return k;
  }

  bool continues(int64_t k) const { return k > 0 && k < size && slots[k - 1] == slots[k]; }

  int64_t size;
  Memory memory;
  uint32_t* slots = memory.data<uint32_t>();
  uint32_t* order = slots + size;
};

// The vector kernels that fold rows in a dtype wide enough to round only once.
struct RowKernels {
  explicit RowKernels(const Operands& in) {
    const Combine combine = in.scatter.combine;
    Dtype dtype = in.dtype;
    if (combine == Combine::assign) return;
    const Op op = combine == Combine::add        ? Op::Add
                  : combine == Combine::multiply ? Op::Multiply
                  : combine == Combine::minimum  ? Op::Minimum
                                                 : Op::Maximum;
    if (dtype == complex64 && op == Op::Add) {
      dtype = float32;
      parts = 2;
    }
    const bool rounds = (op == Op::Add || op == Op::Multiply) && dtype == float32;
    const Dtype wide = rounds ? float64 : dtype == float16 || dtype == bfloat16 ? float32 : dtype;
    wide_size = static_cast<int64_t>(size_of(wide)) * parts;
    widens = wide != dtype;
    if (op == Op::Add && is_floating(dtype) && in.updates.strides[2] == 1) sum = row_sum_for(dtype);
    fold = kernel_for(op, wide);
    widen = cast_kernel(dtype, wide);
    narrow = cast_kernel(wide, dtype);
  }

  void call(Kernel kernel, void* out, const void* a, const void* b, int64_t columns) const {
    const void* arguments[] = {a, b};
    kernel(out, arguments, 0, columns * parts);
  }

  int64_t parts = 1;  // Of an element.
  int64_t wide_size = 0;
  bool widens = false;
  SumRows sum = nullptr;  // Where it applies, it does the work of `widen` and `fold`.
  Kernel fold = nullptr;
  Kernel widen = nullptr;
  Kernel narrow = nullptr;
};

// One task: a block of columns, over a piece of the sorted rows.
class Block {
 public:
  Block(const Operands& operands, const SortedRows& rows, const RowKernels& kernels, Range columns)
      : in_(operands), rows_(rows), kernels_(kernels), columns_(columns) {}

  void assign(Range piece) {
    for (int64_t k = piece.begin; k < piece.end; ++k) {
      if (rows_.continues(k + 1)) continue;
      list_[size_++] = target(k);
      list_[size_++] = update(k);
    }
    close_list();
    for (int64_t at = 0; at < size_; at += 2) {
      std::memcpy(const_cast<std::byte*>(row(at, true)), row(at + 1, false),
                  columns_.size() * in_.size);
    }
  }

  // Folds rows of a segment that began in an earlier piece.
  void fold_share(Range share, std::byte* total) {
    for (int64_t k = share.begin; k < share.end; ++k) list_[size_++] = update(k);
    close_list();
    fold({0, size_}, false, total);
  }

  // Combines the segments that start in `piece` with the target. `add_shares(total)` is called for
  // the one that goes on after it.
  void fold_segments(Range piece, absl::FunctionRef<void(std::byte*)> add_shares) {
    for (int64_t k = piece.begin; k < piece.end; ++k) {
      list_[size_] = target(k);
      size_ += rows_.continues(k) ? 0 : 1;
      list_[size_++] = update(k);
    }
    close_list();
    alignas(64) std::byte total[kBlockBytes];
    for (int64_t begin = piece.begin, at = 0; begin < piece.end;) {
      const int64_t end = rows_.segment_end(begin, piece.end);
      const Range listed = {at, at + 1 + end - begin};
      fold(listed, true, total);
      if (rows_.continues(end)) add_shares(total);
      kernels_.call(kernels_.narrow, target(begin), total, nullptr, columns_.size());
      at = listed.end;
      begin = end;
    }
  }

  void merge(std::byte* total, const std::byte* later) const {
    kernels_.call(kernels_.fold, total, total, later, columns_.size());
  }

 private:
  std::byte* target(int64_t k) const {
    return in_.target + (rows_.slots[k] * in_.inner + columns_.begin) * in_.size;
  }

  const std::byte* update(int64_t k) const {
    const Strides& strides = in_.updates.strides;
    const uint32_t row = rows_.order[k];
    const int64_t o = in_.outer > 1 ? row / static_cast<uint32_t>(in_.count) : 0;
    const int64_t at = o * strides[0] + (row - o * in_.count) * strides[1];
    return in_.updates.data + (at + columns_.begin * strides[2]) * in_.size;
  }

  void close_list() { std::fill_n(list_ + size_, kRowsAhead, in_.target); }

  void fold(Range listed, bool from_target, std::byte* total) {
    if (kernels_.sum != nullptr) {
      return kernels_.sum(total, list_ + listed.begin, listed.size(),
                          columns_.size() * kernels_.parts);
    }
    kernels_.call(kernels_.widen, total, row(listed.begin, from_target), nullptr, columns_.size());
    for (int64_t at = listed.begin + 1; at < listed.end; ++at) {
      const std::byte* values = row(at, false);
      if (kernels_.widens) kernels_.call(kernels_.widen, wide_, values, nullptr, columns_.size());
      merge(total, kernels_.widens ? wide_ : values);
    }
  }

  // A listed row, dense. It starts to fetch a later one, whose rest the hardware then follows.
  const std::byte* row(int64_t at, bool of_target) {
    const int64_t bytes = std::min(columns_.size() * in_.size, kPrefetchBytes);
    for (int64_t byte = 0; byte < bytes; byte += 64)
      __builtin_prefetch(list_[at + kRowsAhead] + byte);
    const int64_t stride = in_.updates.strides[2];
    if (of_target || stride == 1) return list_[at];
    in_.pack(packed_, list_[at], columns_.size(), [stride](int64_t i) { return i * stride; });
    return packed_;
  }

  const Operands& in_;
  const SortedRows& rows_;
  const RowKernels& kernels_;
  const Range columns_;
  // The rows in the order of their use, since they lie anywhere and must be fetched ahead. The
  // target's row comes before the updates of its segment.
  const std::byte* list_[2 * kMaxPieceRows + kRowsAhead];
  int64_t size_ = 0;
  alignas(64) std::byte packed_[kBlockBytes];
  alignas(64) std::byte wide_[kBlockBytes];
};

}  // namespace

bool moves_rows(const Operands& in) {
  return in.indices.strides[2] == 0 && in.inner >= kMinRowLength &&
         in.outer * std::max(in.count, in.slots) <= UINT32_MAX;
}

void scatter_rows(const Operands& in) {
  const SortedRows rows(in);
  const RowKernels kernels(in);
  const int64_t block_columns = std::min(in.inner, kBlockColumns / kernels.parts);
  const int64_t blocks = ceil_div(in.inner, block_columns);
  const int64_t piece_rows = std::min(kTaskElements / block_columns, kMaxPieceRows);
  const int64_t tasks = ceil_div(rows.size, piece_rows) * blocks;
  const auto for_each_task = [&](absl::FunctionRef<void(int64_t, Range, Block&)> body) {
    parallel_for(tasks, [&](int64_t task, int) {
      const int64_t row = task / blocks * piece_rows;
      const int64_t column = task % blocks * block_columns;
      Block block(in, rows, kernels, {column, std::min(in.inner, column + block_columns)});
      body(task, {row, std::min(rows.size, row + piece_rows)}, block);
    });
  };

  if (in.scatter.combine == Combine::assign) {
    return for_each_task([](int64_t, Range piece, Block& block) { block.assign(piece); });
  }

  const int64_t pitch = ceil_div(block_columns * kernels.wide_size, 64) * 64;
  const Memory shares = allocate_host(tasks * pitch);
  if (tasks > blocks) {
    for_each_task([&](int64_t task, Range piece, Block& block) {
      if (!rows.continues(piece.begin)) return;
      block.fold_share({piece.begin, rows.segment_end(piece.begin, piece.end)},
                       shares.data() + task * pitch);
    });
  }
  for_each_task([&](int64_t task, Range piece, Block& block) {
    if (rows.continues(piece.begin)) piece.begin = rows.segment_end(piece.begin, piece.end);
    block.fold_segments(piece, [&](std::byte* total) {
      const uint32_t slot = rows.slots[piece.end];
      for (int64_t k = piece.end; k < rows.size && rows.slots[k] == slot; k += piece_rows) {
        block.merge(total, shares.data() + (k / piece_rows * blocks + task % blocks) * pitch);
      }
    });
  });
}

}  // namespace wootz::cpu::scatter
