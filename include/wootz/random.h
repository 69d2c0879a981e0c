#pragma once

#include <array>
#include <optional>
#include <utility>

#include "wootz/array.h"

// Random numbers. A key is two uint32, and a draw is a pure function of its key and arguments.
// Without a key, a draw takes the next one of its thread's default sequence.
namespace wootz::random {

using Key = const std::optional<array>&;

/// A source of keys. Each step splits the state in two: the next state, and a key.
class KeySequence {
 public:
  explicit KeySequence(uint64_t seed) { this->seed(seed); }

  /// The calling thread's sequence. It starts from the system's entropy.
  static KeySequence& default_();

  void seed(uint64_t seed);
  array next(Where s = {});

  /// `next` without an array, or nothing if the state is an array that `set_state` gave.
  std::optional<std::array<uint32_t, 2>> next_words();

  array state() const;
  /// `key` is not evaluated: until the next `seed`, each step is recorded as ops on it.
  void set_state(const array& key);

 private:
  std::array<uint32_t, 2> words_;
  std::optional<array> given_;
};

array key(uint64_t seed);
/// Seeds the calling thread's default sequence.
void seed(uint64_t seed);
std::pair<array, array> split(const array& key, Where s = {});
/// `num` keys, as the rows of one array.
array split(const array& key, int64_t num, Where s = {});

/// Unsigned integers of `width` bytes: 1, 2, 4 or 8.
array bits(const Shape& shape, int width, Key key = {}, Where s = {});
array bits(const Shape& shape, Key key = {}, Where s = {});

/// `low + (high - low) * u` for u in [0, 1). The bounds broadcast to `shape`.
array uniform(const array& low, const array& high, const Shape& shape, Dtype dtype = float32,
              Key key = {}, Where s = {});
template <Element T, Element U>
array uniform(T low, U high, const Shape& shape, Dtype dtype = float32, Key key = {},
              Where s = {}) {
  return uniform(array(low, dtype), array(high, dtype), shape, dtype, key, s);
}
array uniform(const Shape& shape, Dtype dtype = float32, Key key = {}, Where s = {});
array uniform(const Shape& shape, Key key, Where s = {});

/// `loc + scale * z`. Each part of a complex z has variance 1/2.
array normal(const Shape& shape, Dtype dtype, const std::optional<array>& loc,
             const std::optional<array>& scale, Key key, Where s = {});
array normal(const Shape& shape, Dtype dtype, double loc, double scale, Key key = {}, Where s = {});
array normal(const Shape& shape, double loc, double scale, Key key = {}, Where s = {});
array normal(const Shape& shape, Dtype dtype = float32, Key key = {}, Where s = {});
array normal(const Shape& shape, Key key, Where s = {});

/// Vectors with a mean of [..., n] and a positive semi-definite covariance of [..., n, n]. Their
/// leading axes and `shape` broadcast together. The dtype must be float32.
array multivariate_normal(const array& mean, const array& cov, const Shape& shape = {},
                          Dtype dtype = float32, Key key = {}, Where s = {});

/// Integers in [low, high), from the floor of a float32 `uniform`.
array randint(const array& low, const array& high, const Shape& shape, Dtype dtype = int32,
              Key key = {}, Where s = {});
template <Element T, Element U>
array randint(T low, U high, const Shape& shape, Dtype dtype = int32, Key key = {}, Where s = {}) {
  return randint(array(low), array(high), shape, dtype, key, s);
}

/// True with probability `p`. Without a shape, the result has that of `p`.
array bernoulli(const array& p, const Shape& shape, Key key = {}, Where s = {});
array bernoulli(const array& p, Key key = {}, Where s = {});
array bernoulli(double p, const Shape& shape, Key key = {}, Where s = {});
array bernoulli(double p = 0.5, Key key = {}, Where s = {});

/// Standard normal values between two bounds. Without a shape, the result has theirs.
array truncated_normal(const array& lower, const array& upper, const Shape& shape,
                       Dtype dtype = float32, Key key = {}, Where s = {});
array truncated_normal(const array& lower, const array& upper, Dtype dtype = float32, Key key = {},
                       Where s = {});

array gumbel(const Shape& shape, Dtype dtype = float32, Key key = {}, Where s = {});
array laplace(const Shape& shape, Dtype dtype = float32, double loc = 0, double scale = 1,
              Key key = {}, Where s = {});

/// Positions along `axis`, with probabilities `softmax(logits, axis)`. The other axes broadcast to
/// `shape`, or are followed by one of `num_samples`, or are the result's.
array categorical(const array& logits, int axis, const Shape& shape, Key key = {}, Where s = {});
array categorical(const array& logits, int axis, int64_t num_samples, Key key = {}, Where s = {});
array categorical(const array& logits, int axis = -1, Key key = {}, Where s = {});

/// The numbers below `count`, or the slices of `x` along `axis`, in a random order.
array permutation(int64_t count, Key key = {}, Where s = {});
array permutation(const array& x, int axis = 0, Key key = {}, Where s = {});

}  // namespace wootz::random
