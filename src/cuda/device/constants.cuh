#pragma once

#include "cuda/device/divisor.cuh"
#include "scalar/apply.h"

// How a generated program uses its constants.
namespace wootz::cuda {

template <class T>
T from_bits(uint64_t bits) {
  return scalar::bit_cast<T>(static_cast<scalar::Bits<T>>(bits));
}

/// A divisor whose magnitude the host has prepared. A GPU has no instruction that divides int64,
/// and its routine is slower than memory.
struct PreparedDivisor {
  using Value = scalar::Vec<int64_t>;

  operator Value() const { return value; }

  friend Value quotient(Value a, PreparedDivisor b) {
    return static_cast<int64_t>(b.magnitude.quotient<unsigned long long>(a.raw));
  }

  int64_t value;
  Divisor magnitude;
};

/// FloorDivide or Remainder, where `words` hold the Divisor of b's magnitude.
template <class Formula>
int64_t divide_prepared(int64_t a, int64_t b, const uint64_t* words) {
  const Divisor magnitude(int64_t(words[0]), words[1], int64_t(words[2]));
  return Formula::apply(PreparedDivisor::Value(a), PreparedDivisor{b, magnitude}).raw;
}

}  // namespace wootz::cuda
