#include "cpu/gemm/packing.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "core/memory.h"
#include "cpu/gemm/kernels.h"

namespace wootz::cpu {
namespace {

// Calls `pack(row, column, rows, columns)` on pieces of panels. Memory is read along its runs: a
// few rows of every panel at a time, while the next are fetched, or else whole panels.
template <class Pack>
void visit_panels(Matrix b, int64_t size, int64_t depth, int64_t columns, int64_t width,
                  const Pack& pack) {
  const int64_t step = b.column_stride == 1 && columns > width ? 16 : depth;
  for (int64_t row = 0; row < depth; row += step) {
    for (int64_t column = 0; column < columns; column += width) {
      for (int64_t i = row + step; i < std::min(depth, row + 2 * step); ++i) {
        const Matrix next = b.from(i, column, size);
        for (int64_t j = 0; j < width * size; j += kLineBytes) {
          __builtin_prefetch(next.moved(j).data);
        }
      }
      pack(row, column, std::min(step, depth - row), std::min(width, columns - column));
    }
  }
}

}  // namespace

std::byte* scratch(Scratch purpose, int64_t bytes) {
  struct Block {
    Memory memory;
    int64_t bytes = 0;
  };
  thread_local Block blocks[static_cast<int>(Scratch::count)];
  Block& block = blocks[static_cast<int>(purpose)];
  if (block.bytes < bytes) block = {allocate_host(bytes), bytes};
  return block.memory.data();
}

void pack_panels(Dtype dtype, void* to, Matrix b, int64_t depth, int64_t columns, int64_t panel) {
  const int64_t size = size_of(dtype);
  const int64_t width = dtype == complex64 ? panel / 2 : panel;
  const int64_t row_bytes = panel * size_of(sum_dtype(dtype));
  visit_panels(b, size, depth, columns, width, [&](int64_t i, int64_t j, int64_t m, int64_t n) {
    std::byte* piece = static_cast<std::byte*>(to) + (j / width * depth + i) * row_bytes;
    const Matrix from = b.from(i, j, size);
    const bool dense = dtype == complex64 && b.column_stride == 1;
    if (!dense) cast_matrix(sum_dtype(dtype), {piece, panel}, dtype, from, m, n);
    if (dtype == complex64) make_squares(piece, dense ? from : Matrix{piece, panel}, m, n);
  });
}

int pack_paired_panels(void* to, Matrix b, int64_t depth, int64_t columns) {
  const PairProducts& kernels = *pair_products();
  const int64_t panel = kernels.fast.panel;
  int least = INT_MAX;
  visit_panels(b, 2, depth, columns, panel, [&](int64_t i, int64_t j, int64_t m, int64_t n) {
    const int64_t pairs = (m + 1) / 2;
    uint32_t* piece = static_cast<uint32_t*>(to) + j * ((depth + 1) / 2) + i / 2 * panel;
    Matrix from = b.from(i, j, 2);
    const uintptr_t odd = reinterpret_cast<uintptr_t>(from.data) / 2 | b.column_stride | m;
    if (b.row_stride == 1 && odd % 2 == 0) {  // Pairs move as one element.
      copy_matrix(4, {piece, panel}, {from.data, 1, b.column_stride / 2}, pairs, n);
    } else {
      if (b.column_stride != 1 || m % 2 != 0 || n < panel) {
        const Matrix padded{scratch(Scratch::padded, pairs * panel * 4), panel};
        std::memset(padded.from(2 * pairs - 1, 0, 2).target(), 0, panel * 2);
        copy_matrix(2, padded, from, m, n);
        from = padded;
      }
      kernels.pair_rows(piece, static_cast<const uint16_t*>(from.data), from.row_stride, pairs);
    }
    least = std::min(least, kernels.least_exponent({piece, 2 * panel}, pairs, 2 * n));
  });
  return least;
}

}  // namespace wootz::cpu
