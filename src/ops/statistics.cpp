// Ops that are composed of reductions and maps. The planner makes most of them one row stage.

#include <cmath>

#include "core/shape.h"
#include "ops/views.h"

namespace wootz {
namespace {

// `a` in the dtype that these ops compute in, so that 16-bit floats round once.
array widened(const array& a, Stream s) {
  return astype(a, size_of(a.dtype()) < 4 ? float32 : inexact(a.dtype()), s);
}

// What reducing some axes of an array leaves.
struct Remainder {
  Remainder(std::string_view op, const array& a, const std::vector<int>& axes, bool keepdims) {
    const auto folded = axis_flags(op, axes, a.ndim());
    for (int axis = 0; axis < a.ndim(); ++axis) {
      if (folded[axis]) length *= a.shape()[axis];
      if (keepdims || !folded[axis]) shape.push_back(folded[axis] ? 1 : a.shape()[axis]);
    }
  }
  Shape shape;
  int64_t length = 1;  // The values behind each result.
};

array real_part(const array& a, Stream s) { return a.dtype() == complex64 ? real(a, s) : a; }

array peak_of(const array& a, const std::vector<int>& axes, Stream s) {
  return max(real_part(widened(a, s), s), axes, true, s);
}

// The variance, not yet rounded to a 16-bit dtype. Centring first avoids cancellation.
array variance(std::string_view op, const array& a, const std::vector<int>& axes, bool keepdims,
               int ddof, Stream s) {
  const Remainder left(op, a, axes, keepdims);
  const array gap = subtract(widened(a, s), mean(widened(a, s), axes, true, s), s);
  const array squares =
      a.dtype() == complex64 ? real(multiply(gap, conjugate(gap, s), s), s) : square(gap, s);
  const array count(std::max<int64_t>(left.length - ddof, 0), squares.dtype());
  return divide(sum(squares, axes, keepdims, s), count, s);
}

Dtype spread_dtype(const array& a) { return is_floating(a.dtype()) ? a.dtype() : float32; }

array midpoint(const array& a, const array& b, Stream s) {
  const array half = float_scalar(0.5, a);
  const array total = add(a, b, s);
  return where(isinf(total, s), add(multiply(a, half, s), multiply(b, half, s), s),
               multiply(total, half, s), s);
}

// Scans the sums of pairs, and fills in between them: linear work, and a rounding error that grows
// with the logarithm of the length.
array running_logaddexp(const array& a, int axis, Stream s) {
  const int64_t length = a.shape()[axis];
  if (length < 2) return a;
  const int64_t pairs = length / 2;
  const array odd = running_logaddexp(logaddexp(slice_axis(a, axis, {0, 2 * pairs, 2}, s),
                                                slice_axis(a, axis, {1, length, 2}, s), s),
                                      axis, s);
  const array even = logaddexp(slice_axis(odd, axis, {0, (length - 1) / 2}, s),
                               slice_axis(a, axis, {2, length, 2}, s), s);
  const auto placed = [&](const array& target, const array& values, int64_t start) {
    Shape starts(a.ndim(), 0);
    Shape steps(a.ndim(), 1);
    starts[axis] = start;
    steps[axis] = 2;
    return slice_update(target, values, starts, a.shape(), steps, s);
  };
  return placed(placed(a, odd, 1), even, 2);
}

}  // namespace

array softmax(const array& a, const std::vector<int>& axes, bool /*precise*/, Where s) {
  const Stream stream = to_stream(s);
  if (Remainder("softmax", a, axes, true).length == 0) return astype(a, inexact(a.dtype()), stream);
  const array weights = exp(subtract(widened(a, stream), peak_of(a, axes, stream), stream), stream);
  return astype(divide(weights, sum(weights, axes, true, stream), stream), inexact(a.dtype()),
                stream);
}

array logsumexp(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  const Stream stream = to_stream(s);
  const Remainder left("logsumexp", a, axes, keepdims);
  if (left.length == 0) fail("logsumexp", "Cannot reduce an axis of size 0.");
  const array peak = peak_of(a, axes, stream);
  const array total =
      sum(exp(subtract(widened(a, stream), peak, stream), stream), axes, true, stream);
  const array result =
      where(isinf(peak, stream), peak, add(log(total, stream), peak, stream), stream);
  return reshape(astype(result, inexact(a.dtype()), stream), left.shape, stream);
}

array var(const array& a, const std::vector<int>& axes, bool keepdims, int ddof, Where s) {
  return astype(variance("var", a, axes, keepdims, ddof, to_stream(s)), spread_dtype(a), s);
}

array std(const array& a, const std::vector<int>& axes, bool keepdims, int ddof, Where s) {
  return astype(sqrt(variance("std", a, axes, keepdims, ddof, to_stream(s)), s), spread_dtype(a),
                s);
}

array median(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  constexpr int64_t kSortedLength = 2048;  // Up to here, a partition sorts half of the row anyway.
  const Stream stream = to_stream(s);
  const Remainder left("median", a, axes, keepdims);
  const int64_t length = left.length;
  if (length == 0) fail("median", "Cannot reduce an axis of size 0.");
  const auto folded = axis_flags("median", axes, a.ndim());
  std::vector<int> order = all_axes(a.ndim());
  std::stable_partition(order.begin(), order.end(), [&](int axis) { return !folded[axis]; });
  array rows = reshape(transpose(a, order, stream), {a.size() / length, length}, stream);
  const int64_t middle = length / 2;
  const bool sorted = length <= kSortedLength;
  rows = sorted ? sort(rows, 1, stream) : partition(rows, middle, 1, stream);
  const auto greatest = [&](int64_t start, int64_t stop) {
    return widened(
        max(slice_axis(rows, 1, {sorted ? stop - 1 : start, stop}, stream), 1, true, stream),
        stream);
  };
  array result = greatest(middle, middle + 1);
  if (length % 2 == 0) result = midpoint(greatest(0, middle), result, stream);
  if (is_inexact(a.dtype())) {
    const array last = greatest(middle, length);
    result = where(isnan(last, stream), last, result, stream);
  }
  return reshape(astype(result, inexact(a.dtype()), stream), left.shape, stream);
}

array logcumsumexp(const array& a, int axis, bool reverse, bool inclusive, Where s) {
  const Stream stream = to_stream(s);
  axis = checked_axis("logcumsumexp", axis, a.ndim());
  if (stream.device.type == Device::gpu && a.dtype() != complex64) {
    const Shape shape{extent_product(a.shape(), 0, axis), a.shape()[axis],
                      extent_product(a.shape(), axis + 1, a.ndim())};
    const array values = reshape(widened(a, stream), shape, stream);
    const array running = make_array("logcumsumexp", Scan{Op::LogAddExp, reverse, inclusive}, shape,
                                     values.dtype(), stream, values);
    return astype(reshape(running, a.shape(), stream), inexact(a.dtype()), stream);
  }
  const auto oriented = [&](const array& x) { return reverse ? flip(x, {axis}, stream) : x; };
  array values = widened(oriented(a), stream);
  if (!inclusive && a.size() > 0) {
    const array nothing =
        full(slice_axis(values, axis, {0, 1}, stream).shape(), -INFINITY, values.dtype(), stream);
    values = concatenate({nothing, slice_axis(values, axis, {0, -1}, stream)}, axis, stream);
  }
  return oriented(astype(running_logaddexp(values, axis, stream), inexact(a.dtype()), stream));
}

array softmax(const array& a, int axis, bool precise, Where s) {
  return softmax(a, std::vector{axis}, precise, s);
}

array softmax(const array& a, bool precise, Where s) {
  return softmax(a, all_axes(a.ndim()), precise, s);
}

array var(const array& a, int axis, bool keepdims, int ddof, Where s) {
  return var(a, std::vector{axis}, keepdims, ddof, s);
}

array var(const array& a, bool keepdims, int ddof, Where s) {
  return var(a, all_axes(a.ndim()), keepdims, ddof, s);
}

array std(const array& a, int axis, bool keepdims, int ddof, Where s) {
  return std(a, std::vector{axis}, keepdims, ddof, s);
}

array std(const array& a, bool keepdims, int ddof, Where s) {
  return std(a, all_axes(a.ndim()), keepdims, ddof, s);
}

}  // namespace wootz
