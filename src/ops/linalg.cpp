// Factorisations, and what follows from them.

#include "wootz/linalg.h"

#include <cfloat>
#include <cmath>

#include "core/routines/factor.h"
#include "ops/arguments.h"
#include "wootz/products.h"

namespace wootz::linalg {
namespace {

using Kind = Factor::Kind;
using Vectors = Factor::Vectors;

Dtype real_dtype(Dtype dtype) { return dtype == complex64 ? float32 : dtype; }

// A checked batch of m by n matrices.
struct Matrices {
  Matrices(const char* op, const array& a, Where s) : op(op), a(a), stream(to_stream(s)) {
    if (a.dtype() != float32 && a.dtype() != float64 && a.dtype() != complex64) {
      fail(op, "The dtype must be float32, float64 or complex64, not {}.", to_string(a.dtype()));
    }
    if (a.ndim() < 2) fail(op, "A matrix has 2 axes, but the shape is {}.", to_string(a.shape()));
    m = a.shape(-2);
    n = a.shape(-1);
    k = std::min(m, n);
    if (std::max(m, n) > INT32_MAX) {
      fail(op, "The matrices of shape {} have over 2^31 - 1 rows or columns.",
           to_string(a.shape()));
    }
  }

  // The batch's axes, and then these.
  Shape shape(std::initializer_list<int64_t> extents) const {
    Shape result(a.shape().begin(), a.shape().end() - 2);
    for (const int64_t extent : extents) result.push_back(extent);
    return result;
  }

  // The one result of `work`.
  array compute(Factor work, const Shape& shape, Dtype dtype) const {
    return make_array(op, routine(op, work, 1), shape, dtype, stream, a);
  }

  // Several results, as views of one output in which each starts on a cache line. Those of an empty
  // input are zeros.
  std::vector<array> compute(Factor work,
                             std::initializer_list<std::pair<Shape, Dtype>> results) const {
    constexpr int64_t kLine = 64;
    int64_t bytes = 0;
    for (int64_t* offset = work.offsets.data(); const auto& [shape, dtype] : results) {
      *offset++ = bytes;
      const int64_t lines = checked_size(op, shape, dtype) * size_of(dtype) / kLine + 1;
      if (__builtin_add_overflow(bytes, lines * kLine, &bytes))
        fail(op, "The result is too large.");
    }
    const array packed = compute(work, {bytes}, uint8);
    std::vector<array> views;
    views.reserve(results.size());
    for (const auto& [shape, dtype] : results) {
      const auto offset = static_cast<int64_t>(work.offsets[views.size()] / size_of(dtype));
      views.push_back(a.size() == 0 ? zeros(shape, dtype, stream)
                                    : make_array(op, Reinterpret{row_major_strides(shape), offset},
                                                 shape, dtype, stream, packed));
    }
    return views;
  }

  const char* op;
  array a;
  Stream stream;
  int64_t m;
  int64_t n;
  int64_t k;
};

Matrices squares(const char* op, const array& a, Where s) {
  Matrices x(op, a, s);
  if (x.m != x.n)
    fail(op, "The matrices must be square, but the shape is {}.", to_string(a.shape()));
  return x;
}

array transform(const char* op, Factor work, const array& a, Where s) {
  return squares(op, a, s).compute(work, a.shape(), a.dtype());
}

array adjoint(const array& a, Where s) {
  return swapaxes(a.dtype() == complex64 ? conjugate(a, s) : a, -1, -2, s);
}

std::vector<array> packed_lu(const Matrices& x) {
  return x.compute(
      {Kind::lu}, {{x.a.shape(), x.a.dtype()}, {x.shape({x.k}), uint32}, {x.shape({x.m}), uint32}});
}

// The determinants take any dtype, and compute the narrow ones in float32.
Matrices widened_squares(const char* op, const array& a, Where s) {
  return squares(op, is_inexact(a.dtype()) && a.itemsize() >= 4 ? a : astype(a, float32, s), s);
}

array narrowed(const array& result, const array& a, Where s) {
  return is_floating(a.dtype()) ? astype(result, a.dtype(), s) : result;
}

bool is_upper(const char* op, const std::string& uplo) {
  if (uplo != "L" && uplo != "U" && uplo != "l" && uplo != "u") {
    fail(op, "UPLO is '{}', not 'L' or 'U'.", uplo);
  }
  return uplo == "U" || uplo == "u";
}

array solve_with(const char* op, Factor work, const array& a, const array& b, Where s) {
  const Dtype dtype = promote_types(a.dtype(), b.dtype());
  const Matrices x = squares(op, astype(a, dtype, s), s);
  if (b.ndim() == 0 || b.shape(b.ndim() == 1 ? 0 : -2) != x.n) {
    fail(op, "Matrices of shape {} need a right side with {} rows, but its shape is {}.",
         to_string(a.shape()), x.n, to_string(b.shape()));
  }
  if (b.ndim() == 1) return squeeze(solve_with(op, work, a, expand_dims(b, 1, s), s), -1, s);
  if (a.ndim() == 2 && b.ndim() > 2 && b.size() > 0) {
    // The batch becomes more columns, so that the matrix is factored once.
    const array sides = moveaxis(b, -2, 0, s);
    const array solved = solve_with(op, work, a, flatten(sides, 1, -1, s), s);
    return moveaxis(reshape(solved, sides.shape(), s), 0, -2, s);
  }
  Shape shape = broadcast_shapes(op, x.shape({x.n, 1}), b.shape());
  array right = broadcast_to(astype(b, dtype, s), shape, s);
  shape.back() = x.n;
  return make_array(op, routine(op, work, 0b11), right.shape(), dtype, x.stream,
                    broadcast_to(x.a, shape, s), right);
}

}  // namespace

array cholesky(const array& a, bool upper, Where s) {
  return transform("linalg.cholesky", {Kind::cholesky, upper}, a, s);
}

array cholesky_inv(const array& factor, bool upper, Where s) {
  const array x = transform("linalg.cholesky_inv", {Kind::triangular_inverse, upper}, factor, s);
  return upper ? matmul(x, adjoint(x, s), s) : matmul(adjoint(x, s), x, s);
}

std::vector<array> lu(const array& a, Where s) {
  const Matrices x("linalg.lu", a, s);
  const std::vector<array> parts = packed_lu(x);
  const Shape origin(a.ndim(), 0);
  const array below = tril(slice(parts[0], origin, x.shape({x.m, x.k}), s), -1, s);
  return {x.n > 0 ? parts[2] : broadcast_to(arange(x.m, uint32, s), x.shape({x.m}), s),
          add(below, eye(x.m, x.k, 0, a.dtype(), s), s),
          triu(slice(parts[0], origin, x.shape({x.k, x.n}), s), 0, s)};
}

std::pair<array, array> lu_factor(const array& a, Where s) {
  const std::vector<array> parts = packed_lu({"linalg.lu_factor", a, s});
  return {parts[0], parts[1]};
}

std::pair<array, array> qr(const array& a, Where s) {
  const Matrices x("linalg.qr", a, s);
  const std::vector<array> parts =
      x.compute({Kind::qr}, {{x.shape({x.m, x.k}), a.dtype()}, {x.shape({x.k, x.n}), a.dtype()}});
  return {parts[0], parts[1]};
}

std::vector<array> svd(const array& a, bool compute_uv, Where s) {
  const Matrices x("linalg.svd", a, s);
  const Dtype dtype = a.dtype();
  if (!compute_uv) return {x.compute({Kind::svd}, x.shape({x.k}), real_dtype(dtype))};
  const std::vector<array> parts =
      x.compute({Kind::svd, false, Vectors::full}, {{x.shape({x.k}), real_dtype(dtype)},
                                                    {x.shape({x.m, x.m}), dtype},
                                                    {x.shape({x.n, x.n}), dtype}});
  if (x.k > 0) return {parts[1], parts[0], parts[2]};
  return {add(parts[1], identity(x.m, dtype, s), s), parts[0],
          add(parts[2], identity(x.n, dtype, s), s)};
}

array pinv(const array& a, Where s) {
  const Matrices x("linalg.pinv", a, s);
  const Dtype dtype = a.dtype();
  if (a.size() == 0) return zeros(x.shape({x.n, x.m}), dtype, s);
  const std::vector<array> parts =
      x.compute({Kind::svd, false, Vectors::thin}, {{x.shape({1, x.k}), real_dtype(dtype)},
                                                    {x.shape({x.m, x.k}), dtype},
                                                    {x.shape({x.k, x.n}), dtype}});
  const array& values = parts[0];
  // Rounding errors grow only as the root of the longer side, which may be very long.
  const double growth = std::max<double>(x.k, std::sqrt(std::max(x.m, x.n)));
  const double share = 10 * growth * (dtype == float64 ? DBL_EPSILON : FLT_EPSILON);
  const array greatest = slice(values, Shape(a.ndim(), 0), x.shape({1, 1}), s);
  const array kept = greater(values, multiply(greatest, float_scalar(share, values), s), s);
  const array inverted = where(kept, reciprocal(values, s), float_scalar(0, values), s);
  return matmul(multiply(adjoint(parts[2], s), inverted, s), adjoint(parts[1], s), s);
}

std::pair<array, array> eig(const array& a, Where s) {
  const Matrices x = squares("linalg.eig", a, s);
  const std::vector<array> parts = x.compute({Kind::eig, false, Vectors::full},
                                             {{x.shape({x.n}), complex64}, {a.shape(), complex64}});
  return {parts[0], parts[1]};
}

array eigvals(const array& a, Where s) {
  const Matrices x = squares("linalg.eigvals", a, s);
  return x.compute({Kind::eig}, x.shape({x.n}), complex64);
}

std::pair<array, array> eigh(const array& a, const std::string& uplo, Where s) {
  const Matrices x = squares("linalg.eigh", a, s);
  const std::vector<array> parts =
      x.compute({Kind::eigh, is_upper(x.op, uplo), Vectors::full},
                {{x.shape({x.n}), real_dtype(a.dtype())}, {a.shape(), a.dtype()}});
  return {parts[0], parts[1]};
}

array eigvalsh(const array& a, const std::string& uplo, Where s) {
  const Matrices x = squares("linalg.eigvalsh", a, s);
  return x.compute({Kind::eigh, is_upper(x.op, uplo)}, x.shape({x.n}), real_dtype(a.dtype()));
}

array det(const array& a, Where s) {
  const Matrices x = widened_squares("linalg.det", a, s);
  const Dtype dtype = x.a.dtype();
  return narrowed(
      x.n == 0 ? ones(x.shape({}), dtype, s) : x.compute({Kind::determinant}, x.shape({}), dtype),
      a, s);
}

std::pair<array, array> slogdet(const array& a, Where s) {
  const Matrices x = widened_squares("linalg.slogdet", a, s);
  const Dtype dtype = x.a.dtype();
  const std::vector<array> parts =
      x.compute({Kind::log_determinant}, {{x.shape({}), dtype}, {x.shape({}), real_dtype(dtype)}});
  return {narrowed(x.n == 0 ? ones_like(parts[0], s) : parts[0], a, s), narrowed(parts[1], a, s)};
}

array inv(const array& a, Where s) { return transform("linalg.inv", {Kind::inverse}, a, s); }

array tri_inv(const array& a, bool upper, Where s) {
  return transform("linalg.tri_inv", {Kind::triangular_inverse, upper}, a, s);
}

array solve(const array& a, const array& b, Where s) {
  return solve_with("linalg.solve", {Kind::solve}, a, b, s);
}

array solve_triangular(const array& a, const array& b, bool upper, Where s) {
  return solve_with("linalg.solve_triangular", {Kind::triangular_solve, upper}, a, b, s);
}

}  // namespace wootz::linalg
