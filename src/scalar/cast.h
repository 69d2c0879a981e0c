#pragma once

#include "scalar/types.h"

// Conversions between storage types. They have no branches, so that loops over them vectorise.
namespace wootz::scalar {

template <class T>
bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression): NVRTC has no <cmath>
}

inline float widen(bfloat16_t x) { return bit_cast<float>(uint32_t{x.bits} << 16); }

inline float widen(float16_t x) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#else
  const uint32_t magnitude = x.bits & 0x7fffU;
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224U << 23 : 112U << 23);
  const auto subnormal = bit_cast<uint32_t>(static_cast<float>(x.bits & 0x3ff) * 0x1p-24F);
  return bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (x.bits & 0x8000U) << 16);
#endif
}

inline uint16_t bfloat16_bits(float x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#else
  const auto bits = bit_cast<uint32_t>(x);
  return (is_nan(x) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

inline uint16_t float16_bits(float x) {
#ifdef __CUDA_ARCH__
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#else
  const uint32_t magnitude = bit_cast<uint32_t>(x) & 0x7fffffff;
  // Adding a half leaves a subnormal's bits, rounded, at the bottom of the sum.
  const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5F) - (126U << 23);
  const uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const uint32_t finite = magnitude < 113U << 23 ? subnormal : normal;
  const uint32_t huge = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  return (magnitude < 143U << 23 ? finite : huge) | (bit_cast<uint32_t>(x) >> 16 & 0x8000);
#endif
}

/// The float toward zero from x, with its last bit set if it is inexact. Rounding that to 16 bits
/// gives what rounding x would.
template <class T>
float round_to_odd(T x) {
  if constexpr (sizeof(T) <= 2 || kIs<T, float>) {
    return static_cast<float>(x);
  } else {
    if constexpr (kIs<T, int64_t, uint64_t>) {
      const bool exact = static_cast<uint64_t>(x) + (kIsSigned<T> ? 1ULL << 52 : 0) < 1ULL << 53;
      x = exact || (x & 0x7ff) == 0 ? x : (x & ~T{0x7ff}) | 0x800;
    }
    const auto wide = static_cast<double>(x);
    const auto nearest = static_cast<float>(wide);
    const bool beyond = wide < 0 ? nearest < wide : nearest > wide;
    return bit_cast<float>((bit_cast<uint32_t>(nearest) - beyond) | (nearest != wide));
  }
}

/// Floats round to nearest even, or truncate and saturate to an integer with NaN giving 0.
/// Integers wrap around. A complex number gives its real part, or as a bool whether it is nonzero.
template <class To, class From>
To cast(From x) {
  if constexpr (kIs<To, From>) {
    return x;
  } else if constexpr (kIsHalf<From>) {
    return cast<To>(widen(x));
  } else if constexpr (kIs<From, complex64_t> && kIs<To, bool>) {
    return (x.real() != 0) | (x.imag() != 0);
  } else if constexpr (kIs<From, complex64_t>) {
    return cast<To>(x.real());
  } else if constexpr (kIs<To, complex64_t>) {
    return {cast<float>(x), 0};
  } else if constexpr (kIs<To, float16_t>) {
    return bit_cast<To>(float16_bits(round_to_odd(x)));
  } else if constexpr (kIs<To, bfloat16_t>) {
    return bit_cast<To>(bfloat16_bits(round_to_odd(x)));
  } else if constexpr (kIsFloat<From> && kIsInteger<To>) {
    const bool low = x <= static_cast<From>(kSmallest<To>);
    const bool high = x >= static_cast<From>(kLargest<To>);
    const auto inside = static_cast<To>((low | high | is_nan(x)) ? From{0} : x);
    return high ? kLargest<To> : low ? kSmallest<To> : inside;
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace wootz::scalar
