// Moves lines between matrices and bundles.

#include <algorithm>

#include "cpu/fourier/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fourier/transfers.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include "cpu/fourier/point-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::fourier::HWY_NAMESPACE {
namespace {

// Hardware prefetchers do not follow a column from page to page.
constexpr int64_t kRowsAhead = 12;

// These two touch no memory beyond `count` floats.
HWY_INLINE Vec load_first(const float* from, int64_t count) {
  if (count >= kLanes) return hn::LoadU(Tag(), from);
#if HWY_ARCH_X86
  return hn::MaskedLoad(hn::FirstN(Tag(), count), Tag(), from);
#else
  float lanes[kLanes] = {};
  std::copy_n(from, count, lanes);
  return hn::LoadU(Tag(), lanes);
#endif
}

HWY_INLINE void store_first(Vec v, float* to, int64_t count) {
  if (count >= kLanes) return hn::StoreU(v, Tag(), to);
#if HWY_ARCH_X86
  hn::BlendedStore(v, hn::FirstN(Tag(), count), Tag(), to);
#else
  float lanes[kLanes];
  hn::StoreU(v, Tag(), lanes);
  std::copy_n(lanes, count, to);
#endif
}

// A round of perfect shuffles for each bit of a lane's number transposes a square.
HWY_INLINE void transpose([[maybe_unused]] Vec (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  constexpr int64_t kHalf = kLanes / 2;
  const Tag d;
#pragma GCC unroll 4
  for (int64_t round = 1; round < kLanes; round *= 2) {
    Vec next[kLanes];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kHalf; ++i) {
      if constexpr (kLanes != 8) {
        next[i] = hn::ConcatEven(d, square[2 * i + 1], square[2 * i]);
        next[i + kHalf] = hn::ConcatOdd(d, square[2 * i + 1], square[2 * i]);
      } else if (round == 1) {  // AVX2 shuffles either whole halves or within them.
        next[i] = hn::ConcatLowerLower(d, square[i + kHalf], square[i]);
        next[i + kHalf] = hn::ConcatUpperUpper(d, square[i + kHalf], square[i]);
      } else {
        const int64_t from = i / 2 * 4 + i % 2;
        next[2 * i] = hn::InterleaveLower(d, square[from], square[from + 2]);
        next[2 * i + 1] = hn::InterleaveUpper(d, square[from], square[from + 2]);
      }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#endif
}

// With `whole`, every lane has a row, and rows fill a vector. The last squares overlap. Hardware
// does not follow so many rows at once, so those of the next bundle are prefetched, in order.
template <bool whole>
void load_rows(float* bundle, Slots slots, const float* from, int64_t pitch, int64_t rows) {
  const int64_t width = whole ? kLanes : std::min(kLanes, std::ssize(slots));
  for (int64_t next = 0; next < std::ssize(slots); next += kLanes) {
    const int64_t at = std::min(next, std::ssize(slots) - width);
    Vec square[kLanes];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      __builtin_prefetch(from + (pitch + next + i) * kLanes);
      square[i] = whole || i < rows ? load_first(from + i * pitch + at, width) : hn::Zero(Tag());
    }
    transpose(square);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      if (i < width) hn::Store(square[i], Tag(), bundle + slots[at + i]);
    }
  }
}

template <bool whole>
void store_rows(const float* bundle, Slots slots, float* to, int64_t pitch, int64_t rows,
                float scale) {
  const int64_t width = whole ? kLanes : std::min(kLanes, std::ssize(slots));
  for (int64_t next = 0; next < std::ssize(slots); next += kLanes) {
    const int64_t at = std::min(next, std::ssize(slots) - width);
    Vec square[kLanes];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      __builtin_prefetch(to + (pitch + next + i) * kLanes);
      square[i] = i < width ? hn::Load(Tag(), bundle + slots[at + i]) : hn::Zero(Tag());
    }
    transpose(square);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      if (whole || i < rows) {
        store_first(square[i] * hn::Set(Tag(), scale), to + i * pitch + at, width);
      }
    }
  }
}

HWY_INLINE void prefetch_point(const float* row) {
  __builtin_prefetch(row);
  if constexpr (kLanes > 8) __builtin_prefetch(row + kLanes);
  __builtin_prefetch(row + kPointFloats - 1);
}

void load(float* bundle, Slots slots, const float* from, const Lines& lines) {
  const auto [layout, pitch, count] = lines;
  if (layout == Layout::rows) {
    const bool whole = count == kLanes && std::ssize(slots) >= kLanes;
    return (whole ? load_rows<true> : load_rows<false>)(bundle, slots, from, pitch, count);
  }
  if (layout == Layout::real_columns) {
    for (size_t i = 0; i < slots.size(); ++i, from += pitch) {
      prefetch_point(from + kRowsAhead * pitch);
      hn::Store(load_first(from, count), Tag(), bundle + slots[i]);
    }
    return;
  }
  for (size_t i = 0; i < slots.size(); i += 2, from += pitch) {
    prefetch_point(from + kRowsAhead * pitch);
    if (count == kLanes) {
      Point::load_pairs(from).store(bundle + slots[i]);
      continue;
    }
    HWY_ALIGN float pairs[kPointFloats];
    const int64_t rest = std::max<int64_t>(2 * count - kLanes, 0);
    Point{load_first(from, 2 * count), load_first(from + kLanes, rest)}.store(pairs);
    Point::load_pairs(pairs).store(bundle + slots[i]);
  }
}

void store(const float* bundle, Slots slots, float* to, const Lines& lines, float scale) {
  const auto [layout, pitch, count] = lines;
  if (layout == Layout::rows) {
    const bool whole = count == kLanes && std::ssize(slots) >= kLanes;
    return (whole ? store_rows<true> : store_rows<false>)(bundle, slots, to, pitch, count, scale);
  }
  const Vec factor = hn::Set(Tag(), scale);
  if (layout == Layout::real_columns) {
    for (size_t i = 0; i < slots.size(); ++i, to += pitch) {
      prefetch_point(to + kRowsAhead * pitch);
      store_first(hn::Load(Tag(), bundle + slots[i]) * factor, to, count);
    }
    return;
  }
  for (size_t i = 0; i < slots.size(); i += 2, to += pitch) {
    prefetch_point(to + kRowsAhead * pitch);
    const Point point = Point::load(bundle + slots[i]) * factor;
    if (count == kLanes) {
      point.store_pairs(to);
      continue;
    }
    HWY_ALIGN float pairs[kPointFloats];
    point.store_pairs(pairs);
    store_first(hn::Load(Tag(), pairs), to, 2 * count);
    if (2 * count > kLanes) {
      store_first(hn::Load(Tag(), pairs + kLanes), to + kLanes, 2 * count - kLanes);
    }
  }
}

void turn(float* bundle, float* rows, const Turn& work) {
  const auto [points, by_lane, by_point, slots, pitch] = work;
  const int64_t columns = std::ssize(slots) / 2;
  for (int64_t first = 0; first < points; first += kLanes, rows += pitch) {
    const int64_t end = std::min(points, first + kLanes);
    for (int64_t k = first; k < end; ++k) {
      const Point twiddle = Point::load(by_lane + k * kPointFloats) * Point::all(by_point[k]);
      (Point::load(bundle + k * kPointFloats) * twiddle).store(bundle + k * kPointFloats);
    }
    for (int64_t k = end; k < first + kLanes; ++k) Point::all({}).store(bundle + k * kPointFloats);
    for (int64_t part = 0; part < kPointFloats; part += kLanes) {
      Vec square[kLanes];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        square[i] = hn::Load(Tag(), bundle + (first + i) * kPointFloats + part);
      }
      transpose(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        if (i < columns) hn::Store(square[i], Tag(), rows + slots[2 * i] + part);
      }
    }
  }
}

}  // namespace

Transfers target_transfers() { return {kLanes, load, store, turn}; }

}  // namespace wootz::cpu::fourier::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::fourier {

HWY_EXPORT(target_transfers);

const Transfers& transfers() {
  static const Transfers chosen = HWY_DYNAMIC_DISPATCH(target_transfers)();
  return chosen;
}

}  // namespace wootz::cpu::fourier
#endif
