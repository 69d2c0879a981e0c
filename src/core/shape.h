#pragma once

#include <string_view>

#include "wootz/array.h"

namespace wootz {

/// The number of elements. Throws for a negative extent, too many axes, or a size in bytes that
/// overflows 63 bits.
int64_t checked_size(std::string_view op, const Shape& shape, Dtype dtype);

/// The product of the extents of axes [first, last).
inline int64_t extent_product(const Shape& shape, size_t first, size_t last) {
  int64_t product = 1;
  for (size_t axis = first; axis < last; ++axis) product *= shape[axis];
  return product;
}

Strides row_major_strides(const Shape& shape);

/// Whether the elements are consecutive, in row-major order.
bool is_row_major(const Shape& shape, const Strides& strides);

/// The offsets of the first and last elements in memory, from the element at index 0.
std::pair<int64_t, int64_t> offset_range(const Shape& shape, const Strides& strides);

/// `axis` in [0, ndim); a negative one counts from the end.
int checked_axis(std::string_view op, int axis, int ndim);

}  // namespace wootz
