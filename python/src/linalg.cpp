// The module `wootz.core.linalg`.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <wootz/linalg.h>

#include "bindings.h"

namespace wootz::python {
namespace {

using Triple = std::tuple<array, array, array>;
using Order = std::optional<std::variant<double, std::string>>;

array norm(const array& a, const Order& ord, const std::optional<Axes>& axis, bool keepdims,
           Where s) {
  const linalg::OptionalAxes axes = axis;
  if (!ord) return linalg::norm(a, axes, keepdims, s);
  return std::visit([&](const auto& order) { return linalg::norm(a, order, axes, keepdims, s); },
                    *ord);
}

Triple lu(const array& a, Where s) {
  const std::vector<array> parts = linalg::lu(a, s);
  return {parts[0], parts[1], parts[2]};
}

std::variant<Triple, array> svd(const array& a, bool compute_uv, Where s) {
  const std::vector<array> parts = linalg::svd(a, compute_uv, s);
  if (!compute_uv) return parts[0];
  return Triple{parts[0], parts[1], parts[2]};
}

}  // namespace

void bind_linalg(nb::module_& m) {
  nb::module_ module = m.def_submodule(
      "linalg", "Linear algebra. The last two axes hold a matrix, and any others a batch.");
  const auto def = [&module](const char* name, auto function, const char* doc, auto... arguments) {
    module.def(name, function, "a"_a, arguments..., nb::kw_only(), stream_argument(), doc);
  };

  def("norm", norm,
      "The norm of the vectors along one axis, or of the matrices along two.\n\n"
      "With no `ord` it is the root of the sum of squares, by default of the whole array. For\n"
      "vectors, `ord` is p in `sum(abs(a) ** p) ** (1 / p)`; ±inf gives the greatest or least\n"
      "magnitude, and 0 counts nonzeros. For matrices it is ±1 (the greatest or least column "
      "sum),\n"
      "±inf (row sum), ±2 (singular value), 'fro', or 'nuc' (the sum of the singular values).",
      "ord"_a = nb::none(), "axis"_a = nb::none(), "keepdims"_a = false);
  m.attr("matrix_norm") = module.attr("norm");
  def("cross", linalg::cross,
      "The cross product along an axis of size 3, or of size 2 with a third component of 0.", "b"_a,
      "axis"_a = -1);

  def("cholesky", linalg::cholesky,
      "The lower L with `a = L @ L.T`, or the upper U with `a = U.T @ U`, from that triangle of\n"
      "`a` alone. Evaluating it raises RuntimeError if a pivot is negative, or is 0 and not\n"
      "the last. Neither happens if `a` is positive definite.",
      "upper"_a = false);
  def("cholesky_inv", linalg::cholesky_inv,
      "The inverse of the matrix whose Cholesky factor is `a`.", "upper"_a = false);
  def("lu", lu, "Row indices p, a lower L with a unit diagonal and an upper U: `a = L[p] @ U`.");
  def("lu_factor", linalg::lu_factor,
      "L and U in one matrix, and the row that each row was swapped with in turn.");
  def("qr", linalg::qr,
      "Q with orthonormal columns and an upper R, as small as `a = Q @ R` allows.");
  def("svd", svd, "Square U, the singular values S in descending order, and square Vt; or S alone.",
      "compute_uv"_a = true);

  def("eig", linalg::eig, "The eigenvalues, and unit eigenvectors as columns. Both are complex64.");
  def("eigvals", linalg::eigvals, "The eigenvalues, as complex64, in no particular order.");
  def("eigh", linalg::eigh,
      "The ascending eigenvalues of a symmetric or Hermitian matrix, and unit eigenvectors as\n"
      "columns. Only the triangle `UPLO`, 'L' or 'U', is read.",
      "UPLO"_a = "L");
  def("eigvalsh", linalg::eigvalsh, "The eigenvalues of `eigh`.", "UPLO"_a = "L");

  def("det", linalg::det, "The determinant.");
  def("slogdet", linalg::slogdet,
      "The determinant's sign and the logarithm of its magnitude: 0 and -inf if `a` is singular.");
  def("inv", linalg::inv, "The inverse. Evaluating it raises RuntimeError if `a` is singular.");
  def("tri_inv", linalg::tri_inv, "The inverse of the lower or upper triangle of `a`.",
      "upper"_a = false);
  def("pinv", linalg::pinv,
      "The pseudo-inverse. Singular values up to `10 * max(k, sqrt(n)) * eps` times the greatest\n"
      "count as 0, where k and n are the shorter and longer sides.");
  def("solve", linalg::solve,
      "The x of `a @ x = b`. A 1-d `b` is one vector; otherwise the batches broadcast.", "b"_a);
  module.def("solve_triangular", linalg::solve_triangular, "a"_a, "b"_a, nb::kw_only(),
             "upper"_a = false, stream_argument(),
             "`solve` with the lower or upper triangle of `a`.");
}

}  // namespace wootz::python
