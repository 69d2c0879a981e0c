#pragma once

#include <nanobind/ndarray.h>
#include <wootz/array.h>

// How memory is described to other libraries, and by them.
namespace wootz::python {

using ElementKind = nanobind::dlpack::dtype_code;

constexpr ElementKind kind_of(Dtype dtype) {
  if (dtype == bool_) return ElementKind::Bool;
  if (dtype == bfloat16) return ElementKind::Bfloat;
  if (dtype == complex64) return ElementKind::Complex;
  if (is_floating(dtype)) return ElementKind::Float;
  return is_signed(dtype) ? ElementKind::Int : ElementKind::UInt;
}

/// Strides of which the last is `unit`.
inline Strides row_major_strides(const Shape& shape, int64_t unit = 1) {
  Strides strides(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = unit;
    __builtin_mul_overflow(unit, shape[axis], &unit);  // The core refuses a shape that overflows.
  }
  return strides;
}

inline bool is_row_major(const Shape& shape, const Strides& strides, int64_t unit = 1) {
  const Strides expected = row_major_strides(shape, unit);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != expected[axis]) return false;
  }
  return true;
}

}  // namespace wootz::python
