#pragma once

#include <cstdint>

#include "core/routines/hadamard.h"

// The vector loops of the Hadamard transform, on dense elements of float or double.
namespace wootz::cpu::hadamard {

template <class T>
struct Kernels {
  int64_t lanes;

  /// Multiplies each run of `length` elements, a power of two, by `scale` and Sylvester's matrix.
  /// It may work in place.
  void (*runs)(T* to, const T* from, int64_t count, int64_t length, T scale);

  /// Multiplies `width` columns, a multiple of `lanes`, by Sylvester's matrix of order 2, 4 or 8.
  void (*columns)(T* data, int64_t order, int64_t pitch, int64_t width);

  /// Multiplies `width` columns by a matrix whose order is a multiple of 4.
  void (*mix)(T* data, const T* matrix, int64_t order, int64_t pitch, int64_t width);
};

template <class T>
const Kernels<T>& kernels();

}  // namespace wootz::cpu::hadamard
