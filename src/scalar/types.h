#pragma once

// The storage types, and what the formulas need to know about them. NVRTC has no standard library.
#ifndef __CUDACC_RTC__
#include <cstring>

#include "wootz/dtype.h"
#endif

namespace wootz {

#ifdef __CUDACC_RTC__
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;

struct float16_t {
  uint16_t bits;
};
struct bfloat16_t {
  uint16_t bits;
};
struct alignas(8) complex64_t {
  float real() const { return re; }
  float imag() const { return im; }
  float re;
  float im;
};
#endif

namespace scalar {

template <class T, class... Others>
inline constexpr bool kIs = (kIs<T, Others> || ...);
template <class T, class U>
inline constexpr bool kIs<T, U> = false;
template <class T>
inline constexpr bool kIs<T, T> = true;

template <class T>
inline constexpr bool kIsHalf = kIs<T, float16_t, bfloat16_t>;
template <class T>
inline constexpr bool kIsFloat = kIs<T, float, double>;
template <class T>
inline constexpr bool kIsSigned = kIs<T, int8_t, int16_t, int32_t, int64_t>;
template <class T>
inline constexpr bool kIsInteger = kIsSigned<T> || kIs<T, uint8_t, uint16_t, uint32_t, uint64_t>;

template <bool condition, class Then, class Else>
struct Choice {
  using Type = Then;
};
template <class Then, class Else>
struct Choice<false, Then, Else> {
  using Type = Else;
};
template <bool condition, class Then, class Else>
using If = typename Choice<condition, Then, Else>::Type;

/// The unsigned integer of T's size.
template <class T>
using Bits = If<sizeof(T) <= 2, If<sizeof(T) == 1, uint8_t, uint16_t>,
                If<sizeof(T) == 4, uint32_t, uint64_t>>;

/// What T computes in. Narrow integers give the same low bits in 32, and complex64 in double needs
/// no guards against overflow or cancellation.
template <class T>
using Wide = If<kIsHalf<T>, float, If<kIs<T, complex64_t>, double, If<sizeof(T) < 4, int32_t, T>>>;

template <class T>
inline constexpr T kLargest = static_cast<T>(static_cast<Bits<T>>(~0ULL) >> (kIsSigned<T> ? 1 : 0));
template <class T>
inline constexpr T kSmallest = static_cast<T>(~kLargest<T>);

template <class To, class From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

inline float infinity() { return bit_cast<float>(0x7f800000U); }

}  // namespace scalar
}  // namespace wootz
