#pragma once

#include "scalar/types.h"

#ifdef __CUDACC__
#define WOOTZ_ORDER_FUNCTION __host__ __device__ constexpr
#else
#define WOOTZ_ORDER_FUNCTION constexpr
#endif

// The order of the sort family, as a map from an element's bits to an unsigned key of the same
// width. `Bits` is the unsigned integer of the element's size. Elements tie when their keys do.
namespace wootz::order {

/// How bits stand for a value. With the width, it is all that the order needs of a dtype.
enum class Encoding : uint8_t { unsigned_integer, signed_integer, ieee, bfloat, complex };

#ifndef __CUDACC_RTC__
constexpr Encoding encoding_of(Dtype dtype) {
  if (dtype == complex64) return Encoding::complex;
  if (dtype == bfloat16) return Encoding::bfloat;
  if (is_floating(dtype)) return Encoding::ieee;
  return is_signed(dtype) ? Encoding::signed_integer : Encoding::unsigned_integer;
}
#endif

/// The sign bit, which is also the key of a signed zero.
template <class Bits>
inline constexpr Bits kSign = static_cast<Bits>(Bits{1} << (8 * sizeof(Bits) - 1));

/// The key of every NaN.
template <class Bits>
inline constexpr Bits kLast = static_cast<Bits>(~Bits{0});

WOOTZ_ORDER_FUNCTION bool is_integral(Encoding encoding) { return encoding < Encoding::ieee; }

/// The bits of +inf. Larger magnitudes are NaN.
template <class Bits>
WOOTZ_ORDER_FUNCTION Bits infinity(Encoding encoding) {
  if (sizeof(Bits) == 8) return static_cast<Bits>(0x7FF0000000000000);
  if (sizeof(Bits) == 4) return static_cast<Bits>(0x7F800000);
  return static_cast<Bits>(encoding == Encoding::bfloat ? 0x7F80 : 0x7C00);
}

/// kSign plus or minus the magnitude, so -0.0 and 0.0 tie; kLast for a NaN of either sign.
template <class Bits>
WOOTZ_ORDER_FUNCTION Bits float_key(Bits bits, Encoding encoding = Encoding::ieee) {
  const auto magnitude = static_cast<Bits>(bits & ~kSign<Bits>);
  const auto negative = static_cast<Bits>(0 - (bits >> (8 * sizeof(Bits) - 1)));
  const auto key = static_cast<Bits>(kSign<Bits> + ((magnitude ^ negative) - negative));
  return magnitude > infinity<Bits>(encoding) ? kLast<Bits> : key;
}

/// By real part, then imaginary. Values with a NaN follow in NumPy's order: x + NaN i by x, then
/// NaN + y i by y, then NaN + NaN i. The real part is the low half of `bits`.
WOOTZ_ORDER_FUNCTION uint64_t complex_key(uint64_t bits) {
  constexpr uint64_t kNan = kLast<uint32_t>;
  const uint64_t real = float_key(static_cast<uint32_t>(bits));
  const uint64_t imaginary = float_key(static_cast<uint32_t>(bits >> 32));
  return imaginary == kNan && real != kNan ? (kNan - 1) << 32 | real : real << 32 | imaginary;
}

template <class Bits>
WOOTZ_ORDER_FUNCTION Bits key_of(Bits bits, Encoding encoding) {
  if (encoding == Encoding::unsigned_integer) return bits;
  if (encoding == Encoding::signed_integer) return static_cast<Bits>(bits ^ kSign<Bits>);
  if (sizeof(Bits) == 8 && encoding == Encoding::complex) {
    return static_cast<Bits>(complex_key(bits));
  }
  return float_key(bits, encoding);
}

/// Whether elements with different bits may have this key: zeros, NaNs, and any complex number.
/// A sort of keys alone must fetch those from its input.
template <class Bits>
WOOTZ_ORDER_FUNCTION bool is_shared(Bits key, Encoding encoding) {
  if (is_integral(encoding)) return false;
  return encoding == Encoding::complex || key == kSign<Bits> || key == kLast<Bits>;
}

/// The inverse of key_of, for any encoding but complex. Shared keys give 0.0 and one NaN.
template <class Bits>
WOOTZ_ORDER_FUNCTION Bits bits_of(Bits key, Encoding encoding) {
  if (encoding == Encoding::unsigned_integer) return key;
  if (encoding == Encoding::signed_integer || key >= kSign<Bits>) {
    return static_cast<Bits>(key ^ kSign<Bits>);
  }
  return static_cast<Bits>(0 - key);
}

}  // namespace wootz::order

#undef WOOTZ_ORDER_FUNCTION
