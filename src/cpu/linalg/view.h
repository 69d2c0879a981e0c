#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "core/memory.h"
#include "cpu/matrices.h"
#include "wootz/dtype.h"

namespace wootz::cpu::factoring {

template <class T>
inline constexpr bool kComplex = std::is_same_v<T, complex64_t>;
template <class T>
using Real = std::conditional_t<kComplex<T>, float, T>;

template <class T>
T conjugate(T x) {
  if constexpr (kComplex<T>) return std::conj(x);
  return x;
}

/// A matrix in memory that it does not own. One of the strides is 1.
template <class T>
struct View {
  T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  View block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {data + row * row_stride + column * column_stride, height, width, row_stride,
            column_stride};
  }
  /// The block from that element to the last.
  View from(int64_t row, int64_t column) const {
    return block(row, column, rows - row, columns - column);
  }
  View row(int64_t i) const { return block(i, 0, 1, columns); }
  View column(int64_t j) const { return block(0, j, rows, 1); }
  View transposed() const { return {data, columns, rows, column_stride, row_stride}; }

  T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

template <class T>
View<T> row_major(T* data, int64_t rows, int64_t columns) {
  return {data, rows, columns, columns, 1};
}

/// An uninitialised matrix with dense columns. Long ones are an `odd_pitch` apart.
template <class T>
class Scratch : public View<T> {
 public:
  Scratch(int64_t rows, int64_t columns)
      : View<T>{nullptr, rows, columns, 1, rows < kLine ? rows : odd_pitch(rows, sizeof(T))},
        memory_(allocate_host(this->column_stride * columns * sizeof(T))) {
    this->data = memory_.data<T>();
  }

 private:
  static constexpr int64_t kLine = 64 / sizeof(T);
  Memory memory_;
};

}  // namespace wootz::cpu::factoring
