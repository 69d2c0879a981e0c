#include "ops/arguments.h"

#include <numeric>

#include "wootz/operators.h"

namespace wootz {

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const int64_t x = a[a.size() - back];
    const int64_t y = b[b.size() - back];
    if (x != y && x != 1 && y != 1) {
      fail(op, "Shapes {} and {} cannot be broadcast: axis -{} has {} and {}.", to_string(a),
           to_string(b), back, x, y);
    }
    result[result.size() - back] = x == 1 ? y : x;
  }
  return result;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  return broadcast_shapes("broadcast_shapes", a, b);
}

SmallVector<bool, 8> axis_flags(std::string_view op, const std::vector<int>& axes, int ndim) {
  SmallVector<bool, 8> flags(ndim, false);
  for (const int axis : axes) {
    if (std::exchange(flags[checked_axis(op, axis, ndim)], true)) {
      fail(op, "Axis {} is named twice.", axis);
    }
  }
  return flags;
}

std::vector<int> all_axes(int ndim) {
  std::vector<int> axes(ndim);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

array broadcast_values(std::string_view op, const array& a, const Shape& shape, Stream stream) {
  if (a.shape() == shape) return a;
  Restride view{Axes(shape.size(), -1), Shape(shape.size(), 1), {}};
  for (int source = 0; source < a.ndim(); ++source) {
    const int axis = source + static_cast<int>(shape.size()) - a.ndim();
    if (a.shape()[source] == 1) continue;
    if (axis < 0 || a.shape()[source] != shape[axis]) {
      fail(op, "Shape {} cannot be broadcast to {}.", to_string(a.shape()), to_string(shape));
    }
    view.axes[axis] = source;
  }
  if (const auto* constant = a.node()->as<Constant>()) {
    return make_array(op, *constant, shape, a.dtype(), stream);
  }
  return make_array(op, std::move(view), shape, a.dtype(), stream, a);
}

Range clamp_slice(std::string_view op, const Slice& slice, int64_t extent) {
  if (slice.step == 0) fail(op, "A slice's step cannot be 0.");
  const bool forward = slice.step > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = low + extent;
  const auto bound = [&](std::optional<int64_t> given, int64_t missing) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : missing;
  };
  const int64_t start = bound(slice.start, forward ? low : high);
  const int64_t span = bound(slice.stop, forward ? high : low) - start;
  if (forward ? span <= 0 : span >= 0) return {0, 0, 1};
  const int64_t count = (span - (forward ? 1 : -1)) / slice.step + 1;
  return {start, count, count == 1 ? 1 : slice.step};
}

array positions(int64_t count, Stream stream) {
  return make_array("arange", Map{Op::Position}, {count}, signed_index_dtype(count), stream);
}

array float_scalar(double value, const array& a) {
  return array(value, weak_dtype(float64, a.dtype()));
}

}  // namespace wootz
