#pragma once

// For host C++ and NVRTC alike.
namespace wootz::cuda {

/// An extent, prepared so that dividing by it is a multiplication and a shift: Granlund and
/// Montgomery, "Division by Invariant Integers using Multiplication". Dividends and extents are at
/// most 2^31, or if it is wide 2^63.
struct Divisor {
  Divisor() = default;
  Divisor(long long extent, unsigned long long multiplier, long long shift)
      : extent(extent), multiplier(multiplier), shift(shift) {}

#ifndef __CUDACC_RTC__
  /// For dividends of 64 bits if `wide`, else of 32.
  Divisor(unsigned long long extent, bool wide)
      : extent(static_cast<long long>(extent)),
        shift(extent == 1 ? 0 : 64 - __builtin_clzll(extent - 1)) {
    const unsigned __int128 excess = (1ULL << shift) - extent;
    multiplier = static_cast<unsigned long long>((excess << (wide ? 64 : 32)) / extent) + 1;
  }

  static unsigned high_half(unsigned a, unsigned b) { return 1ULL * a * b >> 32; }
  static unsigned long long high_half(unsigned long long a, unsigned long long b) {
    return static_cast<unsigned __int128>(a) * b >> 64;
  }
#else
  static unsigned high_half(unsigned a, unsigned b) { return __umulhi(a, b); }
  static unsigned long long high_half(unsigned long long a, unsigned long long b) {
    return __umul64hi(a, b);
  }
#endif

  int divide(int n) const { return static_cast<int>(quotient<unsigned>(n)); }
  long long divide(long long n) const {
    return static_cast<long long>(quotient<unsigned long long>(n));
  }

  template <class Unsigned>
  Unsigned quotient(Unsigned n) const {
    return (high_half(n, static_cast<Unsigned>(multiplier)) + n) >> static_cast<int>(shift);
  }

  long long extent;
  unsigned long long multiplier;
  long long shift;
};

}  // namespace wootz::cuda
