// Transcendental functions on vectors. A part of vocabulary-inl.h.
//
// Most come from the C library. Three are written here: the library's exp is a unit off at 1, its
// pow is three times slower, calls keep exp and log1p from overlapping, and it leaves common lanes
// (masked scores, negative bases) to scalar code. These have no branches, so that two can
// interleave.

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

/// (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2, to the precision of `Result`.
template <class Result, class T>
HWY_INLINE Vec<T> exp_series(Vec<T> r) {
  constexpr double kShort[] = {1 / 2., 1 / 6., 1 / 24., 1 / 120., 1 / 720., 1 / 5040.};
  constexpr double kLong[] = {1 / 2.,       1 / 6.,        1 / 24.,        1 / 120.,
                              1 / 720.,     1 / 5040.,     1 / 40320.,     1 / 362880.,
                              1 / 3628800., 1 / 39916800., 1 / 479001600., 1 / 6227020800.};
  return sizeof(Result) == 4 ? polynomial(r, kShort) : polynomial(r, kLong);
}

/// exp(r) 2^n, within 1 ULP. The scaling takes two steps, so that subnormals round once.
template <class T>
HWY_INLINE Vec<T> exp(Vec<T> a) {
  constexpr bool kSingle = sizeof(T) == 4;
  constexpr T kLn2High = kSingle ? 0x1.62e43p-1 : 0x1.62e42fefa39efp-1;
  constexpr T kLn2Low = kSingle ? -0x1.05c61p-29 : 0x1.abc9e3b39803fp-56;
  constexpr T kBiased = kRounder<T> + 2 * (kSingle ? 127 : 1023);
  // Lanes that underflow are set aside, since a subnormal product is slow on some CPUs.
  const auto extreme = magnitude(a) > (kSingle ? 104 : 746);
  const Vec<T> x = select(extreme, Vec<T>(0), a);
  const Vec<T> rounded = fma(x, Vec<T>(std::numbers::log2e), Vec<T>(kBiased));
  const Vec<T> n = rounded - kBiased;
  const Vec<T> high = fma(n, Vec<T>(-kLn2High), x);
  const Vec<T> r = fma(n, Vec<T>(-kLn2Low), high);
  const Vec<T> series = exp_series<T>(r);
  const Vec<T> rest = kSingle ? fma(series, r * r, r) : fma(series, r * r, n * -kLn2Low) + high;
  const Vec<Bits<T>> half = hn::ShiftRight<1>(as<Bits<T>>(rounded).raw);
  const Vec<Bits<T>> first = hn::ShiftLeft < kSingle ? 23 : 52 > (half.raw);
  const Vec<Bits<T>> second =
      hn::ShiftLeft < kSingle ? 23 : 52 > ((as<Bits<T>>(rounded) - half).raw);
  return select(extreme, select(a < 0, Vec<T>(0), Vec<T>(infinity())),
                (rest + 1) * as<T>(first) * as<T>(second));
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
template <size_t n>
HWY_INLINE Vec<float> log1p_series(Vec<float> d, const double (&terms)[n]) {
  const Vec<float> s = d / (d + 2);
  return fma(s, fma(polynomial(s * s, terms), s * s, -d), d);
}

HWY_INLINE Vec<float> log1p_fraction(Vec<float> a) {
  return log1p_series(
      a, {2 / 3., 2 / 5., 2 / 7., 2 / 9., 2 / 11., 2 / 12.});  // The last covers the rest.
}

HWY_INLINE Vec<float> log1p(Vec<float> a) {
  const Vec<float> sum = a + 1;
  const Normalised u(sum);
  const Vec<float> unscale = as<float>(
      Vec<int32_t>(hn::Max((as<int32_t>(Vec<float>(1)) - u.high).raw, hn::Zero(Tag<int32_t>()))));
  const Vec<float> d = fma(a - (sum - 1), unscale, u.m - 1);
  const Vec<float> near = log1p_series(d, {2 / 3., 2 / 5., 2 / 7., 2 / 9.});
  const Vec<float> result = copysign(fma(u.e, Vec<float>(std::numbers::ln2), near), a);
  const Vec<float> limit = select(sum < 0, Vec<float>(NAN), a * infinity());
  return select(sum > 0 && sum < infinity(), result, limit);
}

HWY_INLINE Vec<double> log1p(Vec<double> a) { return library_log1p(a); }
HWY_INLINE Vec<double> log1p_fraction(Vec<double> a) { return library_log1p(a); }

/// 2^(b log2 a), computed in double: so it is within 0.6 ULP, and exact where the power is.
HWY_INLINE Vec<float> positive_pow(Vec<float> a, Vec<float> b) {
  const auto subnormal = a < 0x1p-126F;
  const Normalised x(select(subnormal, a * 0x1p24F, a));
  const Vec<float> limit =
      select(a == 0, Vec<float>(-infinity()), select(a < 0, Vec<float>(NAN), a));
  const Vec<float> e = select(a > 0 && a < infinity(),
                              x.e - select(subnormal, Vec<float>(24), Vec<float>(0)), limit);
  const hn::Half<Tag<float>> half;
  const auto power = [half](auto narrow_m, auto narrow_e, auto narrow_b) HWY_ATTR {
    using Doubles = Vec<double>;
    constexpr double k = 2 * std::numbers::log2e;
    const Doubles m = hn::PromoteTo(Tag<double>(), narrow_m);
    const Doubles s = (m - 1) / (m + 1);
    const Doubles series = polynomial(s * s, {k, k / 3, k / 5, k / 7, k / 9, k / 11});
    const Doubles product = fma(series, s, Doubles(hn::PromoteTo(Tag<double>(), narrow_e))) *
                            hn::PromoteTo(Tag<double>(), narrow_b);
    const Doubles t = select(magnitude(product) > 200, copysign(Doubles(200), product), product);
    const Doubles rounded = t + (kRounder<double> + 1023);
    const Doubles r = (t - (rounded - (kRounder<double> + 1023))) * std::numbers::ln2;
    const Vec<uint64_t> scale = hn::ShiftLeft<52>(as<uint64_t>(rounded).raw);
    return hn::DemoteTo(half, (fma(exp_series<float>(r), r * r, r + 1) * as<double>(scale)).raw);
  };
  const Vec<float> result = hn::Combine(
      Tag<float>(),
      power(hn::UpperHalf(half, x.m.raw), hn::UpperHalf(half, e.raw), hn::UpperHalf(half, b.raw)),
      power(hn::LowerHalf(half, x.m.raw), hn::LowerHalf(half, e.raw), hn::LowerHalf(half, b.raw)));
  return select(a == 1 || b == 0, Vec<float>(1), result);
}

HWY_INLINE Vec<double> positive_pow(Vec<double> a, Vec<double> b) { return library_pow(a, b); }

template <class T>
HWY_INLINE Vec<T> pow(Vec<T> a, Vec<T> b) {
  const auto whole = trunc(b) == b;
  const Vec<T> size = positive_pow(select(whole || a == -infinity(), magnitude(a), a), b);
  return select(whole && trunc(b * 0.5) != b * 0.5, copysign(size, a), size);
}
