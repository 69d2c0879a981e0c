// Padding, rolling, diagonals and grids.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <wootz/arrangement.h>

#include "bindings.h"
#include "operands.h"

namespace wootz::python {
namespace {

using Widths = std::vector<std::pair<int64_t, int64_t>>;

array pad_any(const array& a, const std::variant<Shape, Widths>& width, const std::string& mode,
              Operand constant, Where s) {
  const array value = to_values("pad", constant.object, a.dtype());
  const auto* pair = std::get_if<Shape>(&width);
  if (pair == nullptr) return pad(a, std::get<Widths>(width), value, mode, s);
  if (pair->size() > 2) {
    raise(PyExc_TypeError, "[pad] The widths {} are not one number, a pair or a list of pairs.",
          to_string(*pair));
  }
  return pad(a, pair->empty() ? Widths() : Widths{{(*pair)[0], pair->back()}}, value, mode, s);
}

array roll_any(const array& a, const Shape& shift, const std::optional<Axes>& axis, Where s) {
  if (axis) return roll(a, shift, *axis, s);
  return reshape(roll(flatten(a, 0, -1, s), shift, std::vector{0}, s), a.shape(), s);
}

nb::tuple grids(const nb::args& arrays, bool sparse, const std::string& indexing, Where s) {
  std::vector<array> vectors;
  if (!nb::try_cast(arrays, vectors)) raise(PyExc_TypeError, "[meshgrid] Expected arrays.");
  return nb::tuple(nb::cast(meshgrid(vectors, sparse, indexing, s)));
}

}  // namespace

void bind_arrangement(nb::module_& m, ArrayClass& methods) {
  m.def("pad", pad_any, "a"_a, "pad_width"_a, "mode"_a = "constant", "constant_values"_a = 0,
        nb::kw_only(), stream_argument(),
        "Extends each axis. `pad_width` is one number, a pair (before, after), or a pair for each\n"
        "axis. `mode` is 'constant', 'edge', 'reflect' (the edge once) or 'symmetric' (twice).");
  m.def("roll", roll_any, "a"_a, "shift"_a, "axis"_a = nb::none(), nb::kw_only(), stream_argument(),
        "Moves elements `shift` places up `axis`, or the flat array, and wraps the last around.");
  def_with_method(m, methods, "diagonal",
                  static_cast<array (*)(const array&, int64_t, int, int, Where)>(diagonal),
                  "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, stream_argument(),
                  "The elements whose index along `axis2` is that along `axis1` plus `offset`.\n"
                  "The two axes go, and the diagonal becomes the last.");
  def_with_method(m, methods, "diag", diag, "k"_a = 0, nb::kw_only(), stream_argument(),
                  "A matrix's `k`-th diagonal, or the square matrix that has a vector there.");
  m.def("trace", trace, "a"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, "dtype"_a = nb::none(),
        nb::kw_only(), stream_argument(), "The sum of `diagonal`, after a cast to `dtype`.");
  m.def("meshgrid", grids, "arrays"_a, "sparse"_a = false, "indexing"_a = "xy", stream_argument(),
        nb::sig("def meshgrid(*arrays: array, sparse: bool = False, indexing: str = 'xy', "
                "stream: Stream | Device | DeviceType | None = None) -> tuple[array, ...]"),
        "Spreads the i-th array along axis i of a grid; 'xy' swaps the first two axes, and 'ij'\n"
        "does not. With `sparse`, the other axes keep extent 1.");
  m.def("diff", diff, "a"_a, "n"_a = 1, "axis"_a = -1, nb::kw_only(), stream_argument(),
        "Each element minus the one before it along `axis`, `n` times over.");
}

}  // namespace wootz::python
