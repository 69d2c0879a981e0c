#include "core/shape.h"

#include <fmt/format.h>

#include "core/error.h"

namespace wootz {

std::string to_string(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ","), shape.size() == 1 ? "," : "");
}

int64_t checked_size(std::string_view op, const Shape& shape, Dtype dtype) {
  if (shape.size() > kMaxDimensions) {
    fail(op, "An array can have {} dimensions, not {}.", kMaxDimensions, shape.size());
  }
  int64_t size = 1;
  auto bytes = static_cast<int64_t>(size_of(dtype));
  for (const int64_t extent : shape) {
    if (extent < 0) fail(op, "Shape {} has a negative extent.", to_string(shape));
    // Empty arrays are held to the limit too, so that no product of extents can overflow.
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      fail(op, "Shape {} of {} is too large: its size in bytes overflows 63 bits.",
           to_string(shape), to_string(dtype));
    }
    size *= extent;
  }
  return size;
}

Strides row_major_strides(const Shape& shape) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

bool is_row_major(const Shape& shape, const Strides& strides) {
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

std::pair<int64_t, int64_t> offset_range(const Shape& shape, const Strides& strides) {
  int64_t first = 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? first : last) += (shape[axis] - 1) * strides[axis];
  }
  return {first, last};
}

int checked_axis(std::string_view op, int axis, int ndim) {
  if (axis < -ndim || axis >= ndim) {
    fail<std::out_of_range>(op, "Axis {} is out of range for an array with {} dimensions.", axis,
                            ndim);
  }
  return axis < 0 ? axis + ndim : axis;
}

}  // namespace wootz
