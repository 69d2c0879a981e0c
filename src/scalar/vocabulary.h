#pragma once

#include "scalar/types.h"

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

// The vocabulary that formulas are written in, on single values: for GPU threads, and for host
// code that works on one element at a time. src/cpu/vocabulary-inl.h has the same on vectors.
namespace wootz::scalar {

/// Lanes of T: here, one. Integer arithmetic wraps around, and a shift's count is in range.
template <class T>
struct Vec {
  using Lane = T;
  using Wrapping = If<kIsFloat<T>, T, Bits<T>>;

  Vec(T value) : raw(value) {}

  Vec operator+(Vec b) const { return Wrapping(raw) + Wrapping(b.raw); }
  Vec operator-(Vec b) const { return Wrapping(raw) - Wrapping(b.raw); }
  Vec operator*(Vec b) const { return Wrapping(raw) * Wrapping(b.raw); }
  Vec operator/(Vec b) const { return raw / b.raw; }
  Vec operator-() const { return -Wrapping(raw); }
  Vec operator&(Vec b) const { return raw & b.raw; }
  Vec operator|(Vec b) const { return raw | b.raw; }
  Vec operator^(Vec b) const { return raw ^ b.raw; }
  Vec operator<<(Vec b) const { return Wrapping(raw) << b.raw; }
  Vec operator>>(Vec b) const { return raw >> b.raw; }
  bool operator==(Vec b) const { return raw == b.raw; }
  bool operator!=(Vec b) const { return raw != b.raw; }
  bool operator<(Vec b) const { return raw < b.raw; }
  bool operator<=(Vec b) const { return raw <= b.raw; }
  bool operator>(Vec b) const { return raw > b.raw; }
  bool operator>=(Vec b) const { return raw >= b.raw; }

  T raw;
};

/// Whether a comparison holds in any lane. A formula may skip work on it, but no lane's result may
/// depend on the others.
inline bool any(bool mask) { return mask; }

template <class T>
Vec<T> select(bool mask, Vec<T> a, Vec<T> b) {
  return mask ? a : b;
}

/// The bits of a, as unsigned, over the magnitude of b. It may give anything for 0, but never
/// traps.
template <class T>
Vec<T> quotient(Vec<T> a, Vec<T> b) {
  const Bits<T> size = (kIsSigned<T> && !(b > 0) ? -b : b).raw;
  return static_cast<Bits<T>>(a.raw) / (size == 0 ? 1 : size);
}

#define WOOTZ_LIBRARY_1(name, c_name)                                 \
  inline Vec<float> name(Vec<float> a) { return ::c_name##f(a.raw); } \
  inline Vec<double> name(Vec<double> a) { return ::c_name(a.raw); }
#define WOOTZ_LIBRARY_2(name, c_name)                                                      \
  inline Vec<float> name(Vec<float> a, Vec<float> b) { return ::c_name##f(a.raw, b.raw); } \
  inline Vec<double> name(Vec<double> a, Vec<double> b) { return ::c_name(a.raw, b.raw); }
#define WOOTZ_LOGARITHM(name) WOOTZ_LIBRARY_1(name, name)
WOOTZ_LIBRARY_1(magnitude, fabs)
WOOTZ_LIBRARY_1(sqrt, sqrt)
WOOTZ_LIBRARY_1(exp, exp)
WOOTZ_LIBRARY_1(floor, floor)
WOOTZ_LIBRARY_1(ceil, ceil)
WOOTZ_LIBRARY_1(trunc, trunc)
WOOTZ_LIBRARY_1(rint, rint)
WOOTZ_LIBRARY_2(copysign, copysign)
WOOTZ_LIBRARY_2(library_fmod, fmod)
#ifdef __CUDACC_RTC__
WOOTZ_LIBRARY_1(erfinv, erfinv)
#endif
#include "scalar/library.def"

inline Vec<float> fma(Vec<float> a, Vec<float> b, Vec<float> c) {
  return ::fmaf(a.raw, b.raw, c.raw);
}
inline Vec<double> fma(Vec<double> a, Vec<double> b, Vec<double> c) {
  return ::fma(a.raw, b.raw, c.raw);
}

template <class T>
Vec<T> log1p(Vec<T> a) {
  return library_log1p(a);
}
/// log1p, for a from 0 to 1.
template <class T>
Vec<T> log1p_fraction(Vec<T> a) {
  return library_log1p(a);
}
template <class T>
Vec<T> pow(Vec<T> a, Vec<T> b) {
  return library_pow(a, b);
}

}  // namespace wootz::scalar
