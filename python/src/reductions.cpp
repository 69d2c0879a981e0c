// Reductions and scans.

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

  constexpr auto def_search = def_reduction<int, int>;
  def_search(m, methods, "argmin", argmin, argmin, "The index of the first NaN or least value");
  def_search(m, methods, "argmax", argmax, argmax, "The index of the first NaN or greatest value");

  def_scan(m, methods, "cumsum", cumsum, "sum");
  def_scan(m, methods, "cumprod", cumprod, "product");
  def_scan(m, methods, "cummin", cummin, "minimum");
  def_scan(m, methods, "cummax", cummax, "maximum");
}

}  // namespace wootz::python
