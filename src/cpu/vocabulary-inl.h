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
#include <numbers>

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
using Narrow = If<kIs<T, bool>, uint8_t, If<kIsInteger<T>, T, Wide<T> > >;

template <class T>
struct Mask {
  HWY_INLINE Mask operator&&(Mask b) const { return {hn::And(raw, b.raw)}; }
  HWY_INLINE Mask operator||(Mask b) const { return {hn::Or(raw, b.raw)}; }
  HWY_INLINE Mask operator!=(Mask b) const { return {hn::Xor(raw, b.raw)}; }
  HWY_INLINE Mask operator!() const { return {hn::Not(raw)}; }

  hn::Mask<Tag<T> > raw;
};

template <class T>
struct Vec {
  using Lane = T;

  HWY_INLINE Vec(hn::Vec<Tag<T> > lanes) : raw(lanes) {}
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

  hn::Vec<Tag<T> > raw;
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
  using Array = std::array<T, kLanes<T> >;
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
  return lanewise<T, Vec<T>, Vec<T> >(scalar::fma, a, b, c);
#endif
}

#include "cpu/division-inl.h"
#include "cpu/functions-inl.h"
// The formulas come after their vocabulary.
#include "scalar/formulas-inl.h"

/// Reads kLanes<Lane> stored values into lanes.
template <class Lane, class T>
HWY_INLINE auto load(const T* from) {
  const Tag<Lane> d;
  if constexpr (kIs<T, complex64_t>) {
    const hn::Rebind<float, Tag<Lane> > parts;
    hn::Vec<decltype(parts)> re;
    hn::Vec<decltype(parts)> im;
    hn::LoadInterleaved2(parts, reinterpret_cast<const float*>(from), re, im);
    return Complex(hn::PromoteTo(d, re), hn::PromoteTo(d, im));
  } else if constexpr (kIs<T, bfloat16_t>) {
    const auto bits = load<uint32_t>(reinterpret_cast<const Bits<T>*>(from));
    return as<float>(Vec<uint32_t>(hn::ShiftLeft<16>(bits.raw)));
  } else if constexpr (kIs<T, bool>) {
    return load<Lane>(reinterpret_cast<const uint8_t*>(from));
  } else if constexpr (kIs<T, Lane>) {
    return Vec<Lane>(hn::LoadU(d, from));
  } else if constexpr (sizeof(Lane) == 8 * sizeof(T)) {
    const hn::Rebind<uint32_t, Tag<Lane> > middle;
    const hn::Rebind<T, Tag<Lane> > narrow;
    return Vec<Lane>(hn::PromoteTo(d, hn::PromoteTo(middle, hn::LoadU(narrow, from))));
  } else {
    using Stored = If<kIs<T, float16_t>, hwy::float16_t, T>;
    const hn::Rebind<Stored, Tag<Lane> > narrow;
    return Vec<Lane>(hn::PromoteTo(d, hn::LoadU(narrow, reinterpret_cast<const Stored*>(from))));
  }
}

template <class Lane>
HWY_INLINE Mask<Lane> load_mask(const bool* from) {
  return load<Lane>(from) != 0;
}

/// The nearest bfloat16 in the upper half of each lane; Highway 1.0.3 truncates. A NaN must have no
/// low bits that could carry, and one that arithmetic makes of bfloat16 operands has none.
HWY_INLINE Vec<int32_t> bfloat16_rounded(Vec<float> lanes) {
  const Vec<int32_t> bits = as<int32_t>(lanes);
  return bits + 0x7fff + (Vec<int32_t>(hn::ShiftRight<16>(bits.raw)) & 1);
}

/// Two vectors' worth of bfloat16 split into even and odd elements, which needs no shuffle.
template <bool odd>
HWY_INLINE Vec<float> load_alternate(const bfloat16_t* from) {
  const Vec<uint32_t> pairs = as<uint32_t>(load<uint16_t>(reinterpret_cast<const uint16_t*>(from)));
  return as<float>(odd ? pairs & 0xffff0000 : Vec<uint32_t>(hn::ShiftLeft<16>(pairs.raw)));
}

HWY_INLINE void store_alternate(Vec<float> even, Vec<float> odd, bfloat16_t* to) {
  const Vec<int32_t> low = hn::ShiftRight<16>(bfloat16_rounded(even).raw);
  hn::StoreU(hn::OddEven(as<uint16_t>(bfloat16_rounded(odd)).raw, as<uint16_t>(low).raw),
             Tag<uint16_t>(), reinterpret_cast<uint16_t*>(to));
}

/// Rounds or truncates lanes to T, as scalar::cast does, and writes them.
template <class T, class Lane>
HWY_INLINE void store(Vec<Lane> lanes, T* to) {
  if constexpr (kIs<T, Lane>) {
    hn::StoreU(lanes.raw, Tag<Lane>(), to);
  } else if constexpr (kIs<T, bool>) {
    store(lanes != 0, to);
  } else if constexpr (kIs<T, bfloat16_t>) {
    const hn::Rebind<int16_t, Tag<Lane> > narrow;
    hn::StoreU(hn::DemoteTo(narrow, hn::ShiftRight<16>(bfloat16_rounded(lanes).raw)), narrow,
               reinterpret_cast<int16_t*>(to));
  } else if constexpr (kIsFloat<Lane>) {
    using Stored = If<kIs<T, float16_t>, hwy::float16_t, T>;
    const hn::Rebind<Stored, Tag<Lane> > narrow;
    hn::StoreU(hn::DemoteTo(narrow, lanes.raw), narrow, reinterpret_cast<Stored*>(to));
  } else {
    const hn::Rebind<Bits<T>, Tag<Lane> > narrow;
    hn::StoreU(hn::TruncateTo(narrow, as<Bits<Lane> >(lanes).raw), narrow,
               reinterpret_cast<Bits<T>*>(to));
  }
}

template <class Lane>
HWY_INLINE void store(Mask<Lane> mask, bool* to) {
  const Vec<Lane> all = hn::VecFromMask(Tag<Lane>(), mask.raw);
  store(as<Bits<Lane> >(all) & 1, reinterpret_cast<uint8_t*>(to));
}

HWY_INLINE void store(Complex z, complex64_t* to) {
  const hn::Rebind<float, Tag<double> > parts;
  hn::StoreInterleaved2(hn::DemoteTo(parts, z.re.raw), hn::DemoteTo(parts, z.im.raw), parts,
                        reinterpret_cast<float*>(to));
}

#endif

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
