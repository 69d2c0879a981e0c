// Vectors of the type that a product sums in, and loads into them from each real dtype.
#if defined(WOOTZ_CPU_GEMM_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_GEMM_LANES_INL_H
#undef WOOTZ_CPU_GEMM_LANES_INL_H
#else
#define WOOTZ_CPU_GEMM_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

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
      const auto bits = load_bits(reinterpret_cast<const uint16_t*>(from));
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
  HWY_INLINE auto load_bits(const uint16_t* from) const {
    const hn::Rebind<uint16_t, Lanes<T>> d;
#if HWY_TARGET == HWY_AVX3
    return hn::MaskedLoad(hn::Mask<decltype(d)>{mask_.raw}, d, from);
#else  // Masks are for pairs, so the last element comes by itself.
    const hn::Repartition<uint32_t, decltype(d)> pairs;
    const auto most = hn::MaskedLoad(hn::FirstN(pairs, count_ / 2), pairs,
                                     reinterpret_cast<const uint32_t*>(from));
    const auto is_last = hn::Eq(hn::Iota(d, 1), hn::Set(d, count_));
    return hn::IfThenElse(is_last, hn::Set(d, from[count_ - 1]), hn::BitCast(d, most));
#endif
  }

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
