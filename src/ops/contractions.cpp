// Products of tensors, composed of matrix products, element-wise ops and sums.

#include "ops/contractions.h"

#include "ops/matmul.h"
#include "wootz/products.h"

namespace wootz {
namespace {

// Whether the CPU's kernel for dot products suits `a`. It is the faster way for dense rows of
// moderate length, which a view may well lack. Longer sums are more accurate in a tree.
bool has_plain_rows(const array& a) {
  return is_floating(a.dtype()) && a.node()->as<Restride>() == nullptr && a.shape().back() <= 8192;
}

// The sums of `a * b` along the last axis, in one pass.
array sum_products(const char* op, const array& a, const array& b, Stream stream) {
  if (stream.device.type == Device::cpu && a.dtype() == b.dtype() && has_plain_rows(a) &&
      has_plain_rows(b)) {
    const array dots =
        multiply_matrices(op, expand_dims(a, -2, stream), expand_dims(b, -1, stream), stream);
    return reshape(dots, {dots.shape().begin(), dots.shape().end() - 2}, stream);
  }
  const Dtype dtype = promote_types(a.dtype(), b.dtype());
  if (dtype != float16 && dtype != bfloat16) return sum(multiply(a, b, stream), -1, false, stream);
  const auto wide = [&](const array& x) {
    return astype(astype(x, dtype, stream), float32, stream);
  };
  return astype(sum(multiply(wide(a), wide(b), stream), -1, false, stream), dtype, stream);
}

// `a` as [shared..., rest, summed], or with the last two swapped. Adds the rest to `result`.
array as_matrices(const char* op, const array& a, const std::vector<int>& shared,
                  const std::vector<int>& summed, bool summed_last, Shape& result, Stream stream) {
  std::vector<int> order = shared;
  order.insert(order.end(), summed.begin(), summed.end());
  const auto named = axis_flags(op, order, a.ndim());
  Shape shape;
  for (const int axis : shared) shape.push_back(a.shape(axis));
  int64_t depth = 1;
  for (const int axis : summed) depth *= a.shape(axis);
  int64_t rest = 1;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    if (named[axis]) continue;
    order.insert(summed_last ? order.end() - std::ssize(summed) : order.end(), axis);
    rest *= result.emplace_back(a.shape()[axis]);
  }
  shape.push_back(summed_last ? rest : depth);
  shape.push_back(summed_last ? depth : rest);
  return reshape(transpose(a, order, stream), shape, stream);
}

array contract_pairs(const char* op, const array& a, const array& b, const AxisPairs& summed,
                     Where s) {
  for (size_t i = 0; i < summed.a.size(); ++i) {
    const int64_t left = a.shape()[checked_axis(op, summed.a[i], a.ndim())];
    const int64_t right = b.shape()[checked_axis(op, summed.b[i], b.ndim())];
    if (left != right) {
      fail(op, "Axis {} of shape {} and axis {} of shape {} must have one size.", summed.a[i],
           to_string(a.shape()), summed.b[i], to_string(b.shape()));
    }
  }
  product_dtype(op, a.dtype(), b.dtype());
  return contract(op, a, b, {}, summed, to_stream(s));
}

}  // namespace

array contract(const char* op, const array& a, const array& b, const AxisPairs& shared,
               const AxisPairs& summed, Stream stream) {
  Shape shape;
  for (const int axis : shared.a) shape.push_back(a.shape(axis));
  const array left = as_matrices(op, a, shared.a, summed.a, true, shape, stream);
  const array right = as_matrices(op, b, shared.b, summed.b, false, shape, stream);
  if (summed.a.empty()) return reshape(multiply(left, right, stream), shape, stream);
  if (!shared.a.empty() && left.shape(-2) == 1 && right.shape(-1) == 1) {
    product_dtype(op, a.dtype(), b.dtype());
    const bool aligned = shared.a == shared.b && summed.a == summed.b &&
                         summed.a == std::vector{a.ndim() - 1} && a.shape() == b.shape();
    if (aligned && std::ranges::is_sorted(shared.a))
      return reshape(sum_products(op, a, b, stream), shape, stream);
    return reshape(sum_products(op, left, swapaxes(right, -1, -2, stream), stream), shape, stream);
  }
  return reshape(multiply_matrices(op, left, right, stream), shape, stream);
}

array tensordot(const array& a, const array& b, int axes, Where s) {
  if (axes < 0 || axes > std::min(a.ndim(), b.ndim())) {
    fail("tensordot", "Cannot sum over {} axes of shapes {} and {}.", axes, to_string(a.shape()),
         to_string(b.shape()));
  }
  AxisPairs summed{all_axes(axes), all_axes(axes)};
  for (int& axis : summed.a) axis += a.ndim() - axes;
  return contract_pairs("tensordot", a, b, summed, s);
}

array tensordot(const array& a, const array& b, const std::vector<int>& axes_a,
                const std::vector<int>& axes_b, Where s) {
  if (axes_a.size() != axes_b.size()) {
    fail("tensordot", "The lists of axes have {} and {} items, but must be pairs.", axes_a.size(),
         axes_b.size());
  }
  return contract_pairs("tensordot", a, b, {axes_a, axes_b}, s);
}

array inner(const array& a, const array& b, Where s) {
  if (a.ndim() == 0 || b.ndim() == 0) return multiply(a, b, s);
  if (b.ndim() == 1) return multiply_matrices("inner", a, b, to_stream(s));
  return contract_pairs("inner", a, b, {{-1}, {-1}}, s);
}

array outer(const array& a, const array& b, Where s) {
  const auto size = [](const array& x) { return static_cast<int64_t>(x.size()); };
  return multiply(reshape(a, {size(a), 1}, s), reshape(b, {size(b)}, s), s);
}

array kron(const array& a, const array& b, Where s) {
  Shape left;
  Shape right;
  Shape shape;
  for (int back = std::max(a.ndim(), b.ndim()); back > 0; --back) {
    const int64_t x = back <= a.ndim() ? a.shape(-back) : 1;
    const int64_t y = back <= b.ndim() ? b.shape(-back) : 1;
    for (const int64_t extent : {x, int64_t{1}}) left.push_back(extent);
    for (const int64_t extent : {int64_t{1}, y}) right.push_back(extent);
    shape.push_back(checked_size("kron", {x, y}, uint8));
  }
  return reshape(multiply(reshape(a, left, s), reshape(b, right, s), s), shape, s);
}

array vecdot(const array& a, const array& b, int axis, Where s) {
  const Stream stream = to_stream(s);
  const auto rows = [&](const array& x) {
    return moveaxis(x, checked_axis("vecdot", axis, x.ndim()), -1, stream);
  };
  const array left = rows(a);
  const array right = rows(b);
  if (left.shape().back() != right.shape().back()) {
    fail("vecdot", "Shapes {} and {} must have one size along axis {}.", to_string(a.shape()),
         to_string(b.shape()), axis);
  }
  broadcast_shapes("vecdot", left.shape(), right.shape());
  return sum_products("vecdot", a.dtype() == complex64 ? conjugate(left, stream) : left, right,
                      stream);
}

}  // namespace wootz
