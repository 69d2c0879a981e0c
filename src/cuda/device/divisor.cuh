#pragma once

// For host C++ and NVRTC alike.
namespace wootz::cuda {

/// An extent, prepared so that dividing by it is a multiplication and a shift: Granlund and
/// Montgomery, "Division by Invariant Integers using Multiplication". Dividends are nonnegative.
struct Divisor {
#ifdef __CUDACC_RTC__
  int divide(int n) const {
    return (__umulhi(n, static_cast<unsigned>(multiplier)) + n) >> int(shift);
  }
  long long divide(long long n) const { return (__umul64hi(n, multiplier) + n) >> int(shift); }
#else
  /// For dividends of 64 bits if `wide`, else of 32.
  Divisor(long long extent, bool wide)
      : extent(extent), shift(extent == 1 ? 0 : 64 - __builtin_clzll(extent - 1)) {
    const unsigned __int128 excess = (1ULL << shift) - extent;
    multiplier = static_cast<unsigned long long>((excess << (wide ? 64 : 32)) / extent) + 1;
  }
#endif

  long long extent;
  unsigned long long multiplier;
  long long shift;
};

}  // namespace wootz::cuda
