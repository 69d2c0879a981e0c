// `wootz.core.random`.

#include <wootz/random.h>

#include "bindings.h"
#include "operands.h"

namespace wootz::python {
namespace {

using random::Key;
using random::KeySequence;
using MaybeDtype = std::optional<Dtype>;
using MaybeShape = const std::optional<Shape>&;

// Stands for the default sequence of whichever thread uses it, as a sequence of one key.
struct RandomState {};

KeySequence& sequence_at(int64_t position) {
  if (position != 0 && position != -1) {
    raise(PyExc_IndexError, "[random.state] It holds one key, so index {} is out of range.",
          position);
  }
  return KeySequence::default_();
}

void bind_keys(nb::module_& m) {
  nb::class_<RandomState>(m, "RandomState", "The calling thread's state, as a list of one key.")
      .def("__len__", [](RandomState /*state*/) { return 1; })
      .def("__iter__",
           [](RandomState /*state*/) { return nb::iter(nb::make_tuple(sequence_at(0).state())); })
      .def(
          "__getitem__", [](RandomState /*state*/, int64_t i) { return sequence_at(i).state(); },
          "index"_a)
      .def(
          "__setitem__",
          [](RandomState /*state*/, int64_t i, const array& key) { sequence_at(i).set_state(key); },
          "index"_a, "key"_a);
  m.attr("state") = RandomState();
  m.def("seed", random::seed, "seed"_a, "Seeds the draws that this thread makes without a key.");
  m.def("key", random::key, "seed"_a, "The key of a seed: its high and low 32 bits.");
  m.def("split", nb::overload_cast<const array&, int64_t, Where>(random::split), "key"_a,
        "num"_a = 2, stream_argument(), "`num` independent keys, as the rows of an array.");
}

array uniform(Operand low, Operand high, const Shape& shape, MaybeDtype given, Key key, Where s) {
  const Dtype dtype = given.value_or(float32);
  return random::uniform(to_operand("uniform", low, dtype), to_operand("uniform", high, dtype),
                         shape, dtype, key, s);
}

array normal(const Shape& shape, MaybeDtype given, std::optional<Operand> loc,
             std::optional<Operand> scale, Key key, Where s) {
  const Dtype dtype = given.value_or(float32);
  const auto parameter = [dtype](std::optional<Operand> value) {
    return value ? std::optional(to_operand("normal", *value, dtype)) : std::nullopt;
  };
  return random::normal(shape, dtype, parameter(loc), parameter(scale), key, s);
}

array multivariate_normal(const array& mean, const array& cov, const Shape& shape, MaybeDtype dtype,
                          Key key, Where s) {
  return random::multivariate_normal(mean, cov, shape, dtype.value_or(float32), key, s);
}

array randint(Operand low, Operand high, const Shape& shape, MaybeDtype dtype, Key key, Where s) {
  return random::randint(to_operand("randint", low), to_operand("randint", high), shape,
                         dtype.value_or(int32), key, s);
}

array bernoulli(Operand given, MaybeShape shape, Key key, Where s) {
  const array p = to_operand("bernoulli", given);
  return random::bernoulli(p, shape.value_or(p.shape()), key, s);
}

array truncated_normal(Operand lower, Operand upper, MaybeShape shape, MaybeDtype given, Key key,
                       Where s) {
  const Dtype dtype = given.value_or(float32);
  const array low = to_operand("truncated_normal", lower, dtype);
  const array high = to_operand("truncated_normal", upper, dtype);
  return shape ? random::truncated_normal(low, high, *shape, dtype, key, s)
               : random::truncated_normal(low, high, dtype, key, s);
}

array gumbel(const Shape& shape, MaybeDtype dtype, Key key, Where s) {
  return random::gumbel(shape, dtype.value_or(float32), key, s);
}

array laplace(const Shape& shape, MaybeDtype dtype, double loc, double scale, Key key, Where s) {
  return random::laplace(shape, dtype.value_or(float32), loc, scale, key, s);
}

array categorical(const array& logits, int axis, MaybeShape shape, std::optional<int64_t> samples,
                  Key key, Where s) {
  if (shape && samples) {
    raise(PyExc_ValueError, "[categorical] Give `shape` or `num_samples`, not both.");
  }
  if (shape) return random::categorical(logits, axis, *shape, key, s);
  if (samples) return random::categorical(logits, axis, *samples, key, s);
  return random::categorical(logits, axis, key, s);
}

array permutation(const std::variant<array, int64_t>& x, int axis, Key key, Where s) {
  if (const array* a = std::get_if<array>(&x)) return random::permutation(*a, axis, key, s);
  return random::permutation(std::get<int64_t>(x), key, s);
}

}  // namespace

void bind_random(nb::module_& core) {
  nb::module_ m = core.def_submodule(
      "random", "Random numbers. A draw without a `key` takes the next of its thread's `state`.");
  bind_keys(m);
  const auto def = [&m](const char* name, auto function, const char* doc, const auto&... names) {
    m.def(name, function, names..., "key"_a = nb::none(), stream_argument(), doc);
  };
  const auto shape = "shape"_a = nb::tuple();
  const auto no_shape = "shape"_a = nb::none();
  const auto dtype = "dtype"_a.none() = float32;
  def("uniform", uniform, "Values spread evenly over [low, high). The bounds broadcast to `shape`.",
      "low"_a = 0, "high"_a = 1, shape, dtype);
  def("normal", normal,
      "Normal values with mean `loc` (0) and standard deviation `scale` (1). The parts of a\n"
      "complex value share its variance equally.",
      shape, dtype, "loc"_a = nb::none(), "scale"_a = nb::none());
  def("multivariate_normal", multivariate_normal,
      "Float32 vectors with a `mean` of [..., n] and a positive semi-definite `cov` of\n"
      "[..., n, n]. Their leading axes and `shape` broadcast together.",
      "mean"_a, "cov"_a, shape, dtype);
  def("randint", randint,
      "Integers from `low` up to but excluding `high`. They come from a float32, so beyond 2**24\n"
      "some never occur.",
      "low"_a, "high"_a, shape, "dtype"_a.none() = int32);
  def("bernoulli", bernoulli, "Bools that are true with probability `p`, by default in its shape.",
      "p"_a = 0.5, no_shape);
  def("truncated_normal", truncated_normal,
      "Standard normal values between `lower` and `upper`, by default in their shape.", "lower"_a,
      "upper"_a, no_shape, dtype);
  def("gumbel", gumbel, "Values whose distribution function is `exp(-exp(-x))`.", shape, dtype);
  def("laplace", laplace, "Values with a density in proportion to `exp(-abs(x - loc) / scale)`.",
      shape, dtype, "loc"_a = 0.0, "scale"_a = 1.0);
  def("categorical", categorical,
      "Positions along `axis`, with probabilities `softmax(logits, axis)`. The other axes\n"
      "broadcast to `shape`, or are followed by one of `num_samples`.",
      "logits"_a, "axis"_a = -1, no_shape, "num_samples"_a = nb::none());
  def("permutation", permutation,
      "The slices of an array along `axis`, or the numbers below an integer, in a random order.",
      "x"_a, "axis"_a = 0);
}

}  // namespace wootz::python
