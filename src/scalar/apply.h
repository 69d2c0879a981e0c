#pragma once

#include "scalar/cast.h"
#include "scalar/vocabulary.h"

// The scalar ops on single stored values.
namespace wootz::scalar {

#include "scalar/formulas-inl.h"

template <class T>
auto to_lanes(T x) {
  if constexpr (kIs<T, complex64_t>) {
    return Complex(x.real(), x.imag());
  } else {
    return Vec<Wide<T>>(cast<Wide<T>>(x));
  }
}

/// Rounds the result of an op on T to what is stored.
template <class T, class Result>
auto to_storage(Result x) {
  if constexpr (kIs<Result, bool>) {
    return x;
  } else if constexpr (kIs<Result, Complex>) {
    return complex64_t{cast<float>(x.re.raw), cast<float>(x.im.raw)};
  } else {
    return cast<If<kIs<T, complex64_t>, float, T>>(x.raw);
  }
}

template <class Formula, class T, class... Rest>
auto apply(T first, Rest... rest) {
  if constexpr (kIs<Formula, Select>) {
    return [first](auto x, auto y) { return first ? x : y; }(rest...);
  } else {
    return to_storage<T>(Formula::apply(to_lanes(first), to_lanes(rest)...));
  }
}

/// The value that Add, Multiply, Minimum or Maximum leaves the other operand unchanged with.
template <class Formula, class T>
T identity() {
  if constexpr (kIs<Formula, Add, Multiply>) {
    return cast<T>(kIs<Formula, Multiply> ? 1 : 0);
  } else if constexpr (kIs<T, bool>) {
    return kIs<Formula, Minimum>;
  } else {
    const float extreme = kIs<Formula, Minimum> ? infinity() : -infinity();
    if constexpr (kIs<T, complex64_t>) return {extreme, extreme};
    return cast<T>(extreme);
  }
}

}  // namespace wootz::scalar
