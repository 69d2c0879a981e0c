#include "cpu/kernels.h"
#include "cpu/scatter/strategies.h"
#include "cpu/stages.h"
#include "cpu/threads.h"

// The rows are sorted by slot, and the rows of one slot form a segment. Tasks take pieces of the
// sorted list, so that a hot slot is shared out. A segment belongs to the piece where it starts,
// and later pieces fold their share of it beforehand.
namespace wootz::cpu::scatter {
namespace {

constexpr int64_t kMinRowLength = 12;
constexpr int64_t kBlockColumns = 1024;
constexpr int64_t kBlockBytes = kBlockColumns * sizeof(double);
constexpr int64_t kTaskElements = 1 << 15;
constexpr int64_t kPrefetchBytes = 2048;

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
  RowKernels(Combine combine, Dtype dtype) {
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
    single = widens && !rounds ? nullptr : kernel_for(op, dtype);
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
  Kernel single = nullptr;  // The op in the target's dtype, where that has kernels.
  Kernel fold = nullptr;
  Kernel widen = nullptr;
  Kernel narrow = nullptr;
};

// One task: a block of columns, over a piece of the sorted rows.
class Block {
 public:
  Block(const Operands& operands, const SortedRows& rows, const RowKernels& kernels, Range columns)
      : in_(operands),
        rows_(rows),
        kernels_(kernels),
        columns_(columns),
        bytes_(columns.size() * in_.size),
        ahead_(ceil_div(kPrefetchBytes, bytes_)) {}

  // Folds the sorted rows of `segment` into `total`, from nothing.
  void fold(Range segment, std::byte* total) {
    kernels_.call(kernels_.widen, total, load(segment.begin), nullptr, columns_.size());
    for (int64_t k = segment.begin + 1; k < segment.end; ++k) merge(total, widened(load(k)));
  }

  void merge(std::byte* total, const std::byte* later) const {
    kernels_.call(kernels_.fold, total, total, later, columns_.size());
  }

  void finish(int64_t k, std::byte* total) {
    kernels_.call(kernels_.fold, total, widened(target(k)), total, columns_.size());
    kernels_.call(kernels_.narrow, target(k), total, nullptr, columns_.size());
  }

  void combine_single(int64_t k) {
    kernels_.call(kernels_.single, target(k), target(k), load(k), columns_.size());
  }

  void assign(int64_t k) { std::memcpy(target(k), load(k), bytes_); }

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

  // The k-th sorted row of updates, dense. Rows lie anywhere, so it starts to fetch a later one.
  const std::byte* load(int64_t k) {
    if (k + ahead_ < rows_.size) {
      prefetch(update(k + ahead_));
      if (!rows_.continues(k + ahead_)) prefetch(target(k + ahead_));
    }
    const int64_t stride = in_.updates.strides[2];
    if (stride == 1) return update(k);
    in_.pack(packed_, update(k), columns_.size(), [stride](int64_t i) { return i * stride; });
    return packed_;
  }

  void prefetch(const std::byte* row) const {
    const int64_t bytes = std::min(bytes_, kPrefetchBytes);
    for (int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(row + at);
    __builtin_prefetch(row + bytes - 1);
  }

  const std::byte* widened(const std::byte* row) {
    if (!kernels_.widens) return row;
    kernels_.call(kernels_.widen, wide_, row, nullptr, columns_.size());
    return wide_;
  }

  const Operands& in_;
  const SortedRows& rows_;
  const RowKernels& kernels_;
  const Range columns_;
  const int64_t bytes_;
  const int64_t ahead_;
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
  const RowKernels kernels(in.scatter.combine, in.dtype);
  const int64_t block_columns = std::min(in.inner, kBlockColumns / kernels.parts);
  const int64_t blocks = ceil_div(in.inner, block_columns);
  const int64_t piece_rows = kTaskElements / block_columns;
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
    return for_each_task([&](int64_t, Range piece, Block& block) {
      for (int64_t k = piece.begin; k < piece.end; ++k) {
        if (!rows.continues(k + 1)) block.assign(k);
      }
    });
  }

  const int64_t pitch = ceil_div(block_columns * kernels.wide_size, 64) * 64;
  const Memory shares = allocate_host(tasks * pitch);
  if (tasks > blocks) {
    for_each_task([&](int64_t task, Range piece, Block& block) {
      if (!rows.continues(piece.begin)) return;
      block.fold({piece.begin, rows.segment_end(piece.begin, piece.end)},
                 shares.data() + task * pitch);
    });
  }
  for_each_task([&](int64_t task, Range piece, Block& block) {
    alignas(64) std::byte total[kBlockBytes];
    int64_t end =
        rows.continues(piece.begin) ? rows.segment_end(piece.begin, piece.end) : piece.begin;
    for (int64_t begin = end; begin < piece.end; begin = end) {
      end = rows.segment_end(begin, piece.end);
      if (kernels.single != nullptr && !rows.continues(begin + 1)) {
        block.combine_single(begin);
        continue;
      }
      block.fold({begin, end}, total);
      for (int64_t k = end, later = task + blocks;
           k < rows.size && rows.slots[k] == rows.slots[begin]; k += piece_rows, later += blocks) {
        block.merge(total, shares.data() + later * pitch);
      }
      block.finish(begin, total);
    }
  });
}

}  // namespace wootz::cpu::scatter
