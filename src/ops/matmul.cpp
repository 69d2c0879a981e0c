#include "ops/matmul.h"

#include "core/routines/matmul.h"
#include "core/threads.h"
#include "wootz/products.h"

namespace wootz {
namespace {

// The operands of a product, as stacks of matrices of one dtype.
struct Factors {
  Factors(std::string_view op, const array& left, const array& right, Dtype dtype, Stream stream)
      : a(astype(left, dtype, stream)),
        b(astype(right, dtype, stream)),
        row(left.ndim() == 1),
        column(right.ndim() == 1) {
    if (a.ndim() == 0 || b.ndim() == 0) {
      fail(op, "Each operand needs at least one axis, but the shapes are {} and {}.",
           to_string(a.shape()), to_string(b.shape()));
    }
    if (row) a = reshape(a, {1, a.shape()[0]}, stream);
    if (column) b = reshape(b, {b.shape()[0], 1}, stream);
    if (k() != b.shape().end()[-2]) {
      fail(op, "Shapes {} and {} cannot be multiplied: the inner sizes are {} and {}.",
           to_string(left.shape()), to_string(right.shape()), k(), b.shape().end()[-2]);
    }
  }

  int64_t m() const { return a.shape().end()[-2]; }
  int64_t n() const { return b.shape().back(); }
  int64_t k() const { return a.shape().back(); }

  // The result's shape, and the same with the axes that vectors lack.
  Shape shape(Shape batch) const {
    if (!row) batch.push_back(m());
    if (!column) batch.push_back(n());
    return batch;
  }
  Shape matrix_shape(Shape batch) const {
    batch.push_back(m());
    batch.push_back(n());
    return batch;
  }

  array a;
  array b;
  bool row;
  bool column;
};

Shape leading_axes(const array& a) { return {a.shape().begin(), a.shape().end() - 2}; }

Shape batch_shape(std::string_view op, const Factors& factors) {
  return broadcast_shapes(op, leading_axes(factors.a), leading_axes(factors.b));
}

array broadcast_exactly(std::string_view op, const array& a, const Shape& shape, Stream stream) {
  if (a.shape().size() > shape.size()) {
    fail(op, "Shape {} cannot be broadcast to {}.", to_string(a.shape()), to_string(shape));
  }
  return broadcast_values(op, a, shape, stream);
}

array to_indices(std::string_view op, std::string_view name, const array& indices, Stream stream) {
  if (!is_integer(indices.dtype())) {
    fail(op, "{} must be integers, not {}.", name, to_string(indices.dtype()));
  }
  if (indices.dtype() != uint64) return astype(indices, int64, stream);
  // Those that int64 cannot hold stay out of range.
  return astype(minimum(indices, array(INT64_MAX, uint64), stream), int64, stream);
}

// Applies a mask with one element for each square block of the matrices in `a`.
array mask_blocks(const array& a, const Shape& batch, const array& mask, int64_t block,
                  Stream stream) {
  constexpr std::string_view kOp = "block_masked_mm";
  const int64_t rows = a.shape().end()[-2];
  const int64_t columns = a.shape().back();
  Shape shape = batch;
  shape.push_back(ceil_div(rows, block));
  shape.push_back(ceil_div(columns, block));
  array spread = broadcast_exactly(kOp, mask, shape, stream);
  if (mask.dtype() != bool_) spread = astype(spread, a.dtype(), stream);
  spread = repeat(repeat(spread, block, -1, stream), block, -2, stream);
  spread = index(spread, {Ellipsis(), Slice{.stop = rows}, Slice{.stop = columns}}, stream);
  if (mask.dtype() != bool_) return multiply(a, spread, stream);
  return where(spread, a, array(0, a.dtype()), stream);
}

}  // namespace

Dtype product_dtype(std::string_view op, Dtype a, Dtype b) {
  const Dtype dtype = promote_types(a, b);
  if (!is_inexact(dtype)) {
    fail(op, "A matrix product needs floating-point or complex elements, not {} and {}.",
         to_string(a), to_string(b));
  }
  return dtype;
}

array multiply_matrices(const char* op, const array& a, const array& b, Stream stream) {
  const Dtype dtype = product_dtype(op, a.dtype(), b.dtype());
  Factors factors(op, a, b, dtype, stream);
  const Shape shape = factors.shape(batch_shape(op, factors));
  if (factors.k() == 0) return zeros(shape, dtype, stream);
  return make_array(op, routine(op, Matmul()), shape, dtype, stream, std::move(factors.a),
                    std::move(factors.b));
}

array matmul(const array& a, const array& b, Where s) {
  return multiply_matrices("matmul", a, b, to_stream(s));
}

array addmm(const array& c, const array& a, const array& b, double alpha, double beta, Where s) {
  constexpr const char* kOp = "addmm";
  const Stream stream = to_stream(s);
  const Dtype dtype = product_dtype(kOp, promote_types(a.dtype(), b.dtype()), c.dtype());
  Factors factors(kOp, a, b, dtype, stream);
  const Shape batch = batch_shape(kOp, factors);
  const Shape shape = factors.shape(batch);
  const array addend = broadcast_exactly(kOp, astype(c, dtype, stream), shape, stream);
  if (factors.k() == 0) {
    return beta == 0 ? zeros(shape, dtype, stream) : multiply(addend, array(beta, dtype), stream);
  }
  return make_array(kOp, routine(kOp, Matmul{.alpha = alpha, .beta = beta}), shape, dtype, stream,
                    factors.a, factors.b, reshape(addend, factors.matrix_shape(batch), stream));
}

array gather_mm(const array& a, const array& b, const std::optional<array>& lhs_indices,
                const std::optional<array>& rhs_indices, bool /*sorted_indices*/, Where s) {
  constexpr const char* kOp = "gather_mm";
  const Stream stream = to_stream(s);
  if (!lhs_indices && !rhs_indices) return multiply_matrices(kOp, a, b, stream);
  const Dtype dtype = product_dtype(kOp, a.dtype(), b.dtype());
  const Factors factors(kOp, a, b, dtype, stream);
  const auto indices = [&](const char* name, const std::optional<array>& given, const array& of) {
    const Shape batch = leading_axes(of);
    const int64_t count = extent_product(batch, 0, batch.size());
    if (!given) return reshape(positions(count, stream), batch, stream);
    if (count == 0 && given->size() > 0) fail(kOp, "{} have no matrices to pick from.", name);
    if (given->dtype() == int32 || given->dtype() == uint32) return *given;
    return to_indices(kOp, name, *given, stream);
  };
  const array left = indices("lhs_indices", lhs_indices, factors.a);
  const array right = indices("rhs_indices", rhs_indices, factors.b);
  const Shape batch = broadcast_shapes(kOp, left.shape(), right.shape());
  if (factors.k() == 0) return zeros(factors.shape(batch), dtype, stream);
  return make_array(kOp, routine(kOp, Matmul{Matmul::Kind::gathered}), factors.shape(batch), dtype,
                    stream, factors.a, factors.b, broadcast_to(left, batch, stream),
                    broadcast_to(right, batch, stream));
}

array segmented_mm(const array& a, const array& b, const array& segments, Where s) {
  constexpr const char* kOp = "segmented_mm";
  if (a.ndim() != 2 || b.ndim() != 2) {
    fail(kOp, "The operands must be matrices, but the shapes are {} and {}.", to_string(a.shape()),
         to_string(b.shape()));
  }
  if (segments.ndim() == 0 || segments.shape().back() != 2) {
    fail(kOp, "segments must have shape (..., 2), not {}.", to_string(segments.shape()));
  }
  const Stream stream = to_stream(s);
  const Dtype dtype = product_dtype(kOp, a.dtype(), b.dtype());
  const Factors factors(kOp, a, b, dtype, stream);
  const array bounds = to_indices(kOp, "segments", segments, stream);
  const Shape shape = factors.shape({segments.shape().begin(), segments.shape().end() - 1});
  if (factors.k() == 0) return zeros(shape, dtype, stream);
  return make_array(kOp, routine(kOp, Matmul{Matmul::Kind::segmented}, 0b100), shape, dtype, stream,
                    factors.a, factors.b, bounds);
}

array block_masked_mm(const array& a, const array& b, int block_size,
                      const std::optional<array>& mask_out, const std::optional<array>& mask_lhs,
                      const std::optional<array>& mask_rhs, Where s) {
  constexpr const char* kOp = "block_masked_mm";
  const Stream stream = to_stream(s);
  if (!mask_out && !mask_lhs && !mask_rhs) return multiply_matrices(kOp, a, b, stream);
  if (block_size != 32 && block_size != 64) {
    fail(kOp, "block_size is {}, not 32 or 64.", block_size);
  }
  const Factors factors(kOp, a, b, product_dtype(kOp, a.dtype(), b.dtype()), stream);
  const Shape batch = batch_shape(kOp, factors);
  const auto masked = [&](const array& matrices, const std::optional<array>& mask) {
    return mask ? mask_blocks(matrices, batch, *mask, block_size, stream) : matrices;
  };
  const array product =
      multiply_matrices(kOp, masked(factors.a, mask_lhs), masked(factors.b, mask_rhs), stream);
  return reshape(masked(product, mask_out), factors.shape(batch), stream);
}

}  // namespace wootz
