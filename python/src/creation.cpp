// Constants, and ops that make an array from nothing.

#include <limits>
#include <numbers>
#include <utility>

#include "bindings.h"
#include "operands.h"

namespace wootz::python {
namespace {

using Bound = std::variant<int64_t, double>;
using OptionalDtype = std::optional<Dtype>;

array range(std::optional<Bound> start, std::optional<Bound> stop, std::optional<Bound> step,
            OptionalDtype dtype, Where s) {
  if (!stop) std::swap(start, stop);
  if (!stop) raise(PyExc_TypeError, "[arange] Give `stop`.");
  const Bound bounds[] = {start.value_or(int64_t{0}), *stop, step.value_or(int64_t{1})};
  const auto integer = [&](int i) { return std::get_if<int64_t>(&bounds[i]); };
  if (integer(0) != nullptr && integer(1) != nullptr && integer(2) != nullptr) {
    const bool narrow = std::in_range<int32_t>(*integer(0)) && std::in_range<int32_t>(*integer(1));
    return integer_range(*integer(0), *integer(1), *integer(2),
                         dtype.value_or(narrow ? int32 : int64), s);
  }
  const auto real = [&](int i) {
    return std::visit([](auto bound) { return static_cast<double>(bound); }, bounds[i]);
  };
  return arange(real(0), real(1), real(2), dtype.value_or(float32), s);
}

array filled(const Shape& shape, Operand values, OptionalDtype dtype, Where s) {
  if (dtype) return full(shape, to_values("full", values.object, *dtype), *dtype, s);
  return full(shape, to_operand("full", values), s);
}

void bind_constants(nb::module_& m) {
  m.attr("inf") = std::numeric_limits<double>::infinity();
  m.attr("nan") = std::numeric_limits<double>::quiet_NaN();
  m.attr("pi") = std::numbers::pi;
  m.attr("e") = std::numbers::e;
  m.attr("euler_gamma") = std::numbers::egamma;
  m.attr("newaxis") = nb::none();
}

void bind_fills(nb::module_& m) {
  using Fill = array (*)(const Shape&, Dtype, Where);
  const auto def_fill = [&m](const char* name, const char* like, Fill fill) {
    m.def(
        name,
        [fill](const Shape& shape, OptionalDtype dtype, Where s) {
          return fill(shape, dtype.value_or(float32), s);
        },
        "shape"_a, "dtype"_a.sig("float32") = float32, nb::kw_only(), stream_argument(),
        fmt::format("An array of {}.", name).c_str());
    m.def(
        like,
        [fill](const array& a, OptionalDtype dtype, Where s) {
          return fill(a.shape(), dtype.value_or(a.dtype()), s);
        },
        "a"_a, "dtype"_a = nb::none(), nb::kw_only(), stream_argument(),
        fmt::format("An array of {} with the shape of `a` and, by default, its dtype.", name)
            .c_str());
  };
  def_fill("zeros", "zeros_like", zeros);
  def_fill("ones", "ones_like", ones);
  m.def("full", filled, "shape"_a, "vals"_a, "dtype"_a = nb::none(), nb::kw_only(),
        stream_argument(), "`vals`, broadcast to `shape`.");
  m.def(
      "full_like",
      [](const array& a, Operand values, OptionalDtype dtype, Where s) {
        return filled(Shape(a.shape()), values, dtype.value_or(a.dtype()), s);
      },
      "a"_a, "vals"_a, "dtype"_a = nb::none(), nb::kw_only(), stream_argument(),
      "`vals`, broadcast to the shape of `a` and, by default, in its dtype.");
}

void bind_matrices(nb::module_& m) {
  using Band = array (*)(int64_t, int64_t, int64_t, Dtype, Where);
  const auto def_band = [&m](const char* name, Band band, const char* doc) {
    m.def(
        name,
        [band](int64_t n, std::optional<int64_t> columns, int64_t k, OptionalDtype dtype, Where s) {
          return band(n, columns.value_or(n), k, dtype.value_or(float32), s);
        },
        "n"_a, "m"_a = nb::none(), "k"_a = 0, "dtype"_a.sig("float32") = float32, nb::kw_only(),
        stream_argument(), doc);
  };
  def_band("eye", eye, "An `n` by `m` matrix with ones on diagonal `k`, and zeros elsewhere.");
  def_band("tri", tri, "An `n` by `m` matrix with ones on and below diagonal `k`.");
  m.def(
      "identity",
      [](int64_t n, OptionalDtype dtype, Where s) {
        return identity(n, dtype.value_or(float32), s);
      },
      "n"_a, "dtype"_a.sig("float32") = float32, nb::kw_only(), stream_argument(),
      "The identity matrix of order `n`.");
  const auto def_triangle = [&m](const char* name, decltype(&tril) op, const char* doc) {
    m.def(name, op, "x"_a, "k"_a = 0, nb::kw_only(), stream_argument(), doc);
  };
  def_triangle("tril", tril, "`x` with zeros above diagonal `k` of its last two axes.");
  def_triangle("triu", triu, "`x` with zeros below diagonal `k` of its last two axes.");
}

}  // namespace

void bind_creation(nb::module_& m) {
  bind_constants(m);
  bind_fills(m);
  bind_matrices(m);
  m.def("arange", range, "start"_a = nb::none(), "stop"_a = nb::none(), "step"_a = nb::none(),
        "dtype"_a = nb::none(), nb::kw_only(), stream_argument(),
        "Values from `start` in steps of `step`, up to but excluding `stop`. A lone bound is "
        "`stop`.\n"
        "Integers give int32, or int64 if they need it, and floats give float32.");
  m.def(
      "arange",
      [](Bound stop, std::optional<Bound> step, Dtype dtype, Where s) {
        return range({}, stop, step, dtype, s);
      },
      "stop"_a, "step"_a.none(), "dtype"_a, nb::kw_only(), stream_argument(),
      "The same from 0, with the dtype in third place.");
  m.def(
      "linspace",
      [](double start, double stop, int64_t num, bool endpoint, OptionalDtype dtype, Where s) {
        return linspace(start, stop, num, endpoint, dtype.value_or(float32), s);
      },
      "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true, "dtype"_a.sig("float32") = float32,
      stream_argument(), "`num` evenly spaced values from `start` to `stop`.");
}

}  // namespace wootz::python
