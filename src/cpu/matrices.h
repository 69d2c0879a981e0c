#pragma once

#include <cstddef>
#include <cstdint>

#include "wootz/dtype.h"

// Copies of strided matrices. Strides count elements, and may be 0 or negative.
namespace wootz::cpu {

struct Matrix {
  const void* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  Matrix transposed() const { return {data, column_stride, row_stride}; }
  /// The matrix that starts at that element, if each has `size` bytes.
  Matrix from(int64_t row, int64_t column, int64_t size) const {
    return moved((row * row_stride + column * column_stride) * size);
  }
  /// A matrix with no data stays so.
  Matrix moved(int64_t bytes) const {
    return {data == nullptr ? nullptr : static_cast<const std::byte*>(data) + bytes, row_stride,
            column_stride};
  }
  /// For a matrix that is a result.
  std::byte* target() const { return static_cast<std::byte*>(const_cast<void*>(data)); }
};

/// The least pitch of rows of so many elements that is an odd number of cache lines, so that the
/// rows are aligned and do not compete for the same sets.
constexpr int64_t odd_pitch(int64_t columns, int64_t size) {
  return ((columns * size + 63) / 64 | 1) * 64 / size;
}

/// Copies elements of `size` bytes, on this thread. One of the matrices has dense rows.
void copy_matrix(int64_t size, Matrix to, Matrix from, int64_t rows, int64_t columns);

/// The same, with a cast if the dtypes differ.
void cast_matrix(Dtype to_dtype, Matrix to, Dtype from_dtype, Matrix from, int64_t rows,
                 int64_t columns);

/// Copies `count` consecutive matrices with dense columns to as many with dense rows, on the pool.
void transpose_matrices(int64_t size, Matrix to, Matrix from, int64_t count, int64_t rows,
                        int64_t columns);

/// Transposes `count` consecutive row-major matrices.
inline void transpose_matrices(size_t size, void* to, const void* from, int64_t count,
                               int64_t height, int64_t width) {
  transpose_matrices(size, Matrix{to, height}, Matrix{from, 1, width}, count, width, height);
}

}  // namespace wootz::cpu
