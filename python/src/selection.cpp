// Ops that pick or place elements: sorts, gathers and scatters.

#include "bindings.h"
#include "operands.h"

namespace wootz::python {
namespace {

using Axis = std::optional<int>;

// What an op works on: with no axis, the flat array.
array along(const array& a, Axis axis, Where s) { return axis ? a : flatten(a, 0, -1, s); }

array take_any(const array& a, Operand indices, Axis axis, Where s) {
  return take(along(a, axis, s), to_operand("take", indices), axis.value_or(0), s);
}

array take_along(const array& a, const array& indices, Axis axis, Where s) {
  return take_along_axis(along(a, axis, s), indices, axis.value_or(0), s);
}

array put_along(const array& a, const array& indices, Operand values, Axis axis, Where s) {
  const array updates = to_values("put_along_axis", values.object, a.dtype());
  const array result = put_along_axis(along(a, axis, s), indices, updates, axis.value_or(0), s);
  return axis ? result : reshape(result, a.shape(), s);
}

array slice_at(const array& a, const array& start, const Axes& axes, const Shape& size, Where s) {
  return dynamic_slice(a, start, axes, size, s);
}

array update_at(const array& a, const array& update, const array& start, const Axes& axes,
                Where s) {
  return dynamic_slice_update(a, update, start, axes, s);
}

void bind_sorts(nb::module_& m) {
  using Sort = array (*)(const array&, int, Where);
  const auto def_sort = [&m](const char* name, Sort op, const char* doc) {
    const auto function = [op](const array& a, Axis axis, Where s) {
      return op(along(a, axis, s), axis.value_or(0), s);
    };
    m.def(name, function, "a"_a, "axis"_a = -1, nb::kw_only(), stream_argument(), doc);
  };
  def_sort("sort", sort,
           "A stable, ascending sort along `axis`, or of the flat array if None. NaN goes last.");
  def_sort("argsort", argsort, "The indices that `sort` takes its values from.");

  using Select = array (*)(const array&, int64_t, int, Where);
  const auto def_select = [&m](const char* name, const char* rank, Select op, const char* doc) {
    const auto function = [op](const array& a, int64_t k, Axis axis, Where s) {
      return op(along(a, axis, s), k, axis.value_or(0), s);
    };
    m.def(name, function, "a"_a, nb::arg(rank), "axis"_a = -1, nb::kw_only(), stream_argument(),
          doc);
  };
  def_select("partition", "kth", partition,
             "Puts at `kth` what `sort` would, with nothing larger before it and nothing smaller\n"
             "after. The shorter side is sorted too, when it has at most 1,024 elements.");
  def_select("argpartition", "kth", argpartition,
             "The indices that `partition` takes its values from.");
  def_select("topk", "k", topk, "The `k` greatest values along `axis`, in ascending order.");
}

}  // namespace

void bind_selection(nb::module_& m) {
  bind_sorts(m);
  m.def("take", take_any, "a"_a, "indices"_a, "axis"_a = nb::none(), nb::kw_only(),
        stream_argument(), "The slices at `indices` along an axis, or elements of the flat array.");
  m.def("take_along_axis", take_along, "a"_a, "indices"_a, "axis"_a = -1, nb::kw_only(),
        stream_argument(),
        "From each row along `axis`, the elements that its row of `indices` names.");
  m.def("put_along_axis", put_along, "a"_a, "indices"_a, "values"_a, "axis"_a = nb::none(),
        nb::kw_only(), stream_argument(),
        "`a` with `values` where `take_along_axis` would read. Of duplicates, the last stays.");
  m.def("slice", slice_at, "a"_a, "start_indices"_a, "axes"_a, "slice_size"_a, nb::kw_only(),
        stream_argument(),
        "The block of shape `slice_size` that starts at `start_indices` along `axes`, and at 0\n"
        "along the others.");
  m.def("slice_update", update_at, "a"_a, "update"_a, "start_indices"_a, "axes"_a, nb::kw_only(),
        stream_argument(), "`a` with `update` in the block that `slice` would read.");
}

}  // namespace wootz::python
