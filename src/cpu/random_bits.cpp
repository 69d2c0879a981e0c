#include "core/routines/random_bits.h"

#include <cstring>

#include "core/shape.h"
#include "core/threads.h"
#include "cpu/stages.h"
#include "scalar/threefry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/random_bits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {
namespace {

// The counters in each turn of the loop: several vectors, whose chains of rounds overlap.
constexpr uint32_t kLanes = HWY_TARGET == HWY_AVX3 ? 16 : 8;
constexpr uint32_t kChains = 4;
constexpr uint32_t kCounters = kChains * kLanes;

template <class T>
HWY_INLINE T from_word(uint32_t word) {
  if constexpr (std::is_same_v<T, float>) {
    const float fraction = static_cast<float>(word) * scalar::kWordScale;
    return fraction < scalar::kBelowOne ? fraction : scalar::kBelowOne;
  }
  return word;
}

// The compiler vectorises this loop, for each instruction set.
template <class T>
HWY_INLINE void encrypt(RandomBits work, uint32_t x0, uint32_t y0, T* first, T* second) {
  const uint32_t key0 = work.key[0];
  const uint32_t key1 = work.key[1];
#pragma omp simd
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
#pragma GCC unroll kChains
    for (uint32_t chain = 0; chain < kChains; ++chain) {
      const size_t i = size_t{chain} * kLanes + lane;
      uint32_t x = x0 + chain * kLanes + lane;
      uint32_t y = y0 + chain * kLanes + lane;
      scalar::threefry(key0, key1, x, y);
      first[i] = from_word<T>(x);
      second[i] = from_word<T>(y);
    }
  }
}

template <class T>
void generate_typed(RandomBits work, int64_t size, int64_t begin, int64_t end, T* out) {
  const int64_t half = ceil_div(size, 2);
  const int64_t pairs = std::min(end, size / 2);
  T spare[2][kCounters];
  for (int64_t i = begin; i < pairs; i += kCounters) {
    const bool whole = pairs - i >= kCounters;
    encrypt(work, i, half + i, whole ? out + i : spare[0], whole ? out + half + i : spare[1]);
    if (whole) continue;
    std::copy_n(spare[0], pairs - i, out + i);
    std::copy_n(spare[1], pairs - i, out + half + i);
  }
  if (pairs == end) return;
  uint32_t x = pairs;
  uint32_t y = 0;
  scalar::threefry(work.key[0], work.key[1], x, y);
  out[pairs] = from_word<T>(x);
}

}  // namespace

// Fills what the counters [begin, end) give of an output of `size` elements.
void generate(RandomBits work, int64_t size, int64_t begin, int64_t end, const Operand& out) {
  if (out.dtype == float32) {
    generate_typed(work, size, begin, end, reinterpret_cast<float*>(out.data));
  } else {
    generate_typed(work, size, begin, end, reinterpret_cast<uint32_t*>(out.data));
  }
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(generate);

void run(const Stage& stage, const RoutineStage& /*call*/, const RandomBits& work) {
  constexpr int64_t kTaskCounters = 1 << 14;
  RandomBits keyed = work;
  if (!stage.inputs.empty()) std::memcpy(keyed.key.data(), stage.inputs[0].data, sizeof keyed.key);
  const int64_t size = extent_product(stage.shape, 0, stage.shape.size());
  parallel_ranges(ceil_div(size, 2), kTaskCounters, [&](int64_t begin, int64_t end, int) {
    HWY_DYNAMIC_DISPATCH(generate)(keyed, size, begin, end, stage.outputs[0]);
  });
}

}  // namespace wootz::cpu
#endif
