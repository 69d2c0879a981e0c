#include "cpu/sort/format.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sort/format.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::sorting::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using order::Encoding;

// order::key_of and order::bits_of, on vectors.
template <class Bits, Encoding kEncoding>
class Codec {
 public:
  static const Format& format() {
    static const Format format = {.encoding = kEncoding,
                                  .element_size = sizeof(Bits),
                                  .keys = key_kernels(sizeof(Key)),
                                  .encode = encode,
                                  .decode = decode,
                                  .group_extremes = group_extremes};
    return format;
  }

 private:
  using Key = std::conditional_t<sizeof(Bits) == 1, uint16_t, Bits>;
  using D = hn::CappedTag<Key, 64 / sizeof(Key)>;
  using Signed = hn::RebindToSigned<D>;
  using V = hn::Vec<D>;
  static constexpr size_t kLanes = hn::MaxLanes(D());
  static constexpr Key kSign = order::kSign<Bits>;
  static constexpr size_t kPrefetchBytes = 2048;

  static HWY_INLINE V load(const Bits* elements) {
    if constexpr (sizeof(Bits) == 1) {
      return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<Bits, D>(), elements));
    } else {
      return hn::LoadU(D(), elements);
    }
  }

  static HWY_INLINE void store(V bits, Bits* elements) {
    const hn::Rebind<Bits, D> narrow;
    if constexpr (sizeof(Bits) == 1) {
      hn::StoreU(hn::DemoteTo(narrow, hn::BitCast(Signed(), bits)), narrow, elements);
    } else {
      hn::StoreU(bits, narrow, elements);
    }
  }

  static HWY_INLINE V absolute(V v) { return hn::BitCast(D(), hn::Abs(hn::BitCast(Signed(), v))); }

  static HWY_INLINE V nan_lanes(V bits, Key infinity = order::infinity<Key>(kEncoding)) {
    const auto magnitude = hn::BitCast(Signed(), hn::AndNot(hn::Set(D(), kSign), bits));
    const auto is_nan = hn::Gt(magnitude, hn::BitCast(Signed(), hn::Set(D(), infinity)));
    return hn::BitCast(D(), hn::VecFromMask(Signed(), is_nan));
  }

  // A negative float is kSign + magnitude, so its absolute value as an integer is its key.
  static HWY_INLINE V float_key(V bits, V nans) {
    return hn::Or(hn::Or(absolute(bits), hn::AndNot(bits, hn::Set(D(), kSign))), nans);
  }

  static HWY_INLINE V key_of(V bits) {
    if constexpr (kEncoding == Encoding::unsigned_integer) {
      return bits;
    } else if constexpr (kEncoding == Encoding::signed_integer) {
      return hn::Xor(bits, hn::Set(D(), kSign));
    } else if constexpr (kEncoding == Encoding::complex) {
      // Each part in turn takes the upper half of a lane.
      constexpr Key kInfinity = Key{order::infinity<uint32_t>(Encoding::ieee)} << 32;
      const V upper = hn::Set(D(), order::kLast<Key> << 32);
      const V real = hn::ShiftLeft<32>(bits);
      const V imaginary = hn::And(bits, upper);
      const V real_nans = nan_lanes(real, kInfinity);
      const V imaginary_nans = nan_lanes(imaginary, kInfinity);
      const V real_key = hn::And(float_key(real, real_nans), upper);
      return hn::IfVecThenElse(
          hn::AndNot(real_nans, imaginary_nans),
          hn::Or(hn::ShiftLeft<1>(upper), hn::ShiftRight<32>(real_key)),
          hn::Or(real_key, hn::ShiftRight<32>(float_key(imaginary, imaginary_nans))));
    } else {
      return float_key(bits, nan_lanes(bits));
    }
  }

  static HWY_INLINE V bits_of(V key) {
    if constexpr (order::is_integral(kEncoding)) {
      return key_of(key);
    } else {
      const V sign = hn::Set(D(), kSign);
      return hn::Or(absolute(hn::Xor(key, sign)), hn::AndNot(key, sign));
    }
  }

  static bool encode(const std::byte* from, size_t count, std::byte* to) {
    const auto* elements = reinterpret_cast<const Bits*>(from);
    auto* keys = reinterpret_cast<Key*>(to);
    if (count < kLanes) {
      for (size_t i = 0; i < count; ++i) keys[i] = order::key_of(elements[i], kEncoding);
      return order::is_integral(kEncoding);
    }
    V lost = hn::Zero(D());
    for (size_t i = 0; i < count - kLanes; i += kLanes) encode_vector(elements + i, keys + i, lost);
    encode_vector(elements + count - kLanes, keys + count - kLanes, lost);
    return kEncoding != Encoding::complex && hn::AllTrue(D(), hn::Eq(lost, hn::Zero(D())));
  }

  static HWY_INLINE void encode_vector(const Bits* elements, Key* keys, [[maybe_unused]] V& lost) {
    const V bits = load(elements);
    hn::StoreU(key_of(bits), D(), keys);
    if constexpr (kEncoding == Encoding::ieee || kEncoding == Encoding::bfloat) {
      const V negative_zeros = hn::VecFromMask(D(), hn::Eq(bits, hn::Set(D(), kSign)));
      lost = hn::Or(lost, hn::Or(nan_lanes(bits), negative_zeros));
    }
  }

  static void decode(const std::byte* from, size_t count, std::byte* to) {
    const auto* keys = reinterpret_cast<const Key*>(from);
    auto* elements = reinterpret_cast<Bits*>(to);
    if (count < kLanes) {
      for (size_t i = 0; i < count; ++i) elements[i] = order::bits_of<Bits>(keys[i], kEncoding);
      return;
    }
    const size_t last = count - kLanes;
    for (size_t i = 0; i < last; i += kLanes)
      store(bits_of(hn::LoadU(D(), keys + i)), elements + i);
    store(bits_of(hn::LoadU(D(), keys + last)), elements + last);
  }

  static void group_extremes(const std::byte* from, size_t count, size_t group, bool largest,
                             std::byte* to) {
    const auto* elements = reinterpret_cast<const Bits*>(from);
    auto* keys = reinterpret_cast<Key*>(to);
    const Key flip = largest ? 0 : order::kLast<Key>;
    const V flips = hn::Set(D(), flip);
    size_t i = 0;
    while (i + group <= count) {
      V best = hn::Zero(D());
      for (const size_t end = i + group; i < end; i += kMinGroup) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < kMinGroup; lane += kLanes) {
          const Bits* next = elements + i + lane;
          if (lane * sizeof(Bits) % 64 == 0)
            __builtin_prefetch(next + kPrefetchBytes / sizeof(Bits));
          best = hn::Max(best, hn::Xor(key_of(load(next)), flips));
        }
      }
      *keys++ = hn::GetLane(hn::MaxOfLanes(D(), best)) ^ flip;
    }
    if (i == count) return;
    Key best = 0;
    for (; i < count; ++i) best = std::max<Key>(best, order::key_of(elements[i], kEncoding) ^ flip);
    *keys = best ^ flip;
  }
};

template <Encoding kEncoding>
const Format& format_of_size(size_t size) {
  if constexpr (order::is_integral(kEncoding)) {
    if (size == 1) return Codec<uint8_t, kEncoding>::format();
  }
  if (size == 2) return Codec<uint16_t, kEncoding>::format();
  return size == 4 ? Codec<uint32_t, kEncoding>::format() : Codec<uint64_t, kEncoding>::format();
}

}  // namespace

const Format* find_format(Encoding encoding, size_t size) {
  switch (encoding) {
    case Encoding::unsigned_integer:
      return &format_of_size<Encoding::unsigned_integer>(size);
    case Encoding::signed_integer:
      return &format_of_size<Encoding::signed_integer>(size);
    case Encoding::ieee:
      return &format_of_size<Encoding::ieee>(size);
    case Encoding::bfloat:
      return &Codec<uint16_t, Encoding::bfloat>::format();
    case Encoding::complex:
      break;
  }
  return &Codec<uint64_t, Encoding::complex>::format();
}

}  // namespace wootz::cpu::sorting::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::sorting {

HWY_EXPORT(find_format);

const Format& format_of(order::Encoding encoding, size_t element_size) {
  return *HWY_DYNAMIC_DISPATCH(find_format)(encoding, element_size);
}

}  // namespace wootz::cpu::sorting
#endif
