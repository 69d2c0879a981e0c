// Reductions and scans.

#include <nanobind/stl/pair.h>
#include <wootz/reductions.h>

#include "bindings.h"

namespace wootz::python {
namespace {

// The overloads of one op: along axes, and over the whole array.
template <class AxisArgument>
using Along = array (*)(const array&, AxisArgument, bool, Where);
using Whole = array (*)(const array&, bool, Where);
using Scan = array (*)(const array&, int, bool, bool, Where);

template <class Axis, class AxisArgument>
void def_reduction(nb::module_& m, ArrayClass& methods, const char* name, Along<AxisArgument> along,
                   Whole whole, const char* summary) {
  const auto function = [along, whole](const array& a, const std::optional<Axis>& axis,
                                       bool keepdims, Where s) {
    return axis ? along(a, *axis, keepdims, s) : whole(a, keepdims, s);
  };
  const std::string doc = fmt::format(
      "{}, along `axis` or over the whole array.\n`keepdims` leaves reduced axes with extent 1.",
      summary);
  def_with_method(m, methods, name, function, "axis"_a = nb::none(), "keepdims"_a = false,
                  nb::kw_only(), stream_argument(), doc.c_str());
}

void def_scan(nb::module_& m, ArrayClass& methods, const char* name, Scan scan, const char* fold) {
  const auto function = [scan](const array& a, std::optional<int> axis, bool reverse,
                               bool inclusive, std::optional<Dtype> dtype, Where s) {
    const array values = dtype ? astype(a, *dtype, s) : a;
    return scan(axis ? values : flatten(values, 0, -1, s), axis.value_or(0), reverse, inclusive, s);
  };
  const std::string doc = fmt::format(
      "The running {} along `axis`, or of the flat array, after a cast to `dtype`.\n"
      "Unless `inclusive`, each result leaves out its own element.",
      fold);
  def_with_method(m, methods, name, function, "axis"_a = nb::none(), nb::kw_only(),
                  "reverse"_a = false, "inclusive"_a = true, "dtype"_a = nb::none(),
                  stream_argument(), doc.c_str());
}

using Spread = array (*)(const array&, const std::vector<int>&, bool, int, Where);

void def_spread(nb::module_& m, ArrayClass& methods, const char* name, Spread spread,
                const char* summary) {
  const auto function = [spread, name](const array& a, const std::optional<Axes>& axis,
                                       bool keepdims, int ddof, std::optional<int> correction,
                                       Where s) {
    if (correction && ddof != 0) {
      throw std::invalid_argument(fmt::format("[{}] Give `ddof` or `correction`, not both.", name));
    }
    return spread(a, axes_of(a, axis), keepdims, correction.value_or(ddof), s);
  };
  const std::string doc = fmt::format(
      "{}, along `axis` or over the whole array.\n"
      "The divisor is the number of values less `ddof`, whose other name is `correction`.",
      summary);
  def_with_method(m, methods, name, function, "axis"_a = nb::none(), "keepdims"_a = false,
                  "ddof"_a = 0, nb::kw_only(), "correction"_a = nb::none(), stream_argument(),
                  doc.c_str());
}

void def_statistics(nb::module_& m, ArrayClass& methods) {
  def_spread(m, methods, "var", var, "The variance");
  def_spread(m, methods, "std", std, "The standard deviation");
  m.def(
      "softmax",
      [](const array& a, const std::optional<Axes>& axis, bool precise, Where s) {
        return softmax(a, axes_of(a, axis), precise, s);
      },
      "a"_a, "axis"_a = nb::none(), nb::kw_only(), "precise"_a = false, stream_argument(),
      "`exp(a) / sum(exp(a))` without overflow, along `axis` or over the whole array.\n"
      "16-bit floats are computed in float32, with or without `precise`.");
  m.def(
      "median",
      [](const array& a, const std::optional<Axes>& axis, bool keepdims, Where s) {
        return median(a, axes_of(a, axis), keepdims, s);
      },
      "a"_a, "axis"_a = nb::none(), "keepdims"_a = false, nb::kw_only(), stream_argument(),
      "The middle value, or the mean of the middle two, along `axis` or over the whole array.\n"
      "It is NaN if any value is.");
  m.def(
      "minmax",
      [](const array& a, const std::optional<Axes>& axis, bool keepdims, Where s) {
        return minmax(a, axes_of(a, axis), keepdims, s);
      },
      "a"_a, "axis"_a = nb::none(), "keepdims"_a = false, nb::kw_only(), stream_argument(),
      "The least and the greatest value, along `axis` or over the whole array.");
}

}  // namespace

void bind_reductions(nb::module_& m, ArrayClass& methods) {
  constexpr auto def_fold = def_reduction<Axes, const std::vector<int>&>;
  def_fold(m, methods, "sum", sum, sum, "The sum");
  def_fold(m, methods, "prod", prod, prod, "The product");
  def_fold(m, methods, "mean", mean, mean, "The mean");
  def_fold(m, methods, "min", min, min, "The least value, or NaN if there is one");
  def_fold(m, methods, "max", max, max, "The greatest value, or NaN if there is one");
  def_fold(m, methods, "any", any, any, "Whether any value is nonzero");
  def_fold(m, methods, "all", all, all, "Whether every value is nonzero");
  def_fold(m, methods, "logsumexp", logsumexp, logsumexp, "`log(sum(exp(a)))` without overflow");
  def_statistics(m, methods);

  constexpr auto def_search = def_reduction<int, int>;
  def_search(m, methods, "argmin", argmin, argmin, "The index of the first NaN or least value");
  def_search(m, methods, "argmax", argmax, argmax, "The index of the first NaN or greatest value");

  def_scan(m, methods, "cumsum", cumsum, "sum");
  def_scan(m, methods, "cumprod", cumprod, "product");
  def_scan(m, methods, "cummin", cummin, "minimum");
  def_scan(m, methods, "cummax", cummax, "maximum");
  def_scan(m, methods, "logcumsumexp", logcumsumexp, "`logsumexp`");
}

}  // namespace wootz::python
