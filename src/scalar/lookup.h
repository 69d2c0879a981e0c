#pragma once

#include "scalar/order.h"

// Finding a value's place in a table that is in the order of `sort`, for both back ends.
namespace wootz::lookup {

enum class Answer : uint8_t {
  left,    ///< How many entries come before the value, as uint32 or uint64.
  right,   ///< The same, with those that tie.
  member,  ///< Whether an entry equals the value, as bool. NaN equals nothing.
  /// For each entry but the last, how many real values lie from it up to the next, as int32 or
  /// int64. A value that equals the last entry counts too.
  histogram,
};

/// What an element compares as. Only a real NaN is out of order.
template <class T>
auto rank(T x) {
  if constexpr (scalar::kIs<T, complex64_t>) {
    return order::complex_key(scalar::bit_cast<uint64_t>(x));
  } else {
    return x;
  }
}

/// Whether an entry comes before the value's place. If either is a real NaN, it does not.
template <Answer answer, class T>
bool precedes(T entry, T value) {
  const bool ties = answer == Answer::right || answer == Answer::histogram;
  return ties ? rank(entry) <= rank(value) : rank(entry) < rank(value);
}

/// Cuts a range of values into equal buckets. The end ones also take all that lies beyond, and the
/// last takes NaN. A range that cannot be cut is one bucket.
template <class T>
class Buckets {
 public:
  Buckets() = default;

  /// `count` is at most 2^24.
  Buckets(T least, T most, int32_t count) : origin_(static_cast<Real>(rank(least))) {
    scale_ = static_cast<Real>(count - 1) / (static_cast<Real>(rank(most)) - origin_);
    if (scale_ > 0 && scale_ < scalar::infinity()) last_ = static_cast<Real>(count - 1);
  }

  bool is_cut() const { return last_ > 0; }

  /// Never falls as the value rises, however it rounds.
  int32_t of(T value) const {
    const Real place = (static_cast<Real>(rank(value)) - origin_) * scale_;
    const Real bounded = place < last_ ? place : last_;
    return static_cast<int32_t>(bounded > 0 ? bounded : 0);
  }

 private:
  using Real = scalar::If<sizeof(T) == 4, float, double>;

  Real origin_ = 0;
  Real scale_ = 0;
  Real last_ = 0;
};

}  // namespace wootz::lookup
