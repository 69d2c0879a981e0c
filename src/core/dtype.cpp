#include "wootz/dtype.h"

#include <algorithm>

#include "scalar/cast.h"

namespace wootz {

float16_t::float16_t(double value) : bits(scalar::cast<float16_t>(value).bits) {}
float16_t::operator float() const { return scalar::widen(*this); }
bfloat16_t::bfloat16_t(double value) : bits(scalar::cast<bfloat16_t>(value).bits) {}
bfloat16_t::operator float() const { return scalar::widen(*this); }

std::string_view to_string(Dtype dtype) {
  constexpr std::string_view kNames[kDtypeCount] = {
      "bool",  "uint8", "uint16",  "uint32",  "uint64",  "int8",     "int16",
      "int32", "int64", "float16", "float32", "float64", "bfloat16", "complex64"};
  return kNames[static_cast<int>(dtype)];
}

Dtype promote_types(Dtype a, Dtype b) {
  if (a == b) return a;
  const auto [low, high] = std::minmax(a, b);
  if (low == bool_ || high == complex64) return high;
  if (is_floating(low)) return low == float64 || high == float64 ? float64 : float32;
  if (is_floating(high) || is_signed(low) == is_signed(high)) return high;
  // An unsigned and a signed integer: the smallest signed one that holds both.
  if (low == uint64) return float32;
  return std::max(high, low == uint8 ? int16 : low == uint16 ? int32 : int64);
}

}  // namespace wootz
