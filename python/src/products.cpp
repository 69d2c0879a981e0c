// Products of matrices and tensors.

#include "wootz/products.h"

#include <nanobind/stl/string.h>

#include "bindings.h"

namespace wootz::python {
namespace {

std::vector<array> to_arrays(const char* op, const nb::args& operands) {
  std::vector<array> arrays;
  for (const nb::handle operand : operands) {
    const array* found = as_array(operand.ptr());
    if (found == nullptr) {
      raise(PyExc_TypeError, "[{}] An operand must be an array, not a {}.", op,
            class_name(operand.ptr()));
    }
    arrays.push_back(*found);
  }
  return arrays;
}

array einsum_of(const std::string& subscripts, const nb::args& operands, Where s) {
  return einsum(subscripts, to_arrays("einsum", operands), s);
}

auto einsum_path_of(const std::string& subscripts, const nb::args& operands) {
  const auto [path, report] = einsum_path(subscripts, to_arrays("einsum_path", operands));
  nb::list steps;
  for (const std::vector<int>& step : path) steps.append(nb::tuple(nb::cast(step)));
  return nb::make_tuple(steps, report);
}

array tensordot_over(const array& a, const array& b,
                     const std::variant<int, std::vector<Axes>>& axes, Where s) {
  if (const int* count = std::get_if<int>(&axes)) return tensordot(a, b, *count, s);
  const auto& lists = std::get<std::vector<Axes>>(axes);
  if (lists.size() != 2) {
    raise(PyExc_ValueError, "[tensordot] axes must be a number or two lists, not {} lists.",
          lists.size());
  }
  return tensordot(a, b, lists[0], lists[1], s);
}

void bind_matrix_products(nb::module_& m) {
  m.def(
      "matmul", matmul, "a"_a, "b"_a, nb::kw_only(), stream_argument(),
      "`a @ b`. The last two axes are matrices and the others broadcast. A vector is a row on\n"
      "the left and a column on the right. The promoted dtype must be floating-point or complex.");
  m.def("addmm", addmm, "c"_a, "a"_a, "b"_a, "alpha"_a = 1.0, "beta"_a = 1.0, nb::kw_only(),
        stream_argument(),
        "`alpha * (a @ b) + beta * c` in one pass, where `c` broadcasts to the product.");
  m.def("gather_mm", gather_mm, "a"_a, "b"_a, "lhs_indices"_a = nb::none(),
        "rhs_indices"_a = nb::none(), nb::kw_only(), "sorted_indices"_a = false, stream_argument(),
        "Products of the matrices that the indices pick, by flat position in the leading axes of\n"
        "`a` and of `b`. The indices broadcast. Equal indices share one pass over their matrix,\n"
        "with or without `sorted_indices`.");
  m.def(
      "block_masked_mm", block_masked_mm, "a"_a, "b"_a, "block_size"_a = 64,
      "mask_out"_a = nb::none(), "mask_lhs"_a = nb::none(), "mask_rhs"_a = nb::none(),
      nb::kw_only(), stream_argument(),
      "`a @ b` with masks for the result, `a` and `b`, which have an element for each square\n"
      "block of `block_size`, 32 or 64. A bool mask keeps or zeroes a block; any other scales it.");
  m.def("segmented_mm", segmented_mm, "a"_a, "b"_a, "segments"_a, nb::kw_only(), stream_argument(),
        "`a[:, start:stop] @ b[start:stop]` for each pair in the last axis of `segments`.");
}

}  // namespace

void bind_products(nb::module_& m) {
  bind_matrix_products(m);
  m.def("tensordot", tensordot_over, "a"_a, "b"_a, "axes"_a = 2, nb::kw_only(), stream_argument(),
        "Sums products over the last `axes` axes of `a` and the first of `b`, or over two lists\n"
        "of axes, one for each.");
  m.def("inner", inner, "a"_a, "b"_a, nb::kw_only(), stream_argument(),
        "Sums products over the last axis of both.");
  m.def("outer", outer, "a"_a, "b"_a, nb::kw_only(), stream_argument(),
        "The matrix of each element of `a` times each element of `b`.");
  m.def("kron", kron, "a"_a, "b"_a, nb::kw_only(), stream_argument(),
        "The Kronecker product: a copy of `b` scaled by each element of `a`.");
  m.def("vecdot", vecdot, "a"_a, "b"_a, nb::kw_only(), "axis"_a = -1, stream_argument(),
        "Sums `conj(a) * b` along `axis` of each. The other axes broadcast.");
  m.def("einsum", einsum_of, "subscripts"_a, "operands"_a, stream_argument(),
        nb::sig("def einsum(subscripts: str, *operands: array, stream: Stream | Device | "
                "DeviceType | None = None) -> array"),
        "Einstein summation, such as `'bij,bjk->bik'`. `...` stands for axes that broadcast.\n"
        "With no `->`, the output has those and then the letters used once, in order.");
  m.def("einsum_path", einsum_path_of, "subscripts"_a, "operands"_a,
        nb::sig("def einsum_path(subscripts: str, *operands: array) -> tuple[list[tuple[int, "
                "...]], str]"),
        "The operands that each step of `einsum` takes from the list, and a report of the cost.");
}

}  // namespace wootz::python
