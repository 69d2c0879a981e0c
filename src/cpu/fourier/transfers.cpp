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

// Transposes the row-major matrix of `width` columns that the vectors hold. Each round of perfect
// shuffles moves one bit of the column's number to the top of an element's position.
template <int64_t width, int64_t count>
HWY_INLINE void transpose([[maybe_unused]] Vec (&vectors)[count]) {
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  constexpr int64_t kHalf = count / 2;
  const Tag d;
#pragma GCC unroll 4
  for (int64_t round = 1; count > 1 && round < width; round *= 2) {
    Vec next[count];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kHalf; ++i) {
      if constexpr (kLanes != 8 || count != 8) {
        next[i] = hn::ConcatEven(d, vectors[2 * i + 1], vectors[2 * i]);
        next[i + kHalf] = hn::ConcatOdd(d, vectors[2 * i + 1], vectors[2 * i]);
      } else if (round == 1) {  // AVX2 shuffles either whole halves or within them.
        next[i] = hn::ConcatLowerLower(d, vectors[i + kHalf], vectors[i]);
        next[i + kHalf] = hn::ConcatUpperUpper(d, vectors[i + kHalf], vectors[i]);
      } else {
        const int64_t from = i / 2 * 4 + i % 2;
        next[2 * i] = hn::InterleaveLower(d, vectors[from], vectors[from + 2]);
        next[2 * i + 1] = hn::InterleaveUpper(d, vectors[from], vectors[from + 2]);
      }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < count; ++i) vectors[i] = next[i];
  }
#endif
}

// The row of each lane. Unless the bundle is `whole`, its spare lanes repeat the last row, and so
// store what that row's own lane stores.
template <class Float, bool whole>
struct Rows {
  // A vector of `width` floats from each row, from lane `first`'s on.
  template <int64_t width, class D>
  HWY_INLINE hn::Vec<D> load(D d, int64_t first, int64_t at) const {
    if constexpr (hn::MaxLanes(D()) == width) {
      return hn::LoadU(d, row(first) + at);
    } else {
      const hn::Half<D> half;
      return Combine(d, load<width>(half, first + hn::MaxLanes(half) / width, at),
                     load<width>(half, first, at));
    }
  }

  template <int64_t width, class D>
  HWY_INLINE void store(hn::Vec<D> v, D d, int64_t first, int64_t at) const {
    if constexpr (hn::MaxLanes(D()) == width) {
      hn::StoreU(v, d, row(first) + at);
    } else {
      const hn::Half<D> half;
      store<width>(LowerHalf(half, v), half, first, at);
      store<width>(UpperHalf(half, v), half, first + hn::MaxLanes(half) / width, at);
    }
  }

  HWY_INLINE Float* row(int64_t lane) const {
    return data + (whole ? lane : std::min(lane, count - 1)) * pitch;
  }

  // Hardware does not follow so many rows at once, so the next bundle's are prefetched, in order.
  HWY_INLINE void prefetch(int64_t at, int64_t width) const {
    const float* next = data + (pitch + at) * kLanes;
#pragma GCC unroll 16
    for (int64_t i = 0; whole && i < width * kLanes; i += 16) __builtin_prefetch(next + i);
  }

  Float* data;
  int64_t pitch;
  int64_t count;
};

// These two move the floats of each row from `done` on, `width` at a time. What is left takes the
// narrowest width that covers it, overlapping what is done.
template <int64_t width, class Rows>
HWY_INLINE void load_rows(float* bundle, Slots slots, const Rows& rows, int64_t done) {
  const int64_t floats = std::ssize(slots);
  for (; floats >= width && floats - done > width / 2; done += width) {
    const int64_t at = std::min(done, floats - width);
    rows.prefetch(at, width);
    const int32_t* places = &slots[at];
    Vec vectors[width];
#pragma GCC unroll 16
    for (int64_t i = 0; i < width; ++i) {
      vectors[i] = rows.template load<width>(Tag(), i * kLanes / width, at);
    }
    transpose<width>(vectors);
#pragma GCC unroll 16
    for (int64_t i = 0; i < width; ++i) hn::Store(vectors[i], Tag(), bundle + places[i]);
  }
  if constexpr (width > 1) {
    if (done < floats) load_rows<width / 2>(bundle, slots, rows, done);
  }
}

template <int64_t width, class Rows>
HWY_INLINE void store_rows(const float* bundle, Slots slots, const Rows& rows, int64_t done,
                           float scale) {
  const int64_t floats = std::ssize(slots);
  for (; floats >= width && floats - done > width / 2; done += width) {
    const int64_t at = std::min(done, floats - width);
    rows.prefetch(at, width);
    const int32_t* places = &slots[at];
    Vec vectors[width];
#pragma GCC unroll 16
    for (int64_t i = 0; i < width; ++i) {
      vectors[i] = hn::Load(Tag(), bundle + places[i]) * hn::Set(Tag(), scale);
    }
    transpose<kLanes>(vectors);
#pragma GCC unroll 16
    for (int64_t i = 0; i < width; ++i)
      rows.template store<width>(vectors[i], Tag(), i * kLanes / width, at);
  }
  if constexpr (width > 1) {
    if (done < floats) store_rows<width / 2>(bundle, slots, rows, done, scale);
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
    if (count == kLanes)
      return load_rows<kLanes>(bundle, slots, Rows<const float, true>{from, pitch}, 0);
    return load_rows<kLanes>(bundle, slots, Rows<const float, false>{from, pitch, count}, 0);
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
    if (count == kLanes)
      return store_rows<kLanes>(bundle, slots, Rows<float, true>{to, pitch}, 0, scale);
    return store_rows<kLanes>(bundle, slots, Rows<float, false>{to, pitch, count}, 0, scale);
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
      transpose<kLanes>(square);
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
