#include <cmath>
#include <limits>
#include <numbers>

#include "ops/arguments.h"
#include "wootz/operators.h"

namespace wootz {
namespace {

// The dtype that an op computes in, for operands that promote to `dtype`.
Dtype compute_dtype(Op op, Dtype dtype) {
  const auto& [formula, name, arity, rule] = info(op);
  if (computes_in(rule, dtype)) return dtype;
  if (rule == TypeRule::Logical) return bool_;
  if (rule == TypeRule::Integer && dtype == bool_) return uint8;
  if ((rule == TypeRule::Inexact || rule == TypeRule::Floating) && !is_inexact(dtype))
    return float32;
  if (arity == 2 && (rule == TypeRule::Bits || rule == TypeRule::Integer)) {  // MLX's error type.
    fail<std::runtime_error>(name, "The operands must be integers or bools, not {}.",
                             to_string(dtype));
  }
  fail(name, "The dtype {} is not supported.", to_string(dtype));
}

array unary(Op op, const array& a, Where s) {
  const Dtype dtype = compute_dtype(op, a.dtype());
  if (op == Op::BitwiseInvert && dtype == bool_) op = Op::LogicalNot;
  const Stream stream = to_stream(s);
  return make_array(info(op).name, Map{op}, a.shape(), result_dtype(info(op).rule, dtype), stream,
                    astype(a, dtype, stream));
}

// `x ** 2` is the commonest power, and a product is both faster and correctly rounded.
bool is_two(const Node& node) {
  const auto* constant = node.as<Constant>();
  if (constant == nullptr) return false;
  double wide = 0;
  convert(&constant->bits, node.dtype, &wide, float64, 1);
  return wide == 2 && node.dtype != complex64;
}

array binary(Op op, const array& a, const array& b, Where s) {
  const Node& x = *a.node();
  const Node& y = *b.node();
  const Dtype dtype = compute_dtype(op, promote_types(x.dtype, y.dtype));
  const Stream stream = to_stream(s);
  if (op == Op::Power && y.shape.empty() && is_two(y))
    return square(astype(a, dtype, stream), stream);
  const auto make = [&](const Shape& shape) {
    return make_array(info(op).name, Map{op}, shape, result_dtype(info(op).rule, dtype), stream,
                      astype(a, dtype, stream), astype(b, dtype, stream));
  };
  if (y.shape.empty() || x.shape == y.shape) return make(x.shape);
  return make(broadcast_shapes(info(op).name, x.shape, y.shape));
}

array ternary(Op op, const array& condition, const array& x, const array& y, Where s) {
  const std::string_view name = info(op).name;
  const Dtype dtype = promote_types(x.dtype(), y.dtype());
  const Stream stream = to_stream(s);
  return make_array(
      name, Map{op},
      broadcast_shapes(name, condition.shape(), broadcast_shapes(name, x.shape(), y.shape())),
      dtype, stream, astype(condition, bool_, stream), astype(x, dtype, stream),
      astype(y, dtype, stream));
}

double largest_finite(Dtype dtype) {
  if (dtype == float16) return 65504;
  if (dtype == bfloat16) return 0x1.fep127;
  return dtype == float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

array or_both_nan(const array& same, const array& a, const array& b, bool equal_nan, Where s) {
  return equal_nan ? logical_or(same, logical_and(isnan(a, s), isnan(b, s), s), s) : same;
}

// Exact, with ties to the even multiple. A power of ten beyond the dtype gives 0.
array round_integers(const array& a, int digits, Where s) {
  const Dtype wide = a.dtype() == uint64 ? uint64 : int64;
  if (digits > (wide == uint64 ? 19 : 18)) return zeros_like(a, s);
  uint64_t power = 1;
  for (int i = 0; i < digits; ++i) power *= 10;
  const std::vector<array> parts = divmod(astype(a, wide, s), array(power, wide), s);
  const array odd = bitwise_and(parts[0], array(1, wide), s);
  const array up = greater(add(parts[1], odd, s), array(power / 2, wide), s);
  return astype(multiply(add(parts[0], up, s), array(power, wide), s), a.dtype(), s);
}

// Scaled in float32 at least, so that 16-bit floats round once.
array scale(const array& a, double factor, Where s) {
  const array wide = astype(a, promote_types(a.dtype(), float32), s);
  return astype(multiply(wide, float_scalar(factor, wide), s), weak_dtype(float32, a.dtype()), s);
}

}  // namespace

#define WOOTZ_UNARY(Formula, name, rule, summary) \
  array name(const array& a, Where s) { return unary(Op::Formula, a, s); }
#define WOOTZ_BINARY(Formula, name, rule, summary) \
  array name(const array& a, const array& b, Where s) { return binary(Op::Formula, a, b, s); }
#define WOOTZ_TERNARY(Formula, name, rule, summary)                             \
  array name(const array& condition, const array& x, const array& y, Where s) { \
    return ternary(Op::Formula, condition, x, y, s);                            \
  }
#include "wootz/scalar_ops.def"

Dtype weak_dtype(Dtype number, Dtype other) {
  if (number == complex64) return complex64;
  if (is_floating(number)) return is_inexact(other) ? other : float32;
  return number != bool_ && other == bool_ ? int32 : other;
}

array astype(const array& a, Dtype dtype, Where s) {
  const Node& node = *a.node();
  if (node.dtype == dtype) return a;
  if (const auto* constant = node.as<Constant>()) {
    Constant converted{0};
    convert(&constant->bits, node.dtype, &converted.bits, dtype, 1);
    return make_array("astype", converted, node.shape, dtype, to_stream(s));
  }
  return make_array("astype", Map{Op::Cast}, node.shape, dtype, to_stream(s), a);
}

std::vector<array> divmod(const array& a, const array& b, Where s) {
  const Dtype dtype = promote_types(a.dtype(), b.dtype());
  if (dtype == complex64) fail("divmod", "The dtype complex64 is not supported.");
  const Shape shape = broadcast_shapes("divmod", a.shape(), b.shape());
  const Stream stream = to_stream(s);
  // The planner gives one pass to divisions that share an operand of their own size.
  const array x = broadcast_values("divmod", astype(a, dtype, stream), shape, stream);
  const array y = astype(b, dtype, stream);
  return {floor_divide(x, y, stream), remainder(x, y, stream)};
}

array round(const array& a, int decimals, Where s) {
  if (decimals == 0) return rint(a, s);
  if (!is_inexact(a.dtype()))
    return decimals > 0 ? a : round_integers(a, -std::max(decimals, -99), s);
  const array x = astype(a, promote_types(a.dtype(), float32), s);
  const double power = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const array unit =
      float_scalar(std::min(power, largest_finite(x.dtype() == float64 ? float64 : float32)), x);
  const array scaled = decimals > 0 ? multiply(x, unit, s) : divide(x, unit, s);
  const array whole = rint(scaled, s);
  const array rounded = decimals > 0 ? divide(whole, unit, s) : multiply(whole, unit, s);
  // A number too large to scale has no digits there to round.
  return astype(where(isfinite(scaled, s), rounded, x, s), a.dtype(), s);
}

array clip(const array& a, const std::optional<array>& min, const std::optional<array>& max,
           Where s) {
  if (!min && !max) fail("clip", "At least one of the bounds must be given.");
  if (min) broadcast_shapes("clip", a.shape(), min->shape());
  const array raised = min ? maximum(a, *min, s) : a;
  if (max) broadcast_shapes("clip", raised.shape(), max->shape());
  return max ? minimum(raised, *max, s) : raised;
}

array degrees(const array& a, Where s) { return scale(a, 180 / std::numbers::pi, s); }
array radians(const array& a, Where s) { return scale(a, std::numbers::pi / 180, s); }
array isposinf(const array& a, Where s) { return equal(a, float_scalar(INFINITY, a), s); }
array isneginf(const array& a, Where s) { return equal(a, float_scalar(-INFINITY, a), s); }

array nan_to_num(const array& a, double nan, std::optional<double> posinf,
                 std::optional<double> neginf, Where s) {
  if (a.dtype() == complex64) fail("nan_to_num", "The dtype complex64 is not supported.");
  if (!is_floating(a.dtype())) return a;
  const double largest = largest_finite(a.dtype());
  array result = where(isnan(a, s), float_scalar(nan, a), a, s);
  result = where(isposinf(a, s), float_scalar(posinf.value_or(largest), a), result, s);
  return where(isneginf(a, s), float_scalar(neginf.value_or(-largest), a), result, s);
}

array isclose(const array& a, const array& b, double rtol, double atol, bool equal_nan, Where s) {
  broadcast_shapes("isclose", a.shape(), b.shape());
  const Dtype common = promote_types(a.dtype(), b.dtype());
  const Dtype dtype = is_inexact(common) ? promote_types(common, float32) : float64;
  const array x = astype(a, dtype, s);
  const array y = astype(b, dtype, s);
  const array size = abs(y, s);
  const array limit = add(multiply(size, float_scalar(rtol, size), s), float_scalar(atol, size), s);
  const array near =
      logical_and(less_equal(abs(subtract(x, y, s), s), limit, s), isfinite(y, s), s);
  return or_both_nan(logical_or(near, equal(x, y, s), s), x, y, equal_nan, s);
}

array allclose(const array& a, const array& b, double rtol, double atol, bool equal_nan, Where s) {
  broadcast_shapes("allclose", a.shape(), b.shape());
  return all(isclose(a, b, rtol, atol, equal_nan, s), false, s);
}

array array_equal(const array& a, const array& b, bool equal_nan, Where s) {
  if (a.shape() != b.shape()) return array(false);
  return all(or_both_nan(equal(a, b, s), a, b, equal_nan, s), false, s);
}

}  // namespace wootz
