#pragma once

#include "cpu/linalg/view.h"

// The arguments of routines that LAPACK calls.
namespace wootz::cpu::factoring {

// Fortran passes everything by reference.
using Int = const int&;
using Flag = const char&;

/// Whether a flag is this letter, in either case.
inline bool is(Flag flag, int capital) { return (flag & ~0x20) == capital; }

template <class T>
View<T> matrix(T* data, int rows, int columns, int pitch) {
  return {data, rows, columns, 1, pitch};
}

/// A column whose elements are `step` apart.
template <class T>
View<T> vector(T* data, int count, int step) {
  return {step < 0 ? data - int64_t{count - 1} * step : data, count, 1, step, 1};
}

}  // namespace wootz::cpu::factoring
