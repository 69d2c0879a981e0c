// Transcendental functions on vectors. A part of vocabulary-inl.h.
//
// Most come from the C library. Three are written here: the library's exp is a unit off at 1, its
// pow is three times slower, calls keep exp and log1p from overlapping, and it leaves common lanes
// (masked scores, negative bases) to scalar code.

template <class T>
Vec<T> library_fmod(Vec<T> a, Vec<T> b) {
  return lanewise<T, Vec<T>>(scalar::library_fmod, a, b);
}

// glibc's libmvec, by the names of the x86-64 vector function ABI.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
#if HWY_TARGET == HWY_AVX3
#define WOOTZ_FLOAT_ABI "_ZGVeN16"
#define WOOTZ_DOUBLE_ABI "_ZGVeN8"
#else
#define WOOTZ_FLOAT_ABI "_ZGVdN8"
#define WOOTZ_DOUBLE_ABI "_ZGVdN4"
#endif
using Floats = decltype(hn::Zero(Tag<float>()).raw);
using Doubles = decltype(hn::Zero(Tag<double>()).raw);
#define WOOTZ_CALL_1(T, Raw, name, symbol) \
  Raw mvec_##name(Raw) __asm__(symbol);    \
  HWY_INLINE Vec<T> name(Vec<T> a) { return hn::Vec<Tag<T>>{mvec_##name(a.raw.raw)}; }
#define WOOTZ_CALL_2(T, Raw, name, symbol)                     \
  Raw mvec_##name(Raw, Raw) __asm__(symbol);                   \
  HWY_INLINE Vec<T> name(Vec<T> a, Vec<T> b) {                 \
    return hn::Vec<Tag<T>>{mvec_##name(a.raw.raw, b.raw.raw)}; \
  }
#else
#define WOOTZ_CALL_1(T, Raw, name, symbol) \
  inline Vec<T> name(Vec<T> a) { return lanewise<T>(scalar::name, a); }
#define WOOTZ_CALL_2(T, Raw, name, symbol) \
  inline Vec<T> name(Vec<T> a, Vec<T> b) { return lanewise<T, Vec<T>>(scalar::name, a, b); }
#endif
#define WOOTZ_LIBRARY_1(name, c_name)                                 \
  WOOTZ_CALL_1(float, Floats, name, WOOTZ_FLOAT_ABI "v_" #c_name "f") \
  WOOTZ_CALL_1(double, Doubles, name, WOOTZ_DOUBLE_ABI "v_" #c_name)
#define WOOTZ_LIBRARY_2(name, c_name)                                  \
  WOOTZ_CALL_2(float, Floats, name, WOOTZ_FLOAT_ABI "vv_" #c_name "f") \
  WOOTZ_CALL_2(double, Doubles, name, WOOTZ_DOUBLE_ABI "vv_" #c_name)
#include "scalar/library.def"
#undef WOOTZ_CALL_1
#undef WOOTZ_CALL_2
#undef WOOTZ_FLOAT_ABI
#undef WOOTZ_DOUBLE_ABI

/// c[0] + c[1] x + c[2] x^2 + ..., as two chains in x^2 to halve the latency.
template <class T, size_t n>
HWY_INLINE Vec<T> polynomial(Vec<T> x, const double (&c)[n]) {
  static_assert(n % 2 == 0);
  const Vec<T> square = x * x;
  Vec<T> even = static_cast<T>(c[n - 2]);
  Vec<T> odd = static_cast<T>(c[n - 1]);
#pragma GCC unroll 8
  for (size_t i = n - 2; i > 0; i -= 2) {
    even = fma(even, square, Vec<T>(c[i - 2]));
    odd = fma(odd, square, Vec<T>(c[i - 1]));
  }
  return fma(odd, x, even);
}

/// Adding this rounds to an integer, which is left in the low bits.
template <class T>
inline constexpr T kRounder = sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52;

/// exp(r) 2^n within 1 ULP, for |r| <= ln(2) / 2. `rounded` is n + kRounder, and |n| is under twice
/// the largest exponent. The scaling takes two steps, so that subnormals round once.
template <class T>
HWY_INLINE Vec<T> scaled_exp(Vec<T> r, Vec<T> rounded) {
  constexpr double kShort[] = {1 / 2., 1 / 6., 1 / 24., 1 / 120., 1 / 720., 1 / 5040.};
  constexpr double kLong[] = {1 / 2.,       1 / 6.,        1 / 24.,        1 / 120.,
                              1 / 720.,     1 / 5040.,     1 / 40320.,     1 / 362880.,
                              1 / 3628800., 1 / 39916800., 1 / 479001600., 1 / 6227020800.};
  const Vec<T> series = sizeof(T) == 4 ? polynomial(r, kShort) : polynomial(r, kLong);
  constexpr int kFraction = sizeof(T) == 4 ? 23 : 52;
  const auto biased = as<Bits<T>>(rounded) + (sizeof(T) == 4 ? 2 * 127 : 2 * 1023);
  const Vec<Bits<T>> half = hn::ShiftRight<1>(biased.raw);
  const Vec<Bits<T>> first = hn::ShiftLeft<kFraction>(half.raw);
  const Vec<Bits<T>> second = hn::ShiftLeft<kFraction>((biased - half).raw);
  return (fma(series, r * r, r) + 1) * as<T>(first) * as<T>(second);
}

template <class T>
HWY_INLINE Vec<T> exp(Vec<T> a) {
  constexpr T kLimit = sizeof(T) == 4 ? 104 : 746;
  constexpr T kLn2High = sizeof(T) == 4 ? 0x1.62e43p-1 : 0x1.62e42fefa39efp-1;
  constexpr T kLn2Low = sizeof(T) == 4 ? -0x1.05c61p-29 : 0x1.abc9e3b39803fp-56;
  // Lanes that underflow are set aside, since a subnormal product is slow on some CPUs.
  const auto extreme = magnitude(a) > kLimit;
  const Vec<T> x = select(extreme, Vec<T>(0), a);
  const Vec<T> rounded = fma(x, Vec<T>(std::numbers::log2e), Vec<T>(kRounder<T>));
  const Vec<T> n = rounded - kRounder<T>;
  const Vec<T> r = fma(n, Vec<T>(-kLn2Low), fma(n, Vec<T>(-kLn2High), x));
  return select(extreme, select(a < 0, Vec<T>(0), Vec<T>(infinity())), scaled_exp(r, rounded));
}

/// A positive normal number as m 2^e, with m between the square roots of a half and of two.
struct Normalised {
  HWY_INLINE explicit Normalised(Vec<float> x)
      : high((as<int32_t>(x) - 0x3f3504f3) & ~0x7fffff),
        m(as<float>(as<int32_t>(x) - high)),
        e(hn::ConvertTo(Tag<float>(), hn::ShiftRight<23>(high.raw))) {}

  Vec<int32_t> high;  // e, in the place of an exponent.
  Vec<float> m;
  Vec<float> e;
};

/// With s = d / (2 + d), log(1 + d) is 2 s + s^3 (2/3 + 2/5 s^2 + ...), and 2 s is d - s d.
HWY_INLINE Vec<float> log1p(Vec<float> a) {
  const Vec<float> sum = a + 1;
  const Normalised u(sum);
  const Vec<float> unscale = as<float>(as<int32_t>(Vec<float>(1)) - u.high);
  const Vec<float> d = fma(a - (sum - 1), unscale, u.m - 1);
  const Vec<float> s = d / (d + 2);
  const Vec<float> z = s * s;
  const Vec<float> rest = fma(polynomial(z, {2 / 3., 2 / 5., 2 / 7., 2 / 9.}), z, -d);
  const Vec<float> result = copysign(fma(u.e, Vec<float>(std::numbers::ln2), fma(s, rest, d)), a);
  const auto unusual = !(a > -1 && a < 1e30F);
  return any(unusual) ? select(unusual, library_log1p(a), result) : result;
}

HWY_INLINE Vec<double> log1p(Vec<double> a) { return library_log1p(a); }

/// 2^(b log2 a) for positive normal a and finite b. The exponent needs ten bits more than float32
/// has, so it is computed in double.
HWY_INLINE Vec<float> ordinary_pow(Vec<float> a, Vec<float> b) {
  const Normalised x(a);
  const hn::Half<Tag<float>> half;
  hn::Vec<decltype(half)> whole[2];
  hn::Vec<decltype(half)> part[2];
#pragma GCC unroll 2
  for (int i = 0; i < 2; ++i) {
    const auto widen = [half, i](Vec<float> v) HWY_ATTR -> Vec<double> {
      return hn::PromoteTo(Tag<double>(),
                           i == 0 ? hn::LowerHalf(half, v.raw) : hn::UpperHalf(half, v.raw));
    };
    constexpr double k = 2 * std::numbers::log2e;
    const Vec<double> m = widen(x.m);
    const Vec<double> s = (m - 1) / (m + 1);
    const Vec<double> series = polynomial(s * s, {k, k / 3, k / 5, k / 7, k / 9, k / 11});
    const Vec<double> t = fma(series, s, widen(x.e)) * widen(b);
    whole[i] = hn::DemoteTo(half, rint(t).raw);
    part[i] = hn::DemoteTo(half, ((t - rint(t)) * std::numbers::ln2).raw);
  }
  const auto n = hn::Clamp(hn::Combine(Tag<float>(), whole[1], whole[0]), Vec<float>(-200).raw,
                           Vec<float>(200).raw);
  return scaled_exp<float>(hn::Combine(Tag<float>(), part[1], part[0]),
                           Vec<float>(n) + kRounder<float>);
}

template <class T>
HWY_INLINE Vec<T> pow(Vec<T> a, Vec<T> b) {
  const auto whole = trunc(b) == b;
  const Vec<T> base = select(whole, magnitude(a), a);
  Vec<T> size = 0;
  if constexpr (kIs<T, float>) {
    const auto vanishes = base == 0 && b > 0;
    const auto ordinary = base >= 0x1p-126F && base + magnitude(b) < infinity();
    size = select(ordinary, ordinary_pow(base, b), size);
    if (any(!(ordinary || vanishes))) size = select(ordinary, size, library_pow(base, b));
  } else {
    size = library_pow(base, b);
  }
  return select(whole && trunc(b * 0.5) != b * 0.5, copysign(size, a), size);
}
