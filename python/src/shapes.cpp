// Views, and ops that join or split arrays.

#include "bindings.h"
#include "layout.h"
#include "operands.h"

namespace wootz::python {
namespace {

using Arrays = std::vector<array>;

template <class T>
T argument(const char* op, nb::handle value, const char* expected) {
  if (T result; nb::try_cast(value, result)) return result;
  raise(PyExc_TypeError, "[{}] Expected {}, not {}.", op, expected, nb::repr(value).c_str());
}

// nanobind gives `*args` no type, so such a function spells out its signature.
std::string variadic(std::string_view name, const char* arguments, const char* result) {
  return fmt::format("def {}({}, stream: Stream | Device | DeviceType | None = None) -> {}", name,
                     arguments, result);
}

// A method's integers come as separate arguments, or as one sequence.
template <class Integers>
Integers spread(const char* op, const nb::args& values) {
  return argument<Integers>(op, values.size() == 1 ? values[0] : nb::handle(values), "integers");
}

array permute(const array& a, const std::optional<Axes>& axes, Where s) {
  return axes ? transpose(a, *axes, s) : transpose(a, s);
}

array transpose_matrices(const array& a, Where s) {
  if (a.ndim() < 2) {
    raise(PyExc_ValueError, "[matrix_transpose] Shape {} has fewer than two axes.",
          to_string(a.shape()));
  }
  return swapaxes(a, -1, -2, s);
}

array reverse(const array& a, const std::optional<Axes>& axes, Where s) {
  return flip(a, axes_of(a, axes), s);
}

array restride(const array& a, const std::optional<Shape>& shape,
               const std::optional<Strides>& strides, int64_t offset, Where s) {
  const Shape& extents = shape ? *shape : a.shape();
  return as_strided(a, extents, strides ? *strides : row_major_strides(extents), offset, s);
}

array with_rank(array a, int rank, Where s) {
  while (a.ndim() < rank) a = expand_dims(a, a.ndim() == 2 ? 2 : 0, s);
  return a;
}

Shape broadcast_all(const nb::args& shapes) {
  if (shapes.empty()) raise(PyExc_ValueError, "[broadcast_shapes] Give at least one shape.");
  Shape result;
  for (const nb::handle shape : shapes) {
    result = broadcast_shapes(result, argument<Shape>("broadcast_shapes", shape, "a shape"));
  }
  return result;
}

ArrayTuple unstack(const array& a, int axis, Where s) {
  const array rows = moveaxis(a, axis, 0, s);
  nb::list result;
  for (int64_t i = 0; i < rows.shape(0); ++i) result.append(index(rows, {i}, s));
  return ArrayTuple(nb::tuple(result));
}

void bind_reshapes(nb::module_& m, ArrayClass& methods) {
  constexpr const char* kReshape =
      "The elements in row-major order, in a shape. One extent may be -1.";
  m.def("reshape", reshape, "a"_a, "shape"_a, nb::kw_only(), stream_argument(), kReshape);
  methods.def(
      "reshape",
      [](const array& a, const nb::args& shape, Where s) {
        return reshape(a, spread<Shape>("reshape", shape), s);
      },
      "shape"_a, stream_argument(),
      nb::sig(variadic("reshape", "self, *shape: int | collections.abc.Sequence[int]", "array")
                  .c_str()),
      kReshape);
  def_with_method(m, methods, "flatten", flatten, "start_axis"_a = 0, "end_axis"_a = -1,
                  nb::kw_only(), stream_argument(),
                  "Merges the axes from `start_axis` to `end_axis`, both included.");
  m.def("unflatten", unflatten, "a"_a, "axis"_a, "shape"_a, nb::kw_only(), stream_argument(),
        "Splits one axis into several. One extent may be -1.");
  def_with_method(
      m, methods, "squeeze",
      [](const array& a, const std::optional<Axes>& axes, Where s) {
        return axes ? squeeze(a, *axes, s) : squeeze(a, s);
      },
      "axis"_a = nb::none(), nb::kw_only(), stream_argument(),
      "Drops the given axes of extent 1, or all of them.");
  m.def(
      "expand_dims",
      [](const array& a, const Axes& axes, Where s) { return expand_dims(a, axes, s); }, "a"_a,
      "axis"_a, nb::kw_only(), stream_argument(),
      "Adds axes of extent 1, at these positions of the result.");
  for (const int rank : {1, 2, 3}) {
    const auto function = [rank](const nb::args& values, Where s) -> std::variant<array, Arrays> {
      auto arrays = argument<Arrays>("atleast", values, "arrays");
      for (array& a : arrays) a = with_rank(a, rank, s);
      if (arrays.size() == 1) return arrays[0];
      return arrays;
    };
    const std::string name = fmt::format("atleast_{}d", rank);
    m.def(name.c_str(), function, "arys"_a, stream_argument(),
          nb::sig(variadic(name, "*arys: array", "array | list[array]").c_str()),
          fmt::format("Each array with at least {} axes. Several give a list.", rank).c_str());
  }
}

void bind_permutations(nb::module_& m, ArrayClass& methods) {
  constexpr const char* kTranspose = "Puts the axes in the given order, or reverses them.";
  m.def("transpose", permute, "a"_a, "axes"_a = nb::none(), nb::kw_only(), stream_argument(),
        kTranspose);
  methods.def(
      "transpose",
      [](const array& a, const nb::args& axes, Where s) {
        return permute(
            a, axes.empty() ? std::nullopt : spread<std::optional<Axes>>("transpose", axes), s);
      },
      "axes"_a, stream_argument(),
      nb::sig(variadic("transpose", "self, *axes: int | collections.abc.Sequence[int]", "array")
                  .c_str()),
      kTranspose);
  methods.def_prop_ro(
      "T", [](const array& a) { return transpose(a); }, "The array with its axes reversed.");
  methods.def_prop_ro(
      "mT", [](const array& a) { return transpose_matrices(a, {}); }, "Swaps the last two axes.");
  m.def("matrix_transpose", transpose_matrices, "a"_a, nb::kw_only(), stream_argument(),
        "Swaps the last two axes.");
  def_with_method(m, methods, "swapaxes", swapaxes, "axis1"_a, "axis2"_a, nb::kw_only(),
                  stream_argument(), "Swaps two axes.");
  def_with_method(m, methods, "moveaxis", moveaxis, "source"_a, "destination"_a, nb::kw_only(),
                  stream_argument(), "Moves one axis, and keeps the order of the others.");
  m.def("flip", reverse, "a"_a, "axis"_a = nb::none(), nb::kw_only(), stream_argument(),
        "Reverses the elements along the given axes, or along all.");
}

void bind_layouts(nb::module_& m, ArrayClass& methods) {
  m.def(
      "broadcast_to",
      [](Operand a, const Shape& shape, Where s) {
        return broadcast_to(to_operand("broadcast_to", a), shape, s);
      },
      "a"_a, "shape"_a, nb::kw_only(), stream_argument(), "`a`, repeated to fill `shape`.");
  m.def(
      "broadcast_arrays",
      [](const nb::args& arrays, Where s) {
        return broadcast_arrays(argument<Arrays>("broadcast_arrays", arrays, "arrays"), s);
      },
      "arrays"_a, stream_argument(),
      nb::sig(variadic("broadcast_arrays", "*arrays: array", "list[array]").c_str()),
      "The arrays, broadcast to one shape.");
  m.def("broadcast_shapes", broadcast_all,
        nb::sig("def broadcast_shapes(*shapes: collections.abc.Sequence[int]) -> tuple[int, ...]"),
        "The shape that they all broadcast to.");
  m.def("as_strided", restride, "a"_a, "shape"_a = nb::none(), "strides"_a = nb::none(),
        "offset"_a = 0, nb::kw_only(), stream_argument(),
        "A view whose strides and offset count the elements of `a` in row-major order. They must\n"
        "stay inside it.");
  constexpr const char* kView = "The same bytes as `dtype`. The last axis is rescaled to fit.";
  m.def(
      "view", [](Operand a, Dtype dtype, Where s) { return view(to_operand("view", a), dtype, s); },
      "a"_a, "dtype"_a, nb::kw_only(), stream_argument(), kView);
  methods.def("view", view, "dtype"_a, nb::kw_only(), stream_argument(), kView);
  m.def(
      "contiguous",
      [](const array& a, bool /*allow_col_major*/, Where s) { return contiguous(a, s); }, "a"_a,
      "allow_col_major"_a = false, nb::kw_only(), stream_argument(),
      "The same values, laid out in row-major order even where `allow_col_major` permits another.");
}

void bind_joins(nb::module_& m, ArrayClass& methods) {
  using Axis = std::optional<int>;
  m.def(
      "concatenate",
      [](const Arrays& arrays, Axis axis, Where s) {
        return axis ? concatenate(arrays, *axis, s) : concatenate(arrays, s);
      },
      "arrays"_a, "axis"_a = 0, nb::kw_only(), stream_argument(),
      "Joins arrays along an axis. With None, it flattens them first.");
  m.def(
      "stack",
      [](const Arrays& arrays, Axis axis, Where s) { return stack(arrays, axis.value_or(0), s); },
      "arrays"_a, "axis"_a = 0, nb::kw_only(), stream_argument(),
      "Joins arrays of one shape along a new axis.");
  m.def("unstack", unstack, "x"_a, nb::kw_only(), "axis"_a = 0, stream_argument(),
        "The slices along an axis, without that axis.");
  def_with_method(
      m, methods, "split",
      [](const array& a, const std::variant<int64_t, Shape>& where, int axis, Where s) {
        return std::visit([&](const auto& cuts) { return split(a, cuts, axis, s); }, where);
      },
      "indices_or_sections"_a, "axis"_a = 0, nb::kw_only(), stream_argument(),
      "Cuts an axis into a number of equal parts, or at a sequence of positions.");
  m.def(
      "repeat",
      [](const array& a, int64_t repeats, Axis axis, Where s) {
        return repeat(axis ? a : flatten(a, 0, -1, s), repeats, axis.value_or(0), s);
      },
      "array"_a, "repeats"_a, "axis"_a = nb::none(), nb::kw_only(), stream_argument(),
      "Repeats each element along an axis, or each element of the flat array.");
  m.def("tile", tile, "a"_a, "reps"_a, nb::kw_only(), stream_argument(),
        "Repeats the whole array, `reps` times along each of the last axes.");
}

}  // namespace

void bind_shapes(nb::module_& m, ArrayClass& methods) {
  bind_reshapes(m, methods);
  bind_permutations(m, methods);
  bind_layouts(m, methods);
  bind_joins(m, methods);
}

}  // namespace wootz::python
