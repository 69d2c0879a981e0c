// Norms and the cross product, which are mostly composed of plain ops.

#include <cmath>

#include "core/routines/factor.h"
#include "ops/arguments.h"
#include "wootz/linalg.h"

namespace wootz::linalg {
namespace {

constexpr std::string_view kNorm = "linalg.norm";

// The input in a dtype of 32 bits or more, so that squares and sums of 16-bit floats do not
// overflow.
array widen(const array& a, Where s) {
  return is_inexact(a.dtype()) && a.itemsize() >= 4 ? a : astype(a, float32, s);
}

// Gives `norms`, which has the input's rank, its final dtype and shape.
array finish(const array& norms, const array& a, const std::vector<int>& axes, bool keepdims,
             Where s) {
  const array result = astype(norms, is_floating(a.dtype()) ? a.dtype() : float32, s);
  return keepdims ? result : squeeze(result, axes, s);
}

// The axes, counted from the start.
std::vector<int> checked_axes(const array& a, const OptionalAxes& given) {
  if (!given) return all_axes(a.ndim());
  axis_flags(kNorm, *given, a.ndim());
  std::vector<int> axes = *given;
  for (int& axis : axes) axis = checked_axis(kNorm, axis, a.ndim());
  return axes;
}

array euclidean(const array& x, const std::vector<int>& axes, Where s) {
  const array squares =
      x.dtype() == complex64 ? add(square(real(x, s), s), square(imag(x, s), s), s) : square(x, s);
  return sqrt(sum(squares, axes, true, s), s);
}

array extreme(const array& x, double ord, int axis, Where s) {
  if (x.shape(axis) == 0) fail(kNorm, "An empty axis has no norm of order {}.", ord);
  return ord > 0 ? max(x, axis, true, s) : min(x, axis, true, s);
}

array vector_norm(const array& x, double ord, int axis, Where s) {
  if (ord == 2) return euclidean(x, {axis}, s);
  if (ord == 0) return sum(astype(x, bool_, s), axis, true, s);
  const array sizes = abs(x, s);
  if (ord == 1) return sum(sizes, axis, true, s);
  if (std::isinf(ord)) return extreme(sizes, ord, axis, s);
  const array total = sum(power(sizes, float_scalar(ord, sizes), s), axis, true, s);
  return power(total, float_scalar(1 / ord, sizes), s);
}

// The singular values lie along the lower of the two axes, and the other has extent 1.
array singular_values(const array& x, int low, int high, Where s) {
  const array values = svd(moveaxis(moveaxis(x, high, -1, s), low, -1, s), false, s)[0];
  return expand_dims(moveaxis(values, -1, low, s), high, s);
}

array matrix_norm(const array& x, double ord, int rows, int columns, Where s) {
  const double order = std::abs(ord);
  if (order == 1) return extreme(sum(abs(x, s), rows, true, s), ord, columns, s);
  if (std::isinf(order)) return extreme(sum(abs(x, s), columns, true, s), ord, rows, s);
  if (order != 2) fail(kNorm, "A matrix has norms of order ±1, ±2 and ±inf, but not {}.", ord);
  const auto [low, high] = std::minmax(rows, columns);
  return extreme(singular_values(x, low, high, s), ord, low, s);
}

// The three components along `axis`, each with the rank of `a`.
std::vector<array> components(const array& a, int axis, Where s) {
  const int64_t extent = a.shape()[checked_axis("linalg.cross", axis, a.ndim())];
  if (extent != 2 && extent != 3) {
    fail("linalg.cross", "Axis {} of shape {} must have size 2 or 3.", axis, to_string(a.shape()));
  }
  return split(a, extent, axis, s);
}

}  // namespace

array norm(const array& a, const OptionalAxes& given, bool keepdims, Where s) {
  const std::vector<int> axes = checked_axes(a, given);
  if (given && axes.size() > 2) fail(kNorm, "A norm has 1 or 2 axes, not {}.", axes.size());
  return finish(euclidean(widen(a, s), axes, s), a, axes, keepdims, s);
}

array norm(const array& a, double ord, const OptionalAxes& given, bool keepdims, Where s) {
  const std::vector<int> axes = checked_axes(a, given);
  if (axes.empty() || axes.size() > 2) fail(kNorm, "A norm has 1 or 2 axes, not {}.", axes.size());
  const array x = widen(a, s);
  const array norms =
      axes.size() == 1 ? vector_norm(x, ord, axes[0], s) : matrix_norm(x, ord, axes[0], axes[1], s);
  return finish(norms, a, axes, keepdims, s);
}

array norm(const array& a, const std::string& ord, const OptionalAxes& given, bool keepdims,
           Where s) {
  const std::vector<int> axes = checked_axes(a, given);
  if (axes.size() != 2) fail(kNorm, "The norm '{}' needs 2 axes, not {}.", ord, axes.size());
  if (ord == "fro" || ord == "f") return norm(a, axes, keepdims, s);
  if (ord != "nuc") fail(kNorm, "ord is '{}', not 'fro', 'nuc' or a number.", ord);
  const auto [low, high] = std::minmax(axes[0], axes[1]);
  const array values = singular_values(widen(a, s), low, high, s);
  return finish(sum(values, low, true, s), a, axes, keepdims, s);
}

array norm(const array& a, double ord, int axis, bool keepdims, Where s) {
  return norm(a, ord, std::vector{axis}, keepdims, s);
}

array norm(const array& a, int axis, bool keepdims, Where s) {
  return norm(a, std::vector{axis}, keepdims, s);
}

array cross(const array& a, const array& b, int axis, Where s) {
  // The composition passes over interleaved points three times, and the routine once.
  if (a.shape() == b.shape() && a.dtype() == b.dtype() &&
      (a.dtype() == float32 || a.dtype() == float64) &&
      checked_axis("linalg.cross", axis, a.ndim()) == a.ndim() - 1 && a.shape(-1) == 3) {
    return make_array("linalg.cross", routine("linalg.cross", Factor{Factor::Kind::cross}, 0b11),
                      a.shape(), a.dtype(), to_stream(s), a, b);
  }
  const std::vector<array> x = components(a, axis, s);
  const std::vector<array> y = components(b, axis, s);
  if (axis >= 0 && a.ndim() != b.ndim()) {
    fail("linalg.cross", "Shapes {} and {} differ in rank, so the axis must be negative, not {}.",
         to_string(a.shape()), to_string(b.shape()), axis);
  }
  const Shape shape = broadcast_shapes("linalg.cross", x[0].shape(), y[0].shape());
  const auto term = [&](size_t i, size_t j) {
    if (i < x.size() && j < y.size()) return multiply(x[i], y[j], s);
    return zeros(shape, promote_types(a.dtype(), b.dtype()), s);
  };
  const auto minor = [&](size_t i, size_t j) { return subtract(term(i, j), term(j, i), s); };
  return concatenate({minor(1, 2), minor(2, 0), minor(0, 1)}, axis, s);
}

}  // namespace wootz::linalg
