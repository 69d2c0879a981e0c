#include <cmath>

#include "ops/arguments.h"

namespace wootz {
namespace {

// start + step * i for each position i, computed in `dtype`.
template <class T>
array progression(T start, T step, int64_t count, Dtype dtype, Stream stream) {
  array values = astype(positions(count, stream), dtype, stream);
  if (step != 1) values = multiply(values, array(step, dtype), stream);
  return start == 0 ? values : add(values, array(start, dtype), stream);
}

void check_range(bool zero_step, Dtype dtype) {
  if (zero_step) fail("arange", "The step cannot be 0.");
  if (dtype == bool_) fail("arange", "The dtype bool is not supported.");
}

// Each element's column minus its row.
array diagonals(std::string_view op, int64_t rows, int64_t columns, Stream stream) {
  checked_size(op, {rows, columns}, int64);
  return subtract(positions(columns, stream), expand_dims(positions(rows, stream), 1, stream),
                  stream);
}

array offset_like(int64_t k, const array& diagonals) {
  return array(std::clamp(k, -diagonals.shape(0), diagonals.shape(1)), diagonals.dtype());
}

array triangle(std::string_view op, Op keep, const array& a, int64_t k, Stream stream) {
  if (a.ndim() < 2) fail(op, "The array needs at least 2 dimensions, not {}.", a.ndim());
  const array d = diagonals(op, a.shape(-2), a.shape(-1), stream);
  const array limit = offset_like(k, d);
  const array mask =
      keep == Op::LessEqual ? less_equal(d, limit, stream) : greater_equal(d, limit, stream);
  return where(mask, a, array(0, a.dtype()), stream);
}

}  // namespace

array integer_range(int64_t start, int64_t stop, int64_t step, Dtype dtype, Where s) {
  check_range(step == 0, dtype);
  const __int128_t span = __int128_t{stop} - start;
  const __int128_t count = std::max<__int128_t>((span + step - (step > 0 ? 1 : -1)) / step, 0);
  if (count > INT64_MAX) fail("arange", "From {} to {} is too many elements.", start, stop);
  const Dtype wide = is_integer(dtype) ? dtype : int64;
  return astype(progression(start, step, static_cast<int64_t>(count), wide, to_stream(s)), dtype,
                s);
}

array arange(double start, double stop, double step, Dtype dtype, Where s) {
  check_range(step == 0, dtype);
  if (!std::isfinite(start) || !std::isfinite(stop) || std::isnan(step)) {
    fail("arange", "Cannot count from {} to {} in steps of {}.", start, stop, step);
  }
  if (std::isinf(step)) step = std::copysign(std::abs(stop - start) + 1, step);
  const double length = std::max(std::ceil((stop - start) / step), 0.0);
  if (length >= 0x1p63) fail("arange", "From {} to {} is too many elements.", start, stop);
  const auto count = static_cast<int64_t>(length);
  if (!is_integer(dtype))
    return astype(progression(start, step, count, float64, to_stream(s)), dtype, s);
  // As in NumPy, the first two values are truncated and set the step.
  const auto first = array(start, int64).item<int64_t>();
  const auto second = array(start + step, int64).item<uint64_t>();
  return progression(first, static_cast<int64_t>(second - first), count, dtype, to_stream(s));
}

array arange(double start, double stop, Dtype dtype, Where s) {
  return arange(start, stop, 1, dtype, s);
}

array arange(double stop, Dtype dtype, Where s) { return arange(0, stop, 1, dtype, s); }

array linspace(double start, double stop, int64_t num, bool endpoint, Dtype dtype, Where s) {
  if (num < 0) fail("linspace", "The number of samples cannot be {}.", num);
  const Stream stream = to_stream(s);
  const double step =
      (stop - start) / static_cast<double>(std::max<int64_t>(endpoint ? num - 1 : num, 1));
  array values = progression(start, step, num, float64, stream);
  if (endpoint && num > 1) {
    const array index = positions(num, stream);
    values = where(equal(index, array(num - 1, index.dtype()), stream), array(stop, float64),
                   values, stream);
  }
  return astype(values, dtype, stream);
}

array full(const Shape& shape, const array& values, Dtype dtype, Where s) {
  const Stream stream = to_stream(s);
  array filled = broadcast_values("full", astype(values, dtype, stream), shape, stream);
  return filled.node()->as<Constant>() != nullptr ? filled : contiguous(filled, stream);
}

array full(const Shape& shape, const array& values, Where s) {
  return full(shape, values, values.dtype(), s);
}

array zeros(const Shape& shape, Dtype dtype, Where s) {
  return make_array("zeros", Constant{0}, shape, dtype, to_stream(s));
}

array ones(const Shape& shape, Dtype dtype, Where s) {
  return make_array("ones", *array(1, dtype).node()->as<Constant>(), shape, dtype, to_stream(s));
}

array zeros_like(const array& a, Where s) { return zeros(a.shape(), a.dtype(), s); }
array ones_like(const array& a, Where s) { return ones(a.shape(), a.dtype(), s); }

array eye(int64_t n, int64_t m, int64_t k, Dtype dtype, Where s) {
  const array d = diagonals("eye", n, m, to_stream(s));
  return astype(equal(d, offset_like(k, d), s), dtype, s);
}

array identity(int64_t n, Dtype dtype, Where s) { return eye(n, n, 0, dtype, s); }

array tri(int64_t n, int64_t m, int64_t k, Dtype dtype, Where s) {
  checked_size("tri", {n, m}, dtype);
  return tril(ones({n, m}, dtype, s), k, s);
}

array tril(const array& a, int64_t k, Where s) {
  return triangle("tril", Op::LessEqual, a, k, to_stream(s));
}

array triu(const array& a, int64_t k, Where s) {
  return triangle("triu", Op::GreaterEqual, a, k, to_stream(s));
}

}  // namespace wootz
