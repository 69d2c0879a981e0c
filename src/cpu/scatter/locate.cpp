#include "cpu/scatter/locate.h"

#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/scatter/locate.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::scatter::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The set bits of each byte, in rising order. Highway's own Compress copies such a table to the
// stack at every call in older releases.
constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> table = {};
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0, found = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][found++] = bit;
    }
  }
  return table;
}();

bool locate(const void* indices, Dtype dtype, int64_t length, Placement placement,
            uint32_t* slots) {
  const hn::CappedTag<int32_t, kLocateStep> d;
  const auto* words = static_cast<const int32_t*>(indices);
  const auto wrap = hn::Set(d, dtype == uint32 ? 0 : placement.extent);
  const auto last = hn::Set(d, placement.extent - 1);
  const auto scale = hn::Set(d, placement.scale);
  const auto stride = hn::Set(d, placement.step * static_cast<int32_t>(hn::Lanes(d)));
  auto offset =
      hn::Add(hn::Mul(hn::Iota(d, 0), hn::Set(d, placement.step)), hn::Set(d, placement.shift));
  auto outside = hn::Zero(d);  // In its sign bits.
  auto too_wide = hn::Zero(d);
  for (int64_t k = 0; k < length; k += hn::Lanes(d)) {
    auto index = hn::Zero(d);
    __builtin_prefetch(words + (dtype == int64 ? 2 * k : k) + 1024);
    if (dtype == int64) {
      auto high = index;
      hn::LoadInterleaved2(d, words + 2 * k, index, high);
      too_wide = hn::Or(too_wide, hn::Xor(high, hn::BroadcastSignBit(index)));
    } else {
      index = hn::LoadU(d, words + k);
    }
    const auto slot = hn::Add(index, hn::And(hn::BroadcastSignBit(index), wrap));
    outside = hn::Or(outside, hn::Or(slot, hn::Sub(last, slot)));
    hn::StoreU(hn::Add(hn::Mul(slot, scale), offset), d, reinterpret_cast<int32_t*>(slots) + k);
    offset = hn::Add(offset, stride);
  }
  return hn::AllTrue(d, hn::Eq(hn::Or(hn::BroadcastSignBit(outside), too_wide), hn::Zero(d)));
}

int64_t keep_below(uint32_t width, int64_t length, uint32_t* slots, uint32_t* positions) {
  const hn::CappedTag<uint32_t, 8> d;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  auto first = hn::Zero(d);
  int64_t kept = 0;
  for (int64_t k = 0; k < length; k += hn::Lanes(d)) {
    const auto slot = hn::LoadU(d, slots + k);
    uint8_t inside[8];
    hn::StoreMaskBits(d, hn::Lt(slot, hn::Set(d, width)), inside);
    const auto lanes = hn::PromoteTo(d, hn::LoadU(bytes, kSetBits[inside[0]].data()));
    hn::StoreU(hn::TableLookupLanes(slot, hn::IndicesFromVec(d, lanes)), d, slots + kept);
    hn::StoreU(hn::Add(first, lanes), d, positions + kept);
    kept += std::popcount(inside[0]);
    first = hn::Add(first, hn::Set(d, hn::Lanes(d)));
  }
  return kept;
}

}  // namespace wootz::cpu::scatter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::scatter {

HWY_EXPORT(locate);
HWY_EXPORT(keep_below);

bool locate(const void* indices, Dtype dtype, int64_t length, Placement placement,
            uint32_t* slots) {
  return HWY_DYNAMIC_DISPATCH(locate)(indices, dtype, length, placement, slots);
}

int64_t keep_below(uint32_t width, int64_t length, uint32_t* slots, uint32_t* positions) {
  return HWY_DYNAMIC_DISPATCH(keep_below)(width, length, slots, positions);
}

}  // namespace wootz::cpu::scatter
#endif
