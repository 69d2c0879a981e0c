#include "cpu/gemm/packing.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "core/memory.h"
#include "cpu/gemm/kernels.h"
#include "cpu/kernels.h"
#include "cpu/moves.h"

namespace wootz::cpu {
namespace {

// How many runs are moved in one call.
constexpr int64_t kRuns = 64;

void cast(Dtype from_dtype, const void* from, Dtype to_dtype, void* to, int64_t count) {
  cast_kernel(from_dtype, to_dtype)(to, &from, 0, count);
}

// Copies to rows that are `pitch` elements apart.
void move_rows(int64_t size, std::byte* to, int64_t pitch, Matrix from, int64_t rows,
               int64_t columns) {
  int64_t starts[kRuns];
  if (from.row_stride == 1 && from.column_stride != 1 && rows > 1) {
    for (int64_t i = 0; i < std::min(kRuns, columns); ++i) starts[i] = i * from.column_stride;
    for (int64_t column = 0; column < columns; column += kRuns) {
      moves().transpose(size, to + column * size, pitch, from.from(0, column, size).data, starts,
                        std::min(kRuns, columns - column), rows);
    }
    return;
  }
  const int64_t step = pitch == columns ? kRuns : 1;
  for (int64_t i = 0; i < std::min(step, rows); ++i) starts[i] = i * from.row_stride;
  for (int64_t row = 0; row < rows; row += step) {
    const Runs runs{starts, static_cast<size_t>(std::min(step, rows - row)),
                    static_cast<size_t>(columns), from.column_stride};
    moves().read(size, to + row * pitch * size, from.from(row, 0, size).data, runs);
  }
}

// Copies 16-bit values to rows of `pitch`, and pads them with zeros to that and to `height` rows.
void move_padded(void* to, int64_t height, int64_t pitch, Matrix from, int64_t rows,
                 int64_t columns) {
  if (rows < height || columns < pitch) std::memset(to, 0, height * pitch * 2);
  move_rows(2, static_cast<std::byte*>(to), pitch, from, rows, columns);
}

// Calls `pack(row, column, rows, columns)` on pieces of panels. Memory is read along its runs: a
// few rows of every panel at a time, or else whole panels.
template <class Pack>
void visit_panels(Matrix b, int64_t depth, int64_t columns, int64_t width, const Pack& pack) {
  const int64_t step = b.column_stride == 1 ? 16 : depth;
  for (int64_t row = 0; row < depth; row += step) {
    for (int64_t column = 0; column < columns; column += width) {
      pack(row, column, std::min(step, depth - row), std::min(width, columns - column));
    }
  }
}

// Fills `rows` rows of one panel.
void pack_panel(Dtype dtype, std::byte* to, Matrix b, int64_t rows, int64_t columns,
                int64_t panel) {
  const int64_t size = size_of(dtype);
  if (size == 2) {
    std::byte* narrow = scratch(Scratch::narrow, rows * panel * size);
    move_padded(narrow, rows, panel, b, rows, columns);
    return cast(dtype, narrow, float32, to, rows * panel);
  }
  move_rows(size, to, panel, b, rows, columns);
  if (dtype != complex64) return;
  for (int64_t row = 0; row < rows; ++row) {
    float* parts = reinterpret_cast<float*>(to) + 2 * row * panel;
#pragma omp simd
    for (int64_t j = 0; j < columns; ++j) {
      parts[panel + 2 * j] = -parts[2 * j + 1];
      parts[panel + 2 * j + 1] = parts[2 * j];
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

void copy_rows(Dtype dtype, void* to, Matrix from, int64_t rows, int64_t columns) {
  move_rows(size_of(dtype), static_cast<std::byte*>(to), columns, from, rows, columns);
}

void pack_rows(Dtype dtype, void* to, Matrix from, int64_t rows, int64_t columns) {
  if (size_of(dtype) != 2) return copy_rows(dtype, to, from, rows, columns);
  std::byte* narrow = scratch(Scratch::narrow, rows * columns * 2);
  copy_rows(dtype, narrow, from, rows, columns);
  cast(dtype, narrow, float32, to, rows * columns);
}

void unpack_rows(Dtype dtype, Matrix to, const void* from, int64_t rows, int64_t columns) {
  const int64_t size = size_of(dtype);
  if (size == 2 && to.column_stride == 1 && (rows == 1 || to.row_stride == columns)) {
    return cast(float32, from, dtype, const_cast<void*>(to.data), rows * columns);
  }
  if (size == 2) {
    std::byte* narrow = scratch(Scratch::narrow, rows * columns * size);
    cast(float32, from, dtype, narrow, rows * columns);
    from = narrow;
  }
  const int64_t start = 0;
  for (int64_t row = 0; row < rows; ++row) {
    moves().write(size, const_cast<void*>(to.from(row, 0, size).data),
                  static_cast<const std::byte*>(from) + row * columns * size,
                  {&start, 1, static_cast<size_t>(columns), to.column_stride});
  }
}

void pack_panels(Dtype dtype, void* to, Matrix b, int64_t depth, int64_t columns, int64_t panel) {
  const int64_t size = size_of(dtype);
  const int64_t width = dtype == complex64 ? panel / 2 : panel;
  const int64_t row_bytes = panel * size_of(sum_dtype(dtype));
  visit_panels(b, depth, columns, width, [&](int64_t i, int64_t j, int64_t rows, int64_t count) {
    pack_panel(dtype, static_cast<std::byte*>(to) + (j / width * depth + i) * row_bytes,
               b.from(i, j, size), rows, count, panel);
  });
}

int pack_paired_rows(void* to, Matrix from, int64_t rows, int64_t depth) {
  const int64_t pairs = (depth + 1) / 2;
  move_padded(to, rows, 2 * pairs, from, rows, depth);
  return pair_products()->pair_neighbours(static_cast<uint32_t*>(to), rows * pairs);
}

int pack_paired_panels(void* to, Matrix b, int64_t depth, int64_t columns) {
  const PairProducts& kernels = *pair_products();
  const int64_t panel = kernels.products.panel;
  auto* narrow = reinterpret_cast<uint16_t*>(scratch(Scratch::narrow, (depth + 1) * panel * 2));
  int least = INT_MAX;
  visit_panels(b, depth, columns, panel, [&](int64_t i, int64_t j, int64_t rows, int64_t count) {
    const int64_t pairs = (rows + 1) / 2;
    uint32_t* piece = static_cast<uint32_t*>(to) + j * ((depth + 1) / 2) + i / 2 * panel;
    const Matrix from = b.from(i, j, 2);
    const uintptr_t odd = reinterpret_cast<uintptr_t>(from.data) / 2 | b.column_stride | rows;
    if (b.row_stride == 1 && odd % 2 == 0 && count == panel) {  // Pairs move as one element.
      copy_rows(uint32, piece, {from.data, 1, b.column_stride / 2}, pairs, panel);
      least = std::min(least, kernels.pair_neighbours(piece, pairs * panel));
    } else {
      move_padded(narrow, 2 * pairs, panel, from, rows, count);
      least = std::min(least, kernels.pair_rows(piece, narrow, pairs));
    }
  });
  return least;
}

}  // namespace wootz::cpu
