#include "cpu/matrices.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/threads.h"
#include "cpu/kernels.h"
#include "cpu/moves.h"

namespace wootz::cpu {
namespace {

// The runs of one call of `moves`.
constexpr int64_t kRuns = 256;

// Calls `move(first, count, starts)` on batches of `total` runs that are `stride` apart.
template <class Move>
void in_batches(int64_t total, int64_t stride, const Move& move) {
  int64_t starts[kRuns];
  for (int64_t i = 0; i < std::min(kRuns, total); ++i) starts[i] = i * stride;
  for (int64_t first = 0; first < total; first += kRuns) {
    move(first, static_cast<size_t>(std::min(kRuns, total - first)), starts);
  }
}

// Copies each row in pieces of kPiece bytes, of which the last overlaps the one before. Short rows
// do not repay a call each.
template <int64_t kPiece>
void copy_in_pieces(int64_t size, Matrix to, Matrix from, int64_t rows, int64_t columns) {
  const int64_t last = columns * size - kPiece;
  std::byte* out = to.target();
  const auto* in = static_cast<const std::byte*>(from.data);
  for (; rows > 0; --rows, out += to.row_stride * size, in += from.row_stride * size) {
    for (int64_t byte = 0; byte < last; byte += kPiece) std::memcpy(out + byte, in + byte, kPiece);
    std::memcpy(out + last, in + last, kPiece);
  }
}

void copy_dense_rows(int64_t size, Matrix to, Matrix from, int64_t rows, int64_t columns) {
  const int64_t bytes = columns * size;
  if (bytes >= 4 && bytes <= 128) {
    const auto copy = bytes >= 64   ? copy_in_pieces<64>
                      : bytes >= 16 ? copy_in_pieces<16>
                                    : copy_in_pieces<4>;
    return copy(size, to, from, rows, columns);
  }
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(to.from(row, 0, size).target(), from.from(row, 0, size).data, bytes);
  }
}

bool is_dense(Matrix matrix, int64_t rows, int64_t columns) {
  return matrix.column_stride == 1 && (rows == 1 || matrix.row_stride == columns);
}

}  // namespace

void copy_matrix(int64_t size, Matrix to, Matrix from, int64_t rows, int64_t columns) {
  const auto length = static_cast<size_t>(columns);
  const bool packs = is_dense(to, rows, columns);
  if (packs && is_dense(from, rows, columns)) {
    std::memcpy(to.target(), from.data, rows * columns * size);
  } else if (to.column_stride != 1 && to.row_stride == 1 && rows > 1) {
    copy_matrix(size, to.transposed(), from.transposed(), columns, rows);
  } else if (to.column_stride == 1 && from.column_stride != 1 && from.row_stride == 1 && rows > 1) {
    in_batches(columns, from.column_stride, [&](int64_t j, size_t count, const int64_t* starts) {
      moves().transpose(size, to.from(0, j, size).target(), to.row_stride,
                        from.from(0, j, size).data, starts, count, rows);
    });
  } else if (packs) {
    in_batches(rows, from.row_stride, [&](int64_t i, size_t count, const int64_t* starts) {
      moves().read(size, to.from(i, 0, size).target(), from.from(i, 0, size).data,
                   {starts, count, length, from.column_stride});
    });
  } else if (to.column_stride == 1 && from.column_stride == 1) {
    copy_dense_rows(size, to, from, rows, columns);
  } else {
    const int64_t start = 0;
    const auto move = to.column_stride == 1 ? moves().read : moves().write;
    const Runs run{&start, 1, length, to.column_stride * from.column_stride};
    for (int64_t i = 0; i < rows; ++i) {
      move(size, to.from(i, 0, size).target(), from.from(i, 0, size).data, run);
    }
  }
}

void cast_matrix(Dtype to_dtype, Matrix to, Dtype from_dtype, Matrix from, int64_t rows,
                 int64_t columns) {
  const int64_t to_size = size_of(to_dtype);
  const int64_t from_size = size_of(from_dtype);
  if (to_dtype == from_dtype) return copy_matrix(to_size, to, from, rows, columns);
  if (is_dense(to, rows, columns) && is_dense(from, rows, columns)) {
    columns *= std::exchange(rows, 1);
  }
  // Rows that are strided or short go through a dense buffer, and are cast together.
  const auto is_buffered = [&](Matrix matrix) {
    return matrix.column_stride != 1 || (columns < 32 && !is_dense(matrix, rows, columns));
  };
  const bool gathers = is_buffered(from);
  if (!gathers && !is_buffered(to)) {
    const auto cast = cast_kernel(from_dtype, to_dtype);
    for (int64_t i = 0; i < rows; ++i) {
      const void* source = from.from(i, 0, from_size).data;
      cast(to.from(i, 0, to_size).target(), &source, 0, columns);
    }
    return;
  }
  alignas(64) std::byte buffer[32 << 10];
  const int64_t room = std::ssize(buffer) / (gathers ? from_size : to_size);
  const int64_t width = std::min(columns, room / std::min<int64_t>(rows, 64));
  for (int64_t i = 0; i < rows; i += room / width) {
    for (int64_t j = 0; j < columns; j += width) {
      const int64_t m = std::min(room / width, rows - i);
      const int64_t n = std::min(width, columns - j);
      const Matrix middle{buffer, n};
      if (gathers) {
        copy_matrix(from_size, middle, from.from(i, j, from_size), m, n);
        cast_matrix(to_dtype, to.from(i, j, to_size), from_dtype, middle, m, n);
      } else {
        cast_matrix(to_dtype, middle, from_dtype, from.from(i, j, from_size), m, n);
        copy_matrix(to_size, to.from(i, j, to_size), middle, m, n);
      }
    }
  }
}

void transpose_matrices(int64_t size, Matrix to, Matrix from, int64_t count, int64_t rows,
                        int64_t columns) {
  constexpr int64_t kTaskElements = 1 << 15;
  const int64_t width = std::min(columns, kRuns);
  const int64_t height = std::min(rows, std::max<int64_t>(32, 2048 / width));
  const int64_t down = ceil_div(rows, height);
  const int64_t tiles = down * ceil_div(columns, width);
  const auto body = [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t matrix = tile / tiles * rows * columns * size;
      const int64_t i = tile % down * height;
      const int64_t j = tile % tiles / down * width;
      copy_matrix(size, to.moved(matrix).from(i, j, size), from.moved(matrix).from(i, j, size),
                  std::min(height, rows - i), std::min(width, columns - j));
    }
  };
  parallel_ranges(count * tiles, kTaskElements / (height * width), body);
}

}  // namespace wootz::cpu
