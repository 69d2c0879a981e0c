// The vocabulary of src/scalar/vocabulary.h on Highway vectors, and the formulas over it. What a
// version of Highway or an instruction set lacks is covered here and nowhere else.
#if defined(WOOTZ_CPU_VOCABULARY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_VOCABULARY_INL_H
#undef WOOTZ_CPU_VOCABULARY_INL_H
#else
#define WOOTZ_CPU_VOCABULARY_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>

#include "scalar/apply.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

// With no vector instructions, the one-lane vocabulary serves.
using namespace scalar;

template <class Lane>
inline constexpr size_t kLanes = 1;
template <class T>
using Narrow = Wide<T>;
template <class T>
using Divisor = Vec<T>;

template <class Lane, class T>
auto load(const T* from) {
  return to_lanes(*from);
}

template <class T, class Result>
void store(Result result, T* to) {
  *to = to_storage<T>(result);
}

template <class T>
auto load_mask(const bool* from) {
  return *from;
}

#else

namespace hn = hwy::HWY_NAMESPACE;
using scalar::Bits;
using scalar::If;
using scalar::infinity;
using scalar::kIs;
using scalar::kIsFloat;
using scalar::kIsInteger;
using scalar::kIsSigned;
using scalar::Wide;

template <class Lane>
using Tag = hn::ScalableTag<Lane>;
template <class Lane>
inline constexpr size_t kLanes = hn::MaxLanes(Tag<Lane>());

/// The lanes for ops that need no wider type than T itself.
template <class T>
using Narrow = If<kIs<T, bool>, uint8_t, If<kIsInteger<T>, T, Wide<T>>>;

template <class T>
struct Mask {
  HWY_INLINE Mask operator&&(Mask b) const { return {hn::And(raw, b.raw)}; }
  HWY_INLINE Mask operator||(Mask b) const { return {hn::Or(raw, b.raw)}; }
  HWY_INLINE Mask operator!=(Mask b) const { return {hn::Xor(raw, b.raw)}; }
  HWY_INLINE Mask operator!() const { return {hn::Not(raw)}; }

  hn::Mask<Tag<T>> raw;
};

template <class T>
struct Vec {
  using Lane = T;

  HWY_INLINE Vec(hn::Vec<Tag<T>> lanes) : raw(lanes) {}
  HWY_INLINE Vec(T value) : raw(hn::Set(Tag<T>(), value)) {}

  HWY_INLINE Vec operator+(Vec b) const { return hn::Add(raw, b.raw); }
  HWY_INLINE Vec operator-(Vec b) const { return hn::Sub(raw, b.raw); }
  HWY_INLINE Vec operator*(Vec b) const { return hn::Mul(raw, b.raw); }
  HWY_INLINE Vec operator/(Vec b) const { return hn::Div(raw, b.raw); }
  HWY_INLINE Vec operator-() const { return kIsFloat<T> ? *this ^ T(-0.0) : Vec(T(0)) - *this; }
  HWY_INLINE Vec operator&(Vec b) const { return hn::And(raw, b.raw); }
  HWY_INLINE Vec operator|(Vec b) const { return hn::Or(raw, b.raw); }
  HWY_INLINE Vec operator^(Vec b) const { return hn::Xor(raw, b.raw); }
  HWY_INLINE Vec operator<<(Vec b) const { return hn::Shl(raw, b.raw); }
  HWY_INLINE Vec operator>>(Vec b) const { return hn::Shr(raw, b.raw); }
  HWY_INLINE Mask<T> operator==(Vec b) const { return {hn::Eq(raw, b.raw)}; }
  HWY_INLINE Mask<T> operator!=(Vec b) const { return !(*this == b); }
  HWY_INLINE Mask<T> operator<(Vec b) const { return {hn::Lt(raw, b.raw)}; }
  HWY_INLINE Mask<T> operator>(Vec b) const { return b < *this; }
  HWY_INLINE Mask<T> operator>=(Vec b) const { return b <= *this; }
  HWY_INLINE Mask<T> operator<=(Vec b) const {
    if constexpr (kIsFloat<T>) return {hn::Le(raw, b.raw)};
    return !(b < *this);
  }

  hn::Vec<Tag<T>> raw;
};

template <class To, class From>
HWY_INLINE Vec<To> as(Vec<From> a) {
  return hn::BitCast(Tag<To>(), a.raw);
}

template <class T>
HWY_INLINE bool any(Mask<T> mask) {
  return !hn::AllFalse(Tag<T>(), mask.raw);
}

template <class T>
HWY_INLINE Vec<T> select(Mask<T> mask, Vec<T> a, Vec<T> b) {
  return hn::IfThenElse(mask.raw, a.raw, b.raw);
}

/// Applies a function of the one-lane vocabulary to each lane in turn.
template <class T, class... Same>
Vec<T> lanewise(scalar::Vec<T> (*function)(scalar::Vec<T>, scalar::Vec<typename Same::Lane>...),
                Vec<T> first, Same... rest) {
  using Array = std::array<T, kLanes<T>>;
  auto lanes = std::bit_cast<Array>(first);
  for (size_t i = 0; i < kLanes<T>; ++i) {
    lanes[i] = function(lanes[i], std::bit_cast<Array>(rest)[i]...).raw;
  }
  return hn::LoadU(Tag<T>(), lanes.data());
}

#define WOOTZ_FOR_FLOATS(name, expression)                        \
  HWY_INLINE Vec<float> name(Vec<float> a) { return expression; } \
  HWY_INLINE Vec<double> name(Vec<double> a) { return expression; }
WOOTZ_FOR_FLOATS(magnitude, hn::Abs(a.raw))
WOOTZ_FOR_FLOATS(sqrt, hn::Sqrt(a.raw))
WOOTZ_FOR_FLOATS(floor, hn::Floor(a.raw))
WOOTZ_FOR_FLOATS(ceil, hn::Ceil(a.raw))
WOOTZ_FOR_FLOATS(trunc, hn::Trunc(a.raw))
WOOTZ_FOR_FLOATS(rint, hn::Round(a.raw))
#undef WOOTZ_FOR_FLOATS

template <class T>
HWY_INLINE Vec<T> copysign(Vec<T> a, Vec<T> sign) {
  return hn::CopySign(a.raw, sign.raw);
}

template <class T>
HWY_INLINE Vec<T> fma(Vec<T> a, Vec<T> b, Vec<T> c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a.raw, b.raw, c.raw);
#else
  return lanewise<T, Vec<T>, Vec<T>>(scalar::fma, a, b, c);
#endif
}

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

// The library leaves unusual lanes to scalar code, ten times slower. These two keep the common
// ones from it: masked scores for exp, and negative bases for pow.
template <class T>
HWY_INLINE Vec<T> exp(Vec<T> a) {
  const auto vanishes = a < (sizeof(T) == 4 ? -104 : -746);
  return select(vanishes, Vec<T>(0), library_exp(select(vanishes, Vec<T>(0), a)));
}

template <class T>
HWY_INLINE Vec<T> pow(Vec<T> a, Vec<T> b) {
  const auto whole = trunc(b) == b;
  const Vec<T> size = library_pow(select(whole, magnitude(a), a), b);
  return select(whole && trunc(b * 0.5) != b * 0.5, copysign(size, a), size);
}

/// A quotient of 32-bit integers is exact in double. Unsigned ones are shifted into signed range.
template <class T>
HWY_INLINE Vec<T> quotient(Vec<T> a, Vec<T> b) {
  if constexpr (sizeof(T) == 8) {
    return lanewise<T, Vec<T>>(scalar::quotient<T>, a, b);
  } else {
    constexpr int32_t kFlip = kIsSigned<T> ? 0 : scalar::kSmallest<int32_t>;
    const hn::Half<Tag<int32_t>> half;
    const auto divide = [half](auto x, auto y) HWY_ATTR {
      const Vec<double> top = hn::PromoteTo(Tag<double>(), x);
      const Vec<double> bottom = hn::PromoteTo(Tag<double>(), y);
      if constexpr (kIsSigned<T>) return hn::DemoteTo(half, (top / bottom).raw);
      return hn::DemoteTo(half, (floor((top + 0x1p31) / (bottom + 0x1p31)) - 0x1p31).raw);
    };
    const auto x = (as<int32_t>(a) ^ kFlip).raw;
    const auto y = (as<int32_t>(b) ^ kFlip).raw;
    const Vec<int32_t> q =
        hn::Combine(Tag<int32_t>(), divide(hn::UpperHalf(half, x), hn::UpperHalf(half, y)),
                    divide(hn::LowerHalf(half, x), hn::LowerHalf(half, y)));
    return as<T>(q ^ kFlip);
  }
}

/// A 64-bit divisor that all lanes share, as a multiplication and shifts (Granlund and Montgomery,
/// "Division by Invariant Integers using Multiplication").
template <class T>
struct Divisor : Vec<T> {
  Divisor(T value) : Vec<T>(value) {
    const uint64_t size = value > 0 ? value : std::max<uint64_t>(-static_cast<uint64_t>(value), 1);
    const int bits = std::bit_width(size - 1);
    magic = ((((__uint128_t{1} << bits) - size) << 64) / size) + 1;
    first_shift = std::min(bits, 1);
    second_shift = std::max(bits - 1, 0);
  }

  uint64_t magic;
  int first_shift;
  int second_shift;
};

template <class T>
HWY_INLINE Vec<T> quotient(Vec<T> a, const Divisor<T>& b) {
  using Words = Vec<uint64_t>;
  const auto low_product = [](Words x, Words y) HWY_ATTR -> Words {
    return hn::MulEven(as<uint32_t>(x).raw, as<uint32_t>(y).raw);
  };
  const auto high = [](Words x) HWY_ATTR -> Words { return hn::ShiftRight<32>(x.raw); };
  const Words n = as<uint64_t>(kIsSigned<T> ? select(a < 0, -a, a) : a);
  const Words cross = low_product(high(n), b.magic) + high(low_product(n, b.magic));
  const Words carry = low_product(n, b.magic >> 32) + (cross & 0xffffffff);
  const Words top = low_product(high(n), b.magic >> 32) + high(cross) + high(carry);
  const Words sum = top + hn::ShiftRightSame((n - top).raw, b.first_shift);
  const Vec<T> q = as<T>(Words(hn::ShiftRightSame(sum.raw, b.second_shift)));
  return kIsSigned<T> ? select((a ^ b) < 0, -q, q) : q;
}

#include "scalar/formulas-inl.h"

/// Reads kLanes<Lane> stored values into lanes.
template <class Lane, class T>
HWY_INLINE auto load(const T* from) {
  const Tag<Lane> d;
  if constexpr (kIs<T, complex64_t>) {
    const hn::Rebind<float, Tag<Lane>> parts;
    hn::Vec<decltype(parts)> re;
    hn::Vec<decltype(parts)> im;
    hn::LoadInterleaved2(parts, reinterpret_cast<const float*>(from), re, im);
    return Complex(hn::PromoteTo(d, re), hn::PromoteTo(d, im));
  } else if constexpr (kIs<T, bfloat16_t>) {
    const auto bits = load<uint32_t>(reinterpret_cast<const uint16_t*>(from));
    return as<float>(Vec<uint32_t>(hn::ShiftLeft<16>(bits.raw)));
  } else if constexpr (kIs<T, bool>) {
    return load<Lane>(reinterpret_cast<const uint8_t*>(from));
  } else if constexpr (kIs<T, Lane>) {
    return Vec<Lane>(hn::LoadU(d, from));
  } else if constexpr (sizeof(Lane) == 8 * sizeof(T)) {
    const hn::Rebind<uint32_t, Tag<Lane>> middle;
    const hn::Rebind<T, Tag<Lane>> narrow;
    return Vec<Lane>(hn::PromoteTo(d, hn::PromoteTo(middle, hn::LoadU(narrow, from))));
  } else {
    using Stored = If<kIs<T, float16_t>, hwy::float16_t, T>;
    const hn::Rebind<Stored, Tag<Lane>> narrow;
    return Vec<Lane>(hn::PromoteTo(d, hn::LoadU(narrow, reinterpret_cast<const Stored*>(from))));
  }
}

template <class Lane>
HWY_INLINE Mask<Lane> load_mask(const bool* from) {
  return load<Lane>(from) != 0;
}

/// Rounds or truncates lanes to T, as scalar::cast does, and writes them.
template <class T, class Lane>
HWY_INLINE void store(Vec<Lane> lanes, T* to) {
  if constexpr (kIs<T, Lane>) {
    hn::StoreU(lanes.raw, Tag<Lane>(), to);
  } else if constexpr (kIs<T, bool>) {
    store(lanes != 0, to);
  } else if constexpr (kIs<T, bfloat16_t>) {
    // Highway 1.0.3 truncates.
    const Vec<uint32_t> bits = as<uint32_t>(lanes);
    const Vec<uint32_t> rounded = bits + 0x7fff + (Vec<uint32_t>(hn::ShiftRight<16>(bits.raw)) & 1);
    const Vec<float> kept = select(lanes == lanes, as<float>(rounded), as<float>(bits | 0x400000));
    const hn::Rebind<int16_t, Tag<Lane>> narrow;
    hn::StoreU(hn::DemoteTo(narrow, hn::ShiftRight<16>(as<int32_t>(kept).raw)), narrow,
               reinterpret_cast<int16_t*>(to));
  } else if constexpr (kIsFloat<Lane>) {
    using Stored = If<kIs<T, float16_t>, hwy::float16_t, T>;
    const hn::Rebind<Stored, Tag<Lane>> narrow;
    hn::StoreU(hn::DemoteTo(narrow, lanes.raw), narrow, reinterpret_cast<Stored*>(to));
  } else {
    const hn::Rebind<Bits<T>, Tag<Lane>> narrow;
    hn::StoreU(hn::TruncateTo(narrow, as<Bits<Lane>>(lanes).raw), narrow,
               reinterpret_cast<Bits<T>*>(to));
  }
}

template <class Lane>
HWY_INLINE void store(Mask<Lane> mask, bool* to) {
  const Vec<Lane> all = hn::VecFromMask(Tag<Lane>(), mask.raw);
  store(as<Bits<Lane>>(all) & 1, reinterpret_cast<uint8_t*>(to));
}

HWY_INLINE void store(Complex z, complex64_t* to) {
  const hn::Rebind<float, Tag<double>> parts;
  hn::StoreInterleaved2(hn::DemoteTo(parts, z.re.raw), hn::DemoteTo(parts, z.im.raw), parts,
                        reinterpret_cast<float*>(to));
}

#endif

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
