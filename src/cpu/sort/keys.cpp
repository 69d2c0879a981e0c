#include "cpu/sort/keys.h"

#include <algorithm>
#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sort/keys.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::sorting::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, 64 / sizeof(T)>;

// The mask of the items that remain, of at most 64.
HWY_INLINE uint64_t first_bits(size_t remaining) {
  return ~uint64_t{0} >> (64 - std::min<size_t>(remaining, 64));
}

// Marks and counts the items for which `test`, given the first of a vector, sets a lane.
template <class D, class Test>
HWY_INLINE size_t mark_where(D d, size_t count, uint64_t* masks, Test test) {
  size_t marked = 0;
  for (size_t i = 0; i < count; i += 64) {
    uint64_t mask = 0;
#pragma GCC unroll 8
    for (size_t lane = 0; lane < 64; lane += hn::Lanes(d)) {
      uint64_t bits = 0;
      hn::StoreMaskBits(d, test(i + lane), reinterpret_cast<uint8_t*>(&bits));
      mask |= bits << lane;
    }
    masks[i / 64] = mask &= first_bits(count - i);
    marked += hwy::PopCount(mask);
  }
  return marked;
}

template <class Key>
class Keys {
 public:
  static const KeyKernels* kernels() {
    static constexpr KeyKernels kKernels = {.size = sizeof(Key),
                                            .bounds = bounds,
                                            .mark_falls = mark_falls,
                                            .pack = pack,
                                            .narrow = narrow,
                                            .widen = widen,
                                            .mark = mark,
                                            .compress = compress};
    return &kKernels;
  }

 private:
  using D = Tag<Key>;
  using Signed = hn::RebindToSigned<D>;
  using V = hn::Vec<D>;
  static constexpr size_t kLanes = hn::MaxLanes(D());
  static constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);

  static HWY_INLINE V splat(uint64_t key) { return hn::Set(D(), static_cast<Key>(key)); }

  // Ranks keys from `origin` up, wrapping around, as signed numbers: every target compares those.
  static HWY_INLINE hn::Vec<Signed> rank_from(uint64_t origin, const Key* keys) {
    return hn::BitCast(Signed(), hn::Sub(hn::LoadU(D(), keys), splat(origin + kSign)));
  }

  static KeyRange bounds(const std::byte* data, size_t count, KeyRange window) {
    const auto* keys = reinterpret_cast<const Key*>(data);
    std::array<Key, 2 * kLanes> padded;
    if (count < padded.size()) {
      for (size_t i = 0; i < padded.size(); ++i) padded[i] = keys[std::min(i, count - 1)];
      keys = padded.data();
      count = padded.size();
    }
    const uint64_t low = window.first;
    const uint64_t high = window.last + 1;
    const Key* last = keys + count - 2 * kLanes;
    auto least = hn::Min(rank_from(low, last), rank_from(low, last + kLanes));
    auto most = hn::Max(rank_from(high, last), rank_from(high, last + kLanes));
    for (; keys < last; keys += 2 * kLanes) {
      least = hn::Min(least, hn::Min(rank_from(low, keys), rank_from(low, keys + kLanes)));
      most = hn::Max(most, hn::Max(rank_from(high, keys), rank_from(high, keys + kLanes)));
    }
    return {static_cast<Key>(hn::GetLane(hn::MinOfLanes(Signed(), least)) + low + kSign),
            static_cast<Key>(hn::GetLane(hn::MaxOfLanes(Signed(), most)) + high + kSign)};
  }

  static size_t mark_falls(const std::byte* data, size_t count, uint64_t* masks) {
    const auto* keys = reinterpret_cast<const Key*>(data);
    return mark_where(Signed(), count, masks, [keys](size_t i) HWY_ATTR {
      return hn::Gt(rank_from(0, keys + i), rank_from(0, keys + i + 1));
    });
  }

  static HWY_INLINE V clamp_rank(hn::Vec<Signed> rank, KeyRange range) {
    const auto first = hn::BitCast(Signed(), splat(range.first ^ kSign));
    const auto last = hn::BitCast(Signed(), splat(range.last ^ kSign));
    return hn::BitCast(D(), hn::Min(hn::Max(rank, first), last));
  }

  static void pack(const std::byte* data, size_t count, const Scale& given, int position_bits,
                   uint32_t* words) {
    using Words = std::conditional_t<sizeof(Key) == 8, hn::Rebind<uint32_t, D>, Tag<uint32_t>>;
    const Words d;
    const auto* keys = reinterpret_cast<const Key*>(data);
    [[maybe_unused]] const Scale scale = given;  // A copy, which the stores cannot alias.
    const auto position_mask = hn::Set(d, (1U << position_bits) - 1);
    const auto step = hn::And(hn::Set(d, hn::Lanes(d)), position_mask);
    auto positions = hn::And(hn::Iota(d, 0), position_mask);
    for (size_t i = 0; i < count; i += hn::Lanes(d)) {
      hn::Vec<Words> codes;
      if constexpr (sizeof(Key) == 2) {
        codes = hn::PromoteTo(d, hn::LoadU(hn::Rebind<Key, Words>(), keys + i));
      } else {
        const auto rank = rank_from(0, keys + i);
        const V sum = hn::Add(clamp_rank(rank, scale.lower), clamp_rank(rank, scale.upper));
        const V distance = hn::Sub(sum, splat(scale.lower.first + scale.upper.first));
        if constexpr (sizeof(Key) == 8) {
          codes = hn::TruncateTo(d, hn::ShiftRightSame(distance, scale.shift));
        } else {
          codes = hn::ShiftRightSame(distance, scale.shift);
        }
      }
      hn::StoreU(hn::Or(hn::ShiftLeftSame(codes, position_bits), positions), d, words + i);
      positions = hn::Add(positions, step);
    }
  }

  using Half = hwy::MakeNarrow<Key>;

  static void narrow(const std::byte* data, size_t count, uint64_t base, std::byte* distances) {
    const hn::Rebind<Half, D> half;
    for (size_t i = 0; i < count; i += kLanes) {
      const V keys = hn::LoadU(D(), reinterpret_cast<const Key*>(data) + i);
      hn::StoreU(hn::TruncateTo(half, hn::Sub(keys, splat(base))), half,
                 reinterpret_cast<Half*>(distances) + i);
    }
  }

  static void widen(const std::byte* distances, size_t count, uint64_t base, std::byte* data) {
    const hn::Rebind<Half, D> half;
    for (size_t i = 0; i < count; i += kLanes) {
      const V wide =
          hn::PromoteTo(D(), hn::LoadU(half, reinterpret_cast<const Half*>(distances) + i));
      hn::StoreU(hn::Add(wide, splat(base)), D(), reinterpret_cast<Key*>(data) + i);
    }
  }

  static size_t mark(const std::byte* data, size_t count, KeyRange range, uint64_t* masks) {
    const auto* keys = reinterpret_cast<const Key*>(data);
    return mark_where(Signed(), count, masks, [keys, range](size_t i) HWY_ATTR {
      const auto last_rank = hn::BitCast(Signed(), splat(range.width() ^ kSign));
      return hn::Not(hn::Gt(rank_from(range.first, keys + i), last_rank));
    });
  }

  // Moves the lanes whose bits are set to the front. For up to 8 lanes, Highway 1.0.3 as built by
  // GCC copies a table like this one to the stack for each vector.
  static HWY_INLINE V compress_lanes(V v, uint64_t bits) {
    if constexpr (kLanes > 8) {
      return hn::CompressBits(v, reinterpret_cast<const uint8_t*>(&bits));
    } else {
      alignas(64) static constexpr auto kOrders = [] {
        std::array<std::array<Key, kLanes>, size_t{1} << kLanes> orders{};
        for (size_t mask = 0; mask < orders.size(); ++mask) {
          for (size_t rest = mask, lane = 0; rest != 0; rest &= rest - 1) {
            orders[mask][lane++] = std::countr_zero(rest);
          }
        }
        return orders;
      }();
      return hn::TableLookupLanes(v, hn::SetTableIndices(D(), kOrders[bits].data()));
    }
  }

  static void compress(const std::byte* data, size_t first_position, size_t count,
                       const uint64_t* masks, size_t marked, std::byte* to) {
    const auto* items = reinterpret_cast<const Key*>(data);
    auto* out = reinterpret_cast<Key*>(to);
    const Key* end = out + marked;
    size_t i = 0;
    if constexpr (sizeof(Key) > 2) {
      const bool dense = marked > count / 16;
      for (; dense && end - out >= 64; i += 64) {
        const uint64_t mask = masks[i / 64];
#pragma GCC unroll 4
        for (size_t lane = 0; lane < 64; lane += kLanes) {
          const uint64_t bits = mask >> lane & first_bits(kLanes);
          const V v = items != nullptr
                          ? hn::LoadU(D(), items + i + lane)
                          : hn::Add(hn::Iota(D(), 0), splat(first_position + i + lane));
          hn::StoreU(compress_lanes(v, bits), D(), out);
          out += hwy::PopCount(bits);
        }
      }
    }
    for (; out != end; i += 64) {
      for (uint64_t rest = masks[i / 64]; rest != 0; rest &= rest - 1) {
        const size_t item = i + std::countr_zero(rest);
        *out++ = items != nullptr ? items[item] : static_cast<Key>(first_position + item);
      }
    }
  }
};

}  // namespace

const KeyKernels* find_kernels(size_t size) {
  if (size == 2) return Keys<uint16_t>::kernels();
  return size == 4 ? Keys<uint32_t>::kernels() : Keys<uint64_t>::kernels();
}

size_t mark_ties(const uint32_t* words, size_t count, int position_bits, uint64_t* masks) {
  return mark_where(Tag<uint32_t>(), count, masks, [=](size_t i) HWY_ATTR {
    const Tag<uint32_t> d;
    const auto change = hn::Xor(hn::LoadU(d, words + i), hn::LoadU(d, words + i + 1));
    return hn::Eq(hn::And(change, hn::Set(d, ~0U << position_bits)), hn::Zero(d));
  });
}

void unpack_positions(const uint32_t* words, size_t count, int position_bits, size_t length,
                      uint32_t* positions) {
  constexpr int kFractionBits = 20;
  const Tag<uint32_t> d;
  const uint32_t mask = (1U << position_bits) - 1;
  if (count < hn::Lanes(d)) {
    for (size_t i = 0; i < count; ++i) positions[i] = (words[i] & mask) % length;
    return;
  }
  const auto reciprocal =
      hn::Set(d, ((1U << kFractionBits) - 1) / static_cast<uint32_t>(length) + 1);
  for (size_t next = 0; next < count; next += hn::Lanes(d)) {
    const size_t i = std::min(next, count - hn::Lanes(d));
    auto v = hn::And(hn::LoadU(d, words + i), hn::Set(d, mask));
    if (length < count) {
      const auto rows = hn::ShiftRight<kFractionBits>(hn::Mul(v, reciprocal));
      v = hn::Sub(v, hn::Mul(rows, hn::Set(d, static_cast<uint32_t>(length))));
    }
    hn::StoreU(v, d, positions + i);
  }
}

}  // namespace wootz::cpu::sorting::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::sorting {

HWY_EXPORT(find_kernels);
HWY_EXPORT(mark_ties);
HWY_EXPORT(unpack_positions);

const KeyKernels& key_kernels(size_t size) { return *HWY_DYNAMIC_DISPATCH(find_kernels)(size); }

size_t mark_ties(const uint32_t* words, size_t count, int position_bits, uint64_t* masks) {
  return HWY_DYNAMIC_DISPATCH(mark_ties)(words, count, position_bits, masks);
}

void unpack_positions(const uint32_t* words, size_t count, int position_bits, size_t length,
                      uint32_t* positions) {
  HWY_DYNAMIC_DISPATCH(unpack_positions)(words, count, position_bits, length, positions);
}

}  // namespace wootz::cpu::sorting
#endif
