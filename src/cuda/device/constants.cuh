#pragma once

#include "cuda/device/divisor.cuh"
#include "scalar/apply.h"

// How a generated program uses its constants, and other values that its points share.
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

/// Exactly a / b, for floats of up to 32 bits and a b that many quotients share. The usual routine
/// branches, and is several times slower where a is tiny or zero, as most of a softmax may be. GPUs
/// that are fast at double multiply by the reciprocal instead, and correct that by its residual,
/// which settles ties among subnormals.
template <class T>
__forceinline__ T divide_by_steady(T a, T b) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  const double dividend = scalar::cast<float>(a);
  const double divisor = scalar::cast<float>(b);
  const double reciprocal = 1 / divisor;
  double quotient = dividend * reciprocal;
  const double residual = ::fma(-divisor, quotient, dividend);
  if (::fabs(residual) > 0) quotient = ::fma(residual, reciprocal, quotient);
  return scalar::cast<T>(static_cast<float>(quotient));
#else
  return scalar::apply<scalar::Divide>(a, b);
#endif
}

}  // namespace wootz::cuda
