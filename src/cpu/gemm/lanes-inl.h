// Vectors of the type that a product sums in, and loads into them from each real dtype.
#if defined(WOOTZ_CPU_GEMM_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_GEMM_LANES_INL_H
#undef WOOTZ_CPU_GEMM_LANES_INL_H
#else
#define WOOTZ_CPU_GEMM_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "scalar/cast.h"

// An array of vectors stays in registers only if each loop over it is unrolled.
#define WOOTZ_UNROLLED _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class S>
using Sum = scalar::Wide<S>;
template <class T>
using Lanes = hn::ScalableTag<T>;
template <class T>
inline constexpr int64_t kLaneCount = hn::MaxLanes(Lanes<T>());

template <class S>
using HalfLane = scalar::If<scalar::kIs<S, float16_t>, hwy::float16_t, hwy::bfloat16_t>;

template <class S>
HWY_INLINE auto load_all(const S* from) {
  const Lanes<Sum<S>> d;
  if constexpr (!scalar::kIsHalf<S>) {
    return hn::LoadU(d, from);
  } else if constexpr (kLaneCount<float> == 1) {
    return hn::Set(d, scalar::cast<float>(*from));
  } else {
    const hn::Rebind<HalfLane<S>, Lanes<float>> half;
    return hn::PromoteTo(d, hn::LoadU(half, reinterpret_cast<const HalfLane<S>*>(from)));
  }
}

// Highway allows that AVX2's masked loads may fault in the lanes that they skip, but only a
// sanitizer objects to them.
inline constexpr bool kMaskedLoads =
    (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2) && !HWY_IS_ASAN;

/// The first `count` 16-bit lanes, at least one. Only for kMaskedLoads.
template <class D>
HWY_INLINE auto load_first_halves(D d, const void* from, int64_t count) {
  const auto* bits = static_cast<const uint16_t*>(from);
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(d, count), d, bits);
#else  // Masks are for pairs, so the last element comes by itself.
  const hn::Repartition<uint32_t, D> pairs;
  const auto most =
      hn::MaskedLoad(hn::FirstN(pairs, count / 2), pairs, static_cast<const uint32_t*>(from));
  const auto is_last = hn::Eq(hn::Iota(d, 1), hn::Set(d, count));
  return hn::IfThenElse(is_last, hn::Set(d, bits[count - 1]), hn::BitCast(d, most));
#endif
}

/// The first `count` bfloat16, at least one, two to a lane. The others are 0.
template <class D>
HWY_INLINE auto load_first_pairs(D d, const bfloat16_t* from, int64_t count) {
  if constexpr (kMaskedLoads) {
    return hn::BitCast(d, load_first_halves(hn::Repartition<uint16_t, D>(), from, count));
  } else {
    float padded[kLaneCount<float>] = {};
    std::memcpy(padded, from, count * sizeof *from);
    return hn::LoadU(d, padded);
  }
}

/// The first lanes of a vector of T, at least one. Its loads and stores touch no other element.
template <class T>
class Prefix {
 public:
  HWY_INLINE explicit Prefix(int64_t count) : count_(count), mask_(hn::FirstN(Lanes<T>(), count)) {}

  /// The other lanes are 0.
  template <class S>
  HWY_INLINE auto load(const S* from) const {
    const Lanes<T> d;
    if constexpr (kLaneCount<T> == 1) {
      return load_all(from);
    } else if constexpr (!kMaskedLoads) {
      S padded[kLaneCount<T>] = {};
      std::copy_n(from, count_, padded);
      return load_all(padded);
    } else if constexpr (scalar::kIsHalf<S>) {
      const hn::Rebind<uint16_t, Lanes<T>> half;
#if HWY_TARGET == HWY_AVX3  // Its masks do not depend on the size of a lane.
      const auto bits = hn::MaskedLoad(hn::Mask<decltype(half)>{mask_.raw}, half,
                                       reinterpret_cast<const uint16_t*>(from));
#else
      const auto bits = load_first_halves(half, from, count_);
#endif
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<HalfLane<S>, Lanes<T>>(), bits));
    } else {
      return hn::MaskedLoad(mask_, d, from);
    }
  }

  HWY_INLINE void store(hn::Vec<Lanes<T>> v, T* to) const {
    if (HWY_TARGET != HWY_AVX3 && count_ == kLaneCount<T>) return hn::StoreU(v, Lanes<T>(), to);
    hn::BlendedStore(v, mask_, Lanes<T>(), to);
  }

 private:
  int64_t count_;
  hn::Mask<Lanes<T>> mask_;
};

#if HWY_TARGET != HWY_SCALAR
/// Adds the halves of a vector until it has 16 bytes.
template <class D>
HWY_INLINE auto sum_blocks(D /*d*/, hn::Vec<D> v) {
  if constexpr (sizeof v <= 16) {
    return v;
  } else {
    const hn::Half<D> half;
    return sum_blocks(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}
#endif

/// The sum of the lanes of each of four vectors.
template <class T, class V>
HWY_INLINE void sum_lanes(const V (&v)[4], T* totals) {
#if HWY_TARGET == HWY_SCALAR
  for (int j = 0; j < 4; ++j) totals[j] = hn::GetLane(v[j]);
#else
  const Lanes<T> d;
  const auto merge = [d](V a, V b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
  };
  const hn::Full128<T> block;
  if constexpr (sizeof(T) == 4) {
    hn::StoreU(sum_blocks(d, merge(merge(v[0], v[2]), merge(v[1], v[3]))), block, totals);
  } else {
    hn::StoreU(sum_blocks(d, merge(v[0], v[1])), block, totals);
    hn::StoreU(sum_blocks(d, merge(v[2], v[3])), block, totals + 2);
  }
#endif
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
