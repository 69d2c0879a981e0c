#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace wootz {

/// The element types. `using enum` below makes them `wootz::float32` and so on.
enum class Dtype : uint8_t {
  bool_,
  uint8,
  uint16,
  uint32,
  uint64,
  int8,
  int16,
  int32,
  int64,
  float16,
  float32,
  float64,
  bfloat16,
  complex64,
};
using enum Dtype;
inline constexpr int kDtypeCount = 14;

/// IEEE half precision, as storage. Conversions round to nearest even.
struct float16_t {
  float16_t() = default;
  float16_t(double value);
  operator float() const;
  uint16_t bits;
};

/// The upper half of a float32, as storage. Conversions round to nearest even.
struct bfloat16_t {
  bfloat16_t() = default;
  bfloat16_t(double value);
  operator float() const;
  uint16_t bits;
};

using complex64_t = std::complex<float>;

constexpr size_t size_of(Dtype dtype) {
  constexpr uint8_t kSizes[kDtypeCount] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 2, 8};
  return kSizes[static_cast<int>(dtype)];
}
constexpr bool is_unsigned(Dtype dtype) { return dtype >= uint8 && dtype <= uint64; }
constexpr bool is_signed(Dtype dtype) { return dtype >= int8 && dtype <= int64; }
constexpr bool is_integer(Dtype dtype) { return is_unsigned(dtype) || is_signed(dtype); }
constexpr bool is_floating(Dtype dtype) { return dtype >= float16 && dtype <= bfloat16; }
constexpr bool is_inexact(Dtype dtype) { return is_floating(dtype) || dtype == complex64; }

/// "float32", "bool" and so on.
std::string_view to_string(Dtype dtype);

/// The dtype that a binary op on these two computes in.
Dtype promote_types(Dtype a, Dtype b);

/// The C++ types that convert to an array element.
template <class T>
concept Element = std::is_arithmetic_v<T> || std::is_same_v<T, float16_t> ||
    std::is_same_v<T, bfloat16_t> || std::is_same_v<T, complex64_t>;

/// The dtype that stores a T.
template <Element T>
constexpr Dtype dtype_of() {
  if constexpr (std::is_same_v<T, bool>) return bool_;
  if constexpr (std::is_same_v<T, float16_t>) return float16;
  if constexpr (std::is_same_v<T, bfloat16_t>) return bfloat16;
  if constexpr (std::is_same_v<T, complex64_t>) return complex64;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  const int width = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  return static_cast<Dtype>(static_cast<int>(std::is_signed_v<T> ? int8 : uint8) + width);
}

/// Calls `f(std::type_identity<T>())` with the C++ type that stores `dtype`.
template <class F>
constexpr decltype(auto) visit_dtype(Dtype dtype, F&& f) {
  // clang-format off
  switch (dtype) {
    case bool_: return f(std::type_identity<bool>());
    case uint8: return f(std::type_identity<uint8_t>());
    case uint16: return f(std::type_identity<uint16_t>());
    case uint32: return f(std::type_identity<uint32_t>());
    case uint64: return f(std::type_identity<uint64_t>());
    case int8: return f(std::type_identity<int8_t>());
    case int16: return f(std::type_identity<int16_t>());
    case int32: return f(std::type_identity<int32_t>());
    case int64: return f(std::type_identity<int64_t>());
    case float16: return f(std::type_identity<float16_t>());
    case float32: return f(std::type_identity<float>());
    case float64: return f(std::type_identity<double>());
    case bfloat16: return f(std::type_identity<bfloat16_t>());
    case complex64: break;
  }
  // clang-format on
  return f(std::type_identity<complex64_t>());
}

/// Converts `count` host elements as `astype` does: floats saturate, integers wrap.
void convert(const void* from, Dtype from_dtype, void* to, Dtype to_dtype, size_t count);

}  // namespace wootz
