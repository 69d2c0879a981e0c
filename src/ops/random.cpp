// The distributions. Each is a map of a key's stream, with the steps and roundings that give MLX's
// values.

#include <cmath>
#include <numbers>

#include "ops/arguments.h"
#include "ops/random_bits.h"
#include "scalar/threefry.h"
#include "wootz/indexing.h"
#include "wootz/linalg.h"
#include "wootz/products.h"
#include "wootz/search.h"

namespace wootz::random {
namespace {

// The value of a real scalar that is known at the call. Arithmetic on such parameters is done at
// once, which saves a stage.
std::optional<double> known(const array& a) {
  if (a.node()->as<Constant>() == nullptr || a.ndim() > 0 || a.dtype() == complex64) return {};
  return a.item<double>();
}

array times(const array& a, const array& b, Stream s) {
  const auto x = known(a);
  const auto y = known(b);
  return x && y ? array(*x * *y, a.dtype()) : y == 1 ? a : multiply(a, b, s);
}

array plus(const array& a, const array& b, Stream s) { return known(b) == 0 ? a : add(a, b, s); }

void check_floating(const char* op, Dtype dtype) {
  if (!is_floating(dtype)) fail(op, "The dtype must be a real float, not {}.", to_string(dtype));
}

void check_fits(const char* op, const Shape& parameter, const Shape& shape) {
  if (parameter.empty() || broadcast_shapes(op, parameter, shape) == shape) return;
  fail(op, "Parameters of shape {} do not broadcast to shape {}.", to_string(parameter),
       to_string(shape));
}

// Uniform in [0, 1).
array fractions(const char* op, const Shape& shape, Dtype dtype, Key key, Stream s) {
  check_floating(op, dtype);
  if (dtype == float64) {
    const array top = right_shift(bits(shape, 8, key, s), array(11, uint64), s);
    return multiply(astype(top, float64, s), array(0x1p-53, float64), s);
  }
  array unit = draw(op, shape, float32, key, s);
  if (dtype == float32) return unit;
  return astype(minimum(unit, array(dtype == float16 ? 1 - 0x1p-11 : 1 - 0x1p-8), s), dtype, s);
}

array between(const char* op, const array& low, const array& high, const Shape& shape, Dtype dtype,
              Key key, Stream s) {
  check_fits(op, low.shape(), shape);
  check_fits(op, high.shape(), shape);
  const array unit = fractions(op, shape, dtype, key, s);
  const array start = astype(low, dtype, s);
  const array stop = astype(high, dtype, s);
  const auto x = known(start);
  const auto y = known(stop);
  return plus(times(unit, x && y ? array(*y - *x, dtype) : subtract(stop, start, s), s), start, s);
}

// Uniform in (-1, 1), in float32.
array signed_fractions(const char* op, const Shape& shape, Key key, Stream s) {
  return add(multiply(draw(op, shape, float32, key, s), array(2.0F), s), array(-scalar::kBelowOne),
             s);
}

array complex_normal(Shape shape, Key key, Stream s) {
  shape.push_back(2);
  return squeeze(view(erfinv(signed_fractions("normal", shape, key, s), s), complex64, s), -1, s);
}

// Inverts the cumulative weights, so that many samples cost little more than one.
array sample_one_distribution(const array& logits, const Shape& shape, Key key, Stream s) {
  const array flat = astype(flatten(logits, 0, -1, s), promote_types(logits.dtype(), float32), s);
  const array top = max(flat, false, s);
  // Where the largest is infinite, those that equal it share the weight.
  const array weights = where(equal(flat, top, s), array(1.0F), exp(subtract(flat, top, s), s), s);
  const array running = cumsum(weights, 0, false, true, s);
  const array targets =
      multiply(draw("categorical", shape, float32, key, s), index(running, {-1}, s), s);
  return searchsorted(index(running, {Slice{0, -1}}, s), targets, "right", s);
}

int class_axis(const array& logits, int axis) {
  if (axis < -logits.ndim() || axis >= logits.ndim()) {  // MLX's error type.
    fail<std::out_of_range>("categorical", "Axis {} is out of range for logits of shape {}.", axis,
                            to_string(logits.shape()));
  }
  return axis < 0 ? axis + logits.ndim() : axis;
}

Shape batch_shape(const array& logits, int axis) {
  Shape shape;
  for (int i = 0; i < logits.ndim(); ++i) {
    if (i != axis) shape.push_back(logits.shape()[i]);
  }
  return shape;
}

}  // namespace

array uniform(const array& low, const array& high, const Shape& shape, Dtype dtype, Key key,
              Where s) {
  return between("uniform", low, high, shape, dtype, key, to_stream(s));
}

array uniform(const Shape& shape, Dtype dtype, Key key, Where s) {
  return fractions("uniform", shape, dtype, key, to_stream(s));
}

array uniform(const Shape& shape, Key key, Where s) { return uniform(shape, float32, key, s); }

array normal(const Shape& shape, Dtype dtype, const std::optional<array>& loc,
             const std::optional<array>& scale, Key key, Where where) {
  if (!is_inexact(dtype)) {
    fail("normal", "The dtype must be a float or complex64, not {}.", to_string(dtype));
  }
  const Stream s = to_stream(where);
  const bool complex = dtype == complex64;
  array z = complex ? complex_normal(shape, key, s)
                    : astype(erfinv(signed_fractions("normal", shape, key, s), s), dtype, s);
  if (!complex) {
    const array root(std::numbers::sqrt2, dtype);
    z = times(z, scale ? times(root, astype(*scale, dtype, s), s) : root, s);
  } else if (scale) {
    z = multiply(z, astype(*scale, dtype, s), s);
  }
  return loc ? plus(z, astype(*loc, dtype, s), s) : z;
}

array normal(const Shape& shape, Dtype dtype, double loc, double scale, Key key, Where s) {
  return normal(shape, dtype, array(loc, dtype), array(scale, dtype), key, s);
}

array normal(const Shape& shape, double loc, double scale, Key key, Where s) {
  return normal(shape, float32, loc, scale, key, s);
}

array normal(const Shape& shape, Dtype dtype, Key key, Where s) {
  return normal(shape, dtype, std::nullopt, std::nullopt, key, s);
}

array normal(const Shape& shape, Key key, Where s) { return normal(shape, float32, key, s); }

array multivariate_normal(const array& mean, const array& cov, const Shape& shape, Dtype dtype,
                          Key key, Where s) {
  const char* op = "multivariate_normal";
  if (dtype != float32) fail(op, "The dtype must be float32, not {}.", to_string(dtype));
  if (mean.ndim() < 1 || cov.ndim() < 2 || cov.shape(-1) != mean.shape(-1) ||
      cov.shape(-2) != mean.shape(-1)) {
    fail(op, "The mean and covariance must be [..., n] and [..., n, n], not {} and {}.",
         to_string(mean.shape()), to_string(cov.shape()));
  }
  const Shape means(mean.shape().begin(), mean.shape().end() - 1);
  const Shape covariances(cov.shape().begin(), cov.shape().end() - 2);
  Shape result = broadcast_shapes(op, shape, broadcast_shapes(op, means, covariances));
  result.push_back(mean.shape(-1));
  // The symmetric root is unique, and exists for a singular covariance too.
  const std::vector<array> parts = linalg::svd(astype(cov, dtype, s), true, s);
  const array root =
      matmul(multiply(parts[0], expand_dims(sqrt(parts[1], s), -2, s), s), parts[2], s);
  const array rows = expand_dims(normal(result, dtype, key, s), -2, s);
  return add(squeeze(matmul(rows, root, s), -2, s), astype(mean, dtype, s), s);
}

array randint(const array& low, const array& high, const Shape& shape, Dtype dtype, Key key,
              Where where) {
  if (is_inexact(dtype)) {
    fail("randint", "The dtype must be an integer or bool, not {}.", to_string(dtype));
  }
  const Stream s = to_stream(where);
  const array whole = floor(between("randint", low, high, shape, float32, key, s), s);
  const auto exact = [](const array& bound) {
    return is_integer(bound.dtype()) && std::abs(known(bound).value_or(INFINITY)) <= 0x1p24;
  };
  if (exact(low) && exact(high) && known(low) < known(high)) {
    return astype(minimum(whole, array(high.item<float>() - 1), s), dtype, s);
  }
  const Dtype wide = dtype == uint64 ? uint64 : int64;
  const array last = subtract(astype(high, wide, s), array(1, wide), s);
  array values = maximum(minimum(astype(whole, wide, s), last, s), astype(low, wide, s), s);
  if (dtype != wide && dtype != bool_) {
    values = clip(values, array(-INFINITY, dtype), array(INFINITY, dtype), s);
  }
  return astype(values, dtype, s);
}

array bernoulli(const array& p, const Shape& shape, Key key, Where where) {
  if (!is_floating(p.dtype())) {
    fail("bernoulli", "`p` must be a real float, not {}.", to_string(p.dtype()));
  }
  check_fits("bernoulli", p.shape(), shape);
  const Stream s = to_stream(where);
  const Dtype dtype = promote_types(p.dtype(), float32);
  // The float32 after 2^32, which no word rounds up to.
  const array threshold = times(astype(p, dtype, s), array(0x1.000002p32, dtype), s);
  return less(astype(draw("bernoulli", shape, uint32, key, s), dtype, s), threshold, s);
}

array bernoulli(const array& p, Key key, Where s) { return bernoulli(p, p.shape(), key, s); }

array bernoulli(double p, const Shape& shape, Key key, Where s) {
  return bernoulli(array(p), shape, key, s);
}

array bernoulli(double p, Key key, Where s) { return bernoulli(array(p), key, s); }

array truncated_normal(const array& lower, const array& upper, const Shape& shape, Dtype dtype,
                       Key key, Where where) {
  const char* op = "truncated_normal";
  check_floating(op, dtype);
  const Stream s = to_stream(where);
  const array root(std::numbers::sqrt2, dtype);
  const array low = astype(lower, dtype, s);
  const array high = astype(upper, dtype, s);
  const auto level = [&](const array& bound) {
    const auto x = known(bound);
    if (!x) return erf(divide(bound, root, s), s);
    return array(std::erf(array(*x / root.item<double>(), dtype).item<double>()), dtype);
  };
  const array z = erfinv(between(op, level(low), level(high), shape, dtype, key, s), s);
  return maximum(minimum(multiply(z, root, s), high, s), low, s);
}

array truncated_normal(const array& lower, const array& upper, Dtype dtype, Key key, Where s) {
  const Shape shape = broadcast_shapes("truncated_normal", lower.shape(), upper.shape());
  return truncated_normal(lower, upper, shape, dtype, key, s);
}

array gumbel(const Shape& shape, Dtype dtype, Key key, Where s) {
  const array unit = fractions("gumbel", shape, dtype, key, to_stream(s));
  return negative(log(negative(log(unit, s), s), s), s);
}

array laplace(const Shape& shape, Dtype dtype, double loc, double scale, Key key, Where where) {
  check_floating("laplace", dtype);
  const Stream s = to_stream(where);
  const array u =
      astype(signed_fractions("laplace", shape, key, s), promote_types(dtype, float32), s);
  const array z = multiply(sign(u, s), log1p(negative(abs(u, s), s), s), s);
  return plus(times(astype(z, dtype, s), array(scale, dtype), s), array(loc, dtype), s);
}

array categorical(const array& logits, int axis, const Shape& shape, Key key, Where s) {
  const char* op = "categorical";
  axis = class_axis(logits, axis);
  const int64_t classes = logits.shape()[axis];
  if (classes == 0) fail(op, "Axis {} of the logits has no classes.", axis);
  if (logits.dtype() == complex64) fail(op, "The logits must be real, not complex64.");
  check_fits(op, batch_shape(logits, axis), shape);
  if (logits.size() == classes && !shape.empty()) {
    return sample_one_distribution(logits, shape, key, to_stream(s));
  }
  Shape noise = shape;
  axis += static_cast<int>(shape.size()) + 1 - logits.ndim();
  noise.insert(noise.begin() + axis, classes);
  return argmax(add(gumbel(noise, float32, key, s), logits, s), axis, false, s);
}

array categorical(const array& logits, int axis, int64_t num_samples, Key key, Where s) {
  axis = class_axis(logits, axis);
  Shape shape = batch_shape(logits, axis);
  shape.push_back(num_samples);
  return categorical(expand_dims(logits, -1, s), axis, shape, key, s);
}

array categorical(const array& logits, int axis, Key key, Where s) {
  return categorical(logits, axis, batch_shape(logits, class_axis(logits, axis)), key, s);
}

array permutation(int64_t count, Key key, Where s) {
  return argsort(draw("permutation", {count}, uint32, key, to_stream(s)), 0, s);
}

array permutation(const array& x, int axis, Key key, Where s) {
  axis = checked_axis("permutation", axis, x.ndim());
  return take(x, permutation(x.shape()[axis], key, s), axis, s);
}

}  // namespace wootz::random
