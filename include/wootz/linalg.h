#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wootz/array.h"

// Linear algebra. A matrix is the last two axes of an array, and the axes before them are a batch.
// Factorisations take float32, float64 and complex64. One that fails on its data, as `inv` does on
// a singular matrix, throws std::runtime_error at `eval`.
namespace wootz::linalg {

using OptionalAxes = std::optional<std::vector<int>>;

/// The norm of order `ord` of the vectors along one axis, or of the matrices along two.
array norm(const array& a, double ord, const OptionalAxes& axes = {}, bool keepdims = false,
           Where s = {});
array norm(const array& a, double ord, int axis, bool keepdims = false, Where s = {});
/// The matrix norm "fro" or "nuc".
array norm(const array& a, const std::string& ord, const OptionalAxes& axes = {},
           bool keepdims = false, Where s = {});
/// The root of the sum of squares along one or two axes, or over the whole array.
array norm(const array& a, const OptionalAxes& axes = {}, bool keepdims = false, Where s = {});
array norm(const array& a, int axis, bool keepdims = false, Where s = {});

/// Along an axis of size 3, or of size 2 with a third component of 0.
array cross(const array& a, const array& b, int axis = -1, Where s = {});

/// The triangular factor of a positive definite matrix, from that triangle of it alone.
array cholesky(const array& a, bool upper = false, Where s = {});
/// The inverse of the matrix whose Cholesky factor is `factor`.
array cholesky_inv(const array& factor, bool upper = false, Where s = {});
/// {p, L, U}, where row i of `a` is row p[i] of L U.
std::vector<array> lu(const array& a, Where s = {});
/// L and U in one matrix, and the row that each row was swapped with in turn.
std::pair<array, array> lu_factor(const array& a, Where s = {});
/// Q with min(rows, columns) orthonormal columns, and R.
std::pair<array, array> qr(const array& a, Where s = {});
/// {U, S, Vt} with square U and Vt, or {S}. S descends.
std::vector<array> svd(const array& a, bool compute_uv = true, Where s = {});

/// Eigenvalues, and unit eigenvectors as columns. Both are complex64.
std::pair<array, array> eig(const array& a, Where s = {});
array eigvals(const array& a, Where s = {});
/// The same for a Hermitian matrix, from its triangle "L" or "U". The values are real and ascend.
std::pair<array, array> eigh(const array& a, const std::string& uplo = "L", Where s = {});
array eigvalsh(const array& a, const std::string& uplo = "L", Where s = {});

array det(const array& a, Where s = {});
/// The determinant's sign, and the logarithm of its magnitude.
std::pair<array, array> slogdet(const array& a, Where s = {});

array inv(const array& a, Where s = {});
array tri_inv(const array& a, bool upper = false, Where s = {});
/// Singular values up to 10 max(shorter side, sqrt(longer side)) epsilon times the greatest count
/// as 0.
array pinv(const array& a, Where s = {});
/// The x of `a x = b`. A 1-d `b` is one vector; otherwise the batches broadcast.
array solve(const array& a, const array& b, Where s = {});
array solve_triangular(const array& a, const array& b, bool upper = false, Where s = {});

}  // namespace wootz::linalg
