#include <cmath>
#include <optional>

#include "ops/arguments.h"

namespace wootz {
namespace {

// What a fold of this dtype accumulates in: the back ends have bool, and 32 bits or more.
Dtype accumulator(Dtype dtype) {
  if (dtype == bool_ || size_of(dtype) >= 4) return dtype;
  return is_floating(dtype) ? float32 : is_signed(dtype) ? int32 : uint32;
}

Dtype total_dtype(Dtype dtype) {
  return dtype == bool_ ? int32 : is_integer(dtype) ? accumulator(dtype) : dtype;
}

// The shape after folding only the last axes, where that is the faster way to start: the CPU reads
// whole rows in memory order, but must gather the pieces of a fold over axes that are apart.
std::optional<Shape> rows_first(const array& a, const Shape& kept) {
  constexpr int64_t kMinSize = 1 << 15;
  if (a.size() < kMinSize) return {};
  Shape shape = a.shape();
  int64_t length = 1;
  for (int axis = a.ndim() - 1; axis >= 0 && kept[axis] == 1; --axis) {
    length *= std::exchange(shape[axis], 1);
  }
  return length > 1 && shape != kept ? std::optional(shape) : std::nullopt;
}

// Folds `a` in the dtype `wide`, and gives the result the dtype `result`.
array fold(std::string_view op, Reduce reduce, const array& a, const std::vector<int>& axes,
           bool keepdims, Dtype wide, Dtype result, Where s) {
  const auto folded = axis_flags(op, axes, a.ndim());
  const bool has_identity =
      reduce.op == Op::Add || reduce.op == Op::Multiply || op == "any" || op == "all";
  Shape kept;
  Shape shape;
  int64_t length = 1;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    const int64_t extent = a.shape()[axis];
    kept.push_back(folded[axis] ? 1 : extent);
    if (keepdims || !folded[axis]) shape.push_back(kept.back());
    if (folded[axis]) length *= extent;
    if (length == 0 && !has_identity) fail(op, "Cannot reduce axis {}, which has size 0.", axis);
  }
  const Stream stream = to_stream(s);
  if (length == 0) return full(shape, reduce.op == Op::Multiply || op == "all", result, stream);
  if (length == 1 && reduce.position) return zeros(shape, result, stream);
  if (length == 1) return reshape(astype(a, result, stream), shape, stream);
  array values = astype(a, wide, stream);
  if (const auto rows = rows_first(a, kept); rows && stream.device.type == Device::cpu) {
    values = make_array(op, reduce, *rows, wide, stream, std::move(values));
  }
  return reshape(make_array(op, reduce, kept, result, stream, std::move(values)), shape, stream);
}

array total(std::string_view op, Op combine, const array& a, const std::vector<int>& axes,
            bool keepdims, Where s) {
  if (axes.empty()) return a;
  const Dtype dtype = total_dtype(a.dtype());
  return fold(op, {combine, false}, a, axes, keepdims, accumulator(dtype), dtype, s);
}

array extreme_position(std::string_view op, Op combine, const array& a, int axis, bool keepdims,
                       Where s) {
  const Dtype dtype = index_dtype(a.shape()[checked_axis(op, axis, a.ndim())]);
  return fold(op, {combine, true}, a, {axis}, keepdims, accumulator(a.dtype()), dtype, s);
}

array flat_position(std::string_view op, Op combine, const array& a, bool keepdims, Where s) {
  const array position = extreme_position(op, combine, flatten(a, 0, -1, s), 0, false, s);
  return keepdims ? reshape(position, Shape(a.ndim(), 1), s) : position;
}

array scan(std::string_view op, Scan scan, const array& a, int axis, Dtype dtype, Where s) {
  axis = checked_axis(op, axis, a.ndim());
  const Stream stream = to_stream(s);
  const Shape shape{extent_product(a.shape(), 0, axis), a.shape()[axis],
                    extent_product(a.shape(), axis + 1, a.ndim())};
  if (dtype == bool_ && scan.op == Op::Multiply) scan.op = Op::Minimum;
  const Dtype wide = accumulator(dtype);
  array running =
      make_array(op, scan, shape, wide, stream, reshape(astype(a, wide, stream), shape, stream));
  if (!scan.inclusive && is_integer(dtype) && wide != dtype) {
    // The first value is the wide type's extreme, which must become the narrow one's.
    const array top = astype(array(INFINITY, dtype), wide, stream);
    const array bottom = astype(array(-INFINITY, dtype), wide, stream);
    if (scan.op == Op::Minimum || scan.op == Op::Maximum)
      running = clip(running, bottom, top, stream);
  }
  return astype(reshape(running, a.shape(), stream), dtype, stream);
}

}  // namespace

array sum(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  return total("sum", Op::Add, a, axes, keepdims, s);
}

array prod(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  return total("prod", Op::Multiply, a, axes, keepdims, s);
}

array mean(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  const Dtype dtype = inexact(a.dtype());
  const Dtype wide = accumulator(dtype);
  const array sums = fold("mean", {Op::Add, false}, a, axes, keepdims, wide, wide, s);
  const int64_t count = a.size() / std::max<int64_t>(sums.size(), 1);
  return astype(divide(sums, array(count, wide), s), dtype, s);
}

array min(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  return fold("min", {Op::Minimum, false}, a, axes, keepdims, accumulator(a.dtype()), a.dtype(), s);
}

array max(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  return fold("max", {Op::Maximum, false}, a, axes, keepdims, accumulator(a.dtype()), a.dtype(), s);
}

array any(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  return fold("any", {Op::Maximum, false}, a, axes, keepdims, bool_, bool_, s);
}

array all(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  return fold("all", {Op::Minimum, false}, a, axes, keepdims, bool_, bool_, s);
}

std::pair<array, array> minmax(const array& a, const std::vector<int>& axes, bool keepdims,
                               Where s) {
  const Dtype wide = accumulator(a.dtype());
  return {fold("minmax", {Op::Minimum, false}, a, axes, keepdims, wide, a.dtype(), s),
          fold("minmax", {Op::Maximum, false}, a, axes, keepdims, wide, a.dtype(), s)};
}

std::pair<array, array> minmax(const array& a, int axis, bool keepdims, Where s) {
  return minmax(a, std::vector{axis}, keepdims, s);
}

std::pair<array, array> minmax(const array& a, bool keepdims, Where s) {
  return minmax(a, all_axes(a.ndim()), keepdims, s);
}

#define WOOTZ_REDUCTION(name)                                    \
  array name(const array& a, int axis, bool keepdims, Where s) { \
    return name(a, std::vector{axis}, keepdims, s);              \
  }                                                              \
  array name(const array& a, bool keepdims, Where s) {           \
    return name(a, all_axes(a.ndim()), keepdims, s);             \
  }
WOOTZ_REDUCTION(sum)
WOOTZ_REDUCTION(prod)
WOOTZ_REDUCTION(mean)
WOOTZ_REDUCTION(min)
WOOTZ_REDUCTION(max)
WOOTZ_REDUCTION(any)
WOOTZ_REDUCTION(all)
WOOTZ_REDUCTION(logsumexp)
WOOTZ_REDUCTION(median)

array argmin(const array& a, int axis, bool keepdims, Where s) {
  return extreme_position("argmin", Op::Minimum, a, axis, keepdims, s);
}

array argmin(const array& a, bool keepdims, Where s) {
  return flat_position("argmin", Op::Minimum, a, keepdims, s);
}

array argmax(const array& a, int axis, bool keepdims, Where s) {
  return extreme_position("argmax", Op::Maximum, a, axis, keepdims, s);
}

array argmax(const array& a, bool keepdims, Where s) {
  return flat_position("argmax", Op::Maximum, a, keepdims, s);
}

array cumsum(const array& a, int axis, bool reverse, bool inclusive, Where s) {
  const Dtype dtype = a.dtype() == bool_ ? int32 : a.dtype();
  return scan("cumsum", {Op::Add, reverse, inclusive}, a, axis, dtype, s);
}

array cumprod(const array& a, int axis, bool reverse, bool inclusive, Where s) {
  return scan("cumprod", {Op::Multiply, reverse, inclusive}, a, axis, a.dtype(), s);
}

array cummin(const array& a, int axis, bool reverse, bool inclusive, Where s) {
  return scan("cummin", {Op::Minimum, reverse, inclusive}, a, axis, a.dtype(), s);
}

array cummax(const array& a, int axis, bool reverse, bool inclusive, Where s) {
  return scan("cummax", {Op::Maximum, reverse, inclusive}, a, axis, a.dtype(), s);
}

}  // namespace wootz
