// Finding, looking up and counting values. An op that may evaluate runs without the GIL, on copies
// of its arguments.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <wootz/search.h>

#include "bindings.h"
#include "gil.h"
#include "operands.h"

namespace wootz::python {
namespace {

using Weights = const std::optional<array>&;  // Its caster holds a copy.

ArrayTuple to_tuple(const std::vector<array>& arrays) { return nb::tuple(nb::cast(arrays)); }

template <auto op>
auto evaluating(const array& a, Where s) {
  return read_without_gil(a, [&](const array& held) { return op(held, s); });
}

array count_along(const array& a, const std::optional<Axes>& axes, bool keepdims, Where s) {
  return axes ? count_nonzero(a, *axes, keepdims, s) : count_nonzero(a, keepdims, s);
}

array beside_floats(Operand element, const array& other) {
  return to_operand("isin", element,
                    is_floating(other.dtype()) ? std::optional(other.dtype()) : std::nullopt);
}

array members(Operand element, nb::handle tests, bool /*assume_unique*/, bool invert, Where s) {
  const array* table = as_array(tests);
  if (table != nullptr) return isin(beside_floats(element, *table), *table, invert, s);
  // As beside `==`, Python's and NumPy's floats take the other's precision.
  const array elements = to_operand("isin", element);
  const array natural = to_array(tests);
  const bool adapts = is_floating(elements.dtype()) && is_floating(natural.dtype());
  return isin(elements, adapts ? to_array(tests, elements.dtype()) : natural, invert, s);
}

std::variant<array, ArrayTuple> distinct(const array& a, std::optional<int64_t> size, bool index,
                                         bool inverse, bool counts, std::optional<Operand> fill,
                                         std::optional<bool> equal_nan, std::optional<int> axis,
                                         Where s) {
  UniqueOptions options{size, index, inverse, counts, {}, equal_nan, axis};
  if (fill) options.fill_value = to_operand("unique", *fill, a.dtype());
  const auto results =
      read_without_gil(a, [&](const array& held) { return unique(held, options, s); });
  if (results.size() == 1) return results[0];
  return to_tuple(results);
}

array count_integers(const array& x, Weights weights, int64_t minlength, Where s) {
  return read_without_gil(x,
                          [&](const array& held) { return bincount(held, weights, minlength, s); });
}

std::pair<array, array> count_bins(const array& a,
                                   const std::variant<array, int64_t, std::vector<double>>& bins,
                                   std::optional<std::pair<double, double>> range, bool density,
                                   Weights weights, Where s) {
  return read_without_gil(a, [&](const array& held) {
    if (const auto* count = std::get_if<int64_t>(&bins)) {
      return histogram(held, *count, range, density, weights, s);
    }
    const auto* listed = std::get_if<std::vector<double>>(&bins);
    const array edges =
        listed != nullptr ? array(listed->data(), {std::ssize(*listed)}) : std::get<array>(bins);
    return histogram(held, edges, density, weights, s);
  });
}

}  // namespace

void bind_search(nb::module_& m) {
  const auto def = [&m](const char* name, auto function, const char* doc, const auto&... names) {
    m.def(name, function, names..., nb::kw_only(), stream_argument(), doc);
  };
  def("flatnonzero", evaluating<flatnonzero>,
      "The positions of the nonzero elements in the flat array. Evaluates `a`.", "a"_a);
  def(
      "nonzero", [](const array& a, Where s) { return to_tuple(evaluating<nonzero>(a, s)); },
      "The indices of the nonzero elements, as one array for each axis. Evaluates `a`.", "a"_a);
  def("argwhere", evaluating<argwhere>,
      "The indices of the nonzero elements, as one row for each. Evaluates `a`.", "a"_a);
  m.def("count_nonzero", count_along, "a"_a, nb::kw_only(), "axis"_a = nb::none(),
        "keepdims"_a = false, stream_argument(),
        "How many elements are nonzero, along `axis` or in the whole array.");
  def("searchsorted", searchsorted,
      "For each value, how many entries of a sorted vector come before it. With\n"
      "`side='right'`, those that tie count too. NaN goes last.",
      "sorted_sequence"_a, "values"_a, "side"_a = "left");
  def("isin", members,
      "Whether each element equals one of `test_elements`, or with `invert`, none.\n"
      "`assume_unique` makes no difference.",
      "element"_a, "test_elements"_a, "assume_unique"_a = false, "invert"_a = false);
  m.def("unique", distinct, "a"_a, "size"_a = nb::none(), "return_index"_a = false,
        "return_inverse"_a = false, "return_counts"_a = false, "fill_value"_a = nb::none(),
        nb::kw_only(), "equal_nan"_a = nb::none(), "axis"_a = nb::none(), stream_argument(),
        "The distinct values, ascending; then, if asked, where each first occurs in the flat\n"
        "array, which of them each element is, and how often each occurs.\n\n"
        "Without `size`, `a` is evaluated. With it, the result is cut to that size or padded with\n"
        "`fill_value`, by default the least value. `equal_nan` makes all NaNs one value, and is\n"
        "the default only without `size`.\n\n"
        "With `axis`, the values are the slices along it, in lexicographic order. A slice that\n"
        "holds a NaN equals no other, unless `equal_nan` is true.");
  def("bincount", count_integers,
      "For each integer from 0 up, how often it occurs in `x`, or the sum of its `weights`.\n"
      "Evaluates `x`.",
      "x"_a, "weights"_a = nb::none(), "minlength"_a = 0);
  def("histogram", count_bins,
      "The count or weight in each bin, and the bins' edges. `bins` is the edges, or a number of\n"
      "equal bins over `range`; without a range, `a` is evaluated for its extremes. A bin holds\n"
      "its left edge, and the last its right edge too. With `density`, the result integrates to 1.",
      "a"_a, "bins"_a = 10, "range"_a = nb::none(), "density"_a = false, "weights"_a = nb::none());
}

}  // namespace wootz::python
