#include "cpu/scatter/locate.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/scatter/locate.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::scatter::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

bool locate(const void* indices, Dtype dtype, int64_t length, int32_t extent, uint32_t shift,
            uint32_t* slots) {
  const hn::CappedTag<int32_t, kLocateStep> d;
  const auto* words = static_cast<const int32_t*>(indices);
  const auto wrap = hn::Set(d, dtype == uint32 ? 0 : extent);
  const auto last = hn::Set(d, extent - 1);
  const auto offset = hn::Set(d, static_cast<int32_t>(shift));
  auto outside = hn::Zero(d);  // In its sign bits.
  auto too_wide = hn::Zero(d);
  for (int64_t k = 0; k < length; k += hn::Lanes(d)) {
    auto index = hn::Zero(d);
    if (dtype == int64) {
      auto high = index;
      hn::LoadInterleaved2(d, words + 2 * k, index, high);
      too_wide = hn::Or(too_wide, hn::Xor(high, hn::BroadcastSignBit(index)));
    } else {
      index = hn::LoadU(d, words + k);
    }
    const auto slot = hn::Add(index, hn::And(hn::BroadcastSignBit(index), wrap));
    outside = hn::Or(outside, hn::Or(slot, hn::Sub(last, slot)));
    hn::StoreU(hn::Add(slot, offset), d, reinterpret_cast<int32_t*>(slots) + k);
  }
  return hn::AllTrue(d, hn::Eq(hn::Or(hn::BroadcastSignBit(outside), too_wide), hn::Zero(d)));
}

int64_t keep_below(uint32_t width, int64_t length, uint32_t* slots, uint32_t* positions) {
  const hn::CappedTag<uint32_t, kLocateStep> d;
  auto position = hn::Iota(d, 0);
  int64_t kept = 0;
  for (int64_t k = 0; k < length; k += hn::Lanes(d)) {
    const auto slot = hn::LoadU(d, slots + k);
    const auto inside = hn::Lt(slot, hn::Set(d, width));
    hn::StoreU(hn::Compress(slot, inside), d, slots + kept);
    hn::StoreU(hn::Compress(position, inside), d, positions + kept);
    kept += hn::CountTrue(d, inside);
    position = hn::Add(position, hn::Set(d, hn::Lanes(d)));
  }
  return kept;
}

}  // namespace wootz::cpu::scatter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::scatter {

HWY_EXPORT(locate);
HWY_EXPORT(keep_below);

bool locate(const void* indices, Dtype dtype, int64_t length, int32_t extent, uint32_t shift,
            uint32_t* slots) {
  return HWY_DYNAMIC_DISPATCH(locate)(indices, dtype, length, extent, shift, slots);
}

int64_t keep_below(uint32_t width, int64_t length, uint32_t* slots, uint32_t* positions) {
  return HWY_DYNAMIC_DISPATCH(keep_below)(width, length, slots, positions);
}

}  // namespace wootz::cpu::scatter
#endif
