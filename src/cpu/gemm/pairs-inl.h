// Lanes that hold two bfloat16. Only the kernels for AVX-512 use them.
#if defined(WOOTZ_CPU_GEMM_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_GEMM_PAIRS_INL_H
#undef WOOTZ_CPU_GEMM_PAIRS_INL_H
#else
#define WOOTZ_CPU_GEMM_PAIRS_INL_H
#endif

#include "cpu/gemm/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {
namespace {

// What a lane of `a` and `b` holds: one term, or two bfloat16 that one instruction multiplies, or
// two that are split into float32. The pair's upper half is added first.
enum class Factors : uint8_t { single, paired, split };

template <bool upper, class V>
HWY_INLINE V half_of(V pairs) {
  const Lanes<uint32_t> d;
  const auto bits = hn::BitCast(d, pairs);
  return hn::BitCast(Lanes<float>(),
                     upper ? hn::And(bits, hn::Set(d, 0xFFFF0000U)) : hn::ShiftLeft<16>(bits));
}

template <Factors factors, class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (factors == Factors::paired) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  } else if constexpr (factors == Factors::split) {
    sum = hn::MulAdd(half_of<true>(a), half_of<true>(b), sum);
    return hn::MulAdd(half_of<false>(a), half_of<false>(b), sum);
  } else {
    return hn::MulAdd(a, b, sum);
  }
}

// The first `count` bfloat16, two to a lane. The others are 0.
template <class D>
HWY_INLINE auto load_first_pairs(D d, const void* from, int64_t count) {
  const hn::Repartition<uint16_t, D> halves;
  return hn::BitCast(
      d, hn::MaskedLoad(hn::FirstN(halves, count), halves, static_cast<const uint16_t*>(from)));
}

// The least magnitude of some bfloat16 that are not 0. Subtracting 1 from twice the bits drops the
// sign, and makes 0 the largest.
template <class D = Lanes<uint16_t>>
struct Least {
  template <class V>
  HWY_INLINE void see(V values) {
    const auto bits = hn::BitCast(D(), values);
    keys = hn::Min(keys, hn::Sub(hn::Add(bits, bits), hn::Set(D(), 1)));
  }
  HWY_INLINE bool is_below(int exponent) const {
    return !hn::AllFalse(D(), hn::Lt(keys, hn::Set(D(), (exponent << 8) - 1)));
  }
  HWY_INLINE int exponent() const { return (hn::GetLane(hn::MinOfLanes(D(), keys)) + 1) >> 8; }

  hn::Vec<D> keys;
};

}  // namespace
}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
