// Transcendental functions on vectors. A part of vocabulary-inl.h.
//
// Most come from the C library. Four are written here: the library's exp is a unit off at 1, its
// pow is three times slower, it has no erfinv, calls keep exp and log1p from overlapping, and it
// leaves common lanes (masked scores, negative bases) to scalar code. exp and log1p have no
// branches, so that two can interleave.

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
// Zeros are common in real data, and the library would leave each such lane to scalar code.
#define WOOTZ_LOGARITHM(name)                                                  \
  WOOTZ_LIBRARY_1(positive_##name, name)                                       \
  template <class T>                                                           \
  HWY_INLINE Vec<T> name(Vec<T> a) {                                           \
    const Vec<T> limit = select(a == 0, Vec<T>(-infinity()), Vec<T>(NAN));     \
    return select(a > 0, positive_##name(select(a > 0, a, Vec<T>(1))), limit); \
  }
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

/// exp(r) 2^n, within 1 ULP. The scaling is one instruction or two steps, so that subnormals round
/// once. Lanes that underflow are set aside, since a subnormal product is slow on some CPUs.
template <class T>
HWY_INLINE Vec<T> exp(Vec<T> a) {
  constexpr bool kSingle = sizeof(T) == 4;
  constexpr T kLn2High = kSingle ? 0x1.62e43p-1 : 0x1.62e42fefa39efp-1;
  constexpr T kLn2Low = kSingle ? -0x1.05c61p-29 : 0x1.abc9e3b39803fp-56;
  constexpr T kBiased = kRounder<T> + 2 * (kSingle ? 127 : 1023);
  constexpr T kLimit = kSingle ? 104 : 746;
#if HWY_TARGET == HWY_AVX3
  const Vec<T> x = hn::Min(Vec<T>(kLimit).raw, a.raw);  // This order keeps a NaN.
#else
  const auto extreme = magnitude(a) > kLimit;
  const Vec<T> x = select(extreme, Vec<T>(0), a);
#endif
  const Vec<T> rounded = fma(x, Vec<T>(std::numbers::log2e), Vec<T>(kBiased));
  const Vec<T> n = rounded - kBiased;
  const Vec<T> high = fma(n, Vec<T>(-kLn2High), x);
  const Vec<T> r = fma(n, Vec<T>(-kLn2Low), high);
  Vec<T> fraction = 0;
  if constexpr (kSingle) {  // A minimax fit of the relative error.
    using V = Vec<T>;
    const V inner = fma(fma(V(0.0013814558), r, V(0.008368736)), r, V(0.04166839));
    const V series = fma(fma(inner, r, V(0.16666521)), r, V(0.49999994));
    fraction = fma(fma(series, r, V(1)), r, V(1));
  } else {
    fraction = fma(exp_series<T>(r), r * r, n * -kLn2Low) + high + 1;
  }
#if HWY_TARGET == HWY_AVX3
  const auto f = fraction.raw.raw;
  const auto least = Vec<T>(-kLimit).raw.raw;
  if constexpr (kSingle) {
    const __mmask16 kept = _mm512_cmp_ps_mask(a.raw.raw, least, _CMP_NLT_UQ);
    return hn::Vec<Tag<T>>{_mm512_maskz_scalef_ps(kept, f, n.raw.raw)};
  } else {
    const __mmask8 kept = _mm512_cmp_pd_mask(a.raw.raw, least, _CMP_NLT_UQ);
    return hn::Vec<Tag<T>>{_mm512_maskz_scalef_pd(kept, f, n.raw.raw)};
  }
#else
  const Vec<Bits<T>> half = hn::ShiftRight<1>(as<Bits<T>>(rounded).raw);
  const Vec<Bits<T>> first = hn::ShiftLeft < kSingle ? 23 : 52 > (half.raw);
  const Vec<Bits<T>> second =
      hn::ShiftLeft < kSingle ? 23 : 52 > ((as<Bits<T>>(rounded) - half).raw);
  return select(extreme, select(a < 0, Vec<T>(0), Vec<T>(infinity())),
                fraction * as<T>(first) * as<T>(second));
#endif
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

/// erfinv(a) / a is nearly a line in w = -log(1 - a^2), and far out in the root of w (Giles, 2010).
/// The polynomials are least-squares fits of the relative error.
HWY_INLINE Vec<float> erfinv(Vec<float> a) {
  using V = Vec<float>;
  const V rest = fma(-a, a, V(1));
  const Normalised x(rest);
  const V w =
      fma(x.e, V(-std::numbers::ln2), -log1p_series(x.m - 1, {2 / 3., 2 / 5., 2 / 7., 2 / 9.}));
  const V slope = polynomial(w, {0.011550491, -0.0023375296, -0.00012446476, 4.293599e-05,
                                 4.509386e-06, -2.0766424e-06, 2.3139879e-07, -9.240676e-09});
  const V near = fma(fma(slope, w, V(0.23201336)), w, V(0.88622695));
  const auto central = rest > 0.0068F;  // w is below 5.
  if (!any(!central)) return near * a;
  const V far = polynomial(
      sqrt(w) - 3, {2.8329768, 1.0016751, 0.009445347, -0.0076398007, 0.005684607, -0.0035859875,
                    0.0014934855, -7.737632e-05, -0.0003173538, 0.00012895449});
  const V limit = select(rest == 0, V(infinity()), V(NAN));
  return select(central, near, select(rest > 0, far, limit)) * a;
}

/// a^b as `fraction` 2^`exponent`, where a is the normal number `scaled` times 2^`shift`. The
/// logarithm and the product are pairs of floats, so the result is exact where the power is, and
/// within 1 ULP until |b| passes 30.
struct PowerParts {
  HWY_INLINE PowerParts(Vec<float> scaled, Vec<float> shift, Vec<float> b) {
    using V = Vec<float>;
    constexpr float kLn2High = 0x1.62e4p-1;  // Short, so that its multiples are exact.
    constexpr float kLn2Low = std::numbers::ln2 - kLn2High;
    const Normalised x(scaled);
    const V e = x.e + shift;
    const V d = x.m - 1;
    const V scale = V(2) / (x.m + 1);
    const V s = d * scale;  // log m is s + s^3 / 12 + s^5 / 80 + ...
    const V square = s * s;
    const V s_error = fma(s * -0.5, d, d - s) * fma(square, V(0.25), V(1));
    const V head = fma(e, V(kLn2High), s);
    const V small = fma(s_error, scale, fma(e, V(kLn2Low), fma(e, V(kLn2High), -head) + s));
    const V series = polynomial(square, {1 / 80., 1 / 448., 1 / 2304., 1 / 11000.});
    const V tail = fma(fma(series, square, V(1 / 12.)), square * s, small);

    const V t = b * head;
    const V t_low = fma(b, tail, fma(b, head, -t));
    exponent = rint((t + t_low) * std::numbers::log2e);
    const V high = fma(exponent, V(-kLn2High), t);
    const V low = fma(exponent, V(-kLn2Low), t_low);
    const V r = high + low;
    const V first = r + 1;
    fraction = first + fma(exp_series<float>(r), r * r, V(1) - first + high + low);
  }

  Vec<float> fraction = 0;
  Vec<float> exponent = 0;
};

/// 2^n, for a whole n from -126 to 127.
HWY_INLINE Vec<float> power_of_two(Vec<float> n) {
  return as<float>(Vec<int32_t>(hn::ShiftLeft<23>(as<int32_t>(n + (kRounder<float> + 127)).raw)));
}

HWY_INLINE Vec<float> positive_pow(Vec<float> a, Vec<float> b) {
  using V = Vec<float>;
  const auto normal = a >= 0x1p-126F && a < infinity();
  const PowerParts parts(select(normal, a, a * 0x1p24F), select(normal, V(0), V(-24)), b);
  const auto within = a > 0 && a < infinity() && magnitude(parts.exponent) < 160;
  const V n = select(within, parts.exponent, V(0));
  const V half = floor(n * 0.5);
  const V limit = select((a < 1) != (b < 0), V(0), V(infinity()));
  const V result = select(within, parts.fraction * power_of_two(half) * power_of_two(n - half),
                          select(a >= 0 && b == b, limit, V(NAN)));
  return select(a == 1 || b == 0, V(1), result);
}

HWY_INLINE Vec<double> positive_pow(Vec<double> a, Vec<double> b) { return library_pow(a, b); }

template <class T>
HWY_INLINE Vec<T> pow(Vec<T> a, Vec<T> b) {
  if constexpr (kIs<T, float>) {  // The usual case gives the same bits with half the work.
    if (!any(!(a >= 0x1p-126F && a < infinity()))) {
      const PowerParts parts(a, -0.0F, b);
      if (!any(!(magnitude(parts.exponent) < 126))) {
        return parts.fraction * power_of_two(parts.exponent);
      }
    }
  }
  const auto whole = trunc(b) == b;
  const Vec<T> size = positive_pow(select(whole || a == -infinity(), magnitude(a), a), b);
  return select(whole && trunc(b * 0.5) != b * 0.5, copysign(size, a), size);
}
