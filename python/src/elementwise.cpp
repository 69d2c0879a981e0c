// Element-wise ops. Most come straight from the table of scalar ops.

#include <algorithm>
#include <string_view>

#include "bindings.h"
#include "operands.h"

namespace wootz::python {
namespace {

using Unary = array (*)(const array&, Where);
using Ternary = array (*)(const array&, const array&, const array&, Where);

constexpr std::string_view kUnaryMethods[] = {"abs",   "cos",   "exp",  "log",
                                              "log10", "log1p", "log2", "reciprocal",
                                              "rsqrt", "sin",   "sqrt", "square"};

void def_method(ArrayClass& methods, const char* name, Unary op, const char* doc) {
  methods.def(name, op, nb::kw_only(), stream_argument(), doc);
}

void def_unary(nb::module_& m, ArrayClass& methods, const char* name, Unary op, const char* doc) {
  if (op == static_cast<Unary>(rint)) return;  // Python has `round`.
  m.def(
      name, [name, op](Operand a, Where s) { return op(to_operand(name, a), s); }, "a"_a,
      nb::kw_only(), stream_argument(), doc);
  if (std::ranges::count(kUnaryMethods, name) != 0) def_method(methods, name, op, doc);
}

template <class Result>
void def_binary(nb::module_& m, const char* name, Result (*op)(const array&, const array&, Where),
                const char* doc) {
  const auto function = [name, op](Operand a, Operand b, Where s) {
    const auto [x, y] = to_operands(name, a, b);
    return op(x, y, s);
  };
  m.def(name, function, "a"_a, "b"_a, nb::kw_only(), stream_argument(), doc);
}

void def_ternary(nb::module_& m, const char* name, Ternary op, const char* doc) {
  const auto function = [name, op](Operand condition, Operand x, Operand y, Where s) {
    const auto [chosen, other] = to_operands(name, x, y);
    return op(to_operand(name, condition), chosen, other, s);
  };
  m.def(name, function, "condition"_a, "x"_a, "y"_a, nb::kw_only(), stream_argument(), doc);
}

void bind_table(nb::module_& m, ArrayClass& methods) {
#define WOOTZ_UNARY(Formula, name, rule, summary) def_unary(m, methods, #name, name, summary);
#define WOOTZ_BINARY(Formula, name, rule, summary) def_binary<array>(m, #name, name, summary);
#define WOOTZ_TERNARY(Formula, name, rule, summary) def_ternary(m, #name, name, summary);
#include <wootz/scalar_ops.def>
}

array clamp(const array& a, std::optional<Operand> min, std::optional<Operand> max, Where s) {
  const auto bound = [&](std::optional<Operand> value) -> std::optional<array> {
    if (!value) return {};
    return to_operand("clip", *value, a.dtype());
  };
  return clip(a, bound(min), bound(max), s);
}

void bind_comparisons(nb::module_& m) {
  const auto def_close = [&m](const char* name, decltype(&isclose) op, const char* doc) {
    const auto function = [name, op](Operand a, Operand b, double rtol, double atol, bool equal_nan,
                                     Where s) {
      const auto [x, y] = to_operands(name, a, b);
      return op(x, y, rtol, atol, equal_nan, s);
    };
    m.def(name, function, "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, nb::kw_only(),
          "equal_nan"_a = false, stream_argument(), doc);
  };
  def_close("isclose", isclose, "Whether `abs(a - b) <= atol + rtol * abs(b)`, or `a == b`.");
  def_close("allclose", allclose, "Whether `isclose` holds everywhere.");
  m.def(
      "array_equal",
      [](Operand a, Operand b, bool equal_nan, Where s) {
        const auto [x, y] = to_operands("array_equal", a, b);
        return array_equal(x, y, equal_nan, s);
      },
      "a"_a, "b"_a, "equal_nan"_a = false, nb::kw_only(), stream_argument(),
      "Whether the shapes and all the values are equal. The dtypes may differ.");
}

}  // namespace

void bind_elementwise(nb::module_& m, ArrayClass& methods) {
  bind_table(m, methods);
  bind_comparisons(m);
  def_unary(m, methods, "degrees", degrees, "Radians as degrees.");
  def_unary(m, methods, "radians", radians, "Degrees as radians.");
  def_unary(m, methods, "isposinf", isposinf, "Whether `a` is plus infinity.");
  def_unary(m, methods, "isneginf", isneginf, "Whether `a` is minus infinity.");
  def_unary(
      m, methods, "positive", [](const array& a, Where /*s*/) { return a; }, "The same values.");
  def_binary(m, "divmod", divmod, "`[a // b, a % b]`. Evaluated together, they take one pass.");
  def_method(methods, "conj", conjugate, "The complex conjugate.");
  methods.def_prop_ro(
      "real", [](const array& a) { return real(a); }, "The real part.");
  methods.def_prop_ro(
      "imag", [](const array& a) { return imag(a); }, "The imaginary part.");

  def_with_method(m, methods, "astype", astype, "dtype"_a, stream_argument(),
                  "The values as `dtype`. Floats saturate to an integer's range; integers wrap.");
  constexpr const char* kRound = "Rounds to `decimals` places. Ties go to the even digit.";
  m.def(
      "round",
      [](Operand a, int decimals, Where s) { return round(to_operand("round", a), decimals, s); },
      "a"_a, "decimals"_a = 0, nb::kw_only(), stream_argument(), kRound);
  methods.def("round", round, "decimals"_a = 0, nb::kw_only(), stream_argument(), kRound);
  m.def("clip", clamp, "a"_a, "a_min"_a, "a_max"_a, nb::kw_only(), stream_argument(),
        "`a`, held between the bounds. One of them may be None.");
  m.def(
      "nan_to_num",
      [](Operand a, double nan, std::optional<double> posinf, std::optional<double> neginf,
         Where s) { return nan_to_num(to_operand("nan_to_num", a), nan, posinf, neginf, s); },
      "a"_a, "nan"_a = 0.0, "posinf"_a = nb::none(), "neginf"_a = nb::none(), nb::kw_only(),
      stream_argument(),
      "Replaces NaN and the infinities, these by default with the dtype's limits.");
}

}  // namespace wootz::python
