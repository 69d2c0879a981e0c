#include "cpu/folds.h"

#include <algorithm>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/folds.cpp"
#include <hwy/foreach_target.h>

#include "cpu/fold_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

template <Op op, class T>
class Loops {
 public:
  static HWY_NOINLINE void rows(void* result, const void* values, size_t count, size_t length) {
    auto* out = static_cast<T*>(result);
    const auto* in = static_cast<const T*>(values);
    if constexpr (kWidth == 1) {
      for (size_t row = 0; row < count; ++row) out[row] = pairwise(in + row * length, length);
    } else {
      const size_t done = fold_if_short<false>(nullptr, out, in, count, length);
      Padded last(in, count, length);
      vector_rows(out + done, in + done * length, last.row - done, length, Plain());
      vector_rows(out + last.row, last.values, count - last.row, length, Plain());
    }
  }

  static void squares(void* result, const void* values, const void* centres, size_t step,
                      size_t count, size_t length) {
    auto* out = static_cast<T*>(result);
    const auto* in = static_cast<const T*>(values);
    const Squares terms{static_cast<const T*>(centres), step};
    Padded last(in, count, length);
    vector_rows(out, in, last.row, length, terms);
    vector_rows(out + last.row, last.values, count - last.row, length, terms.from(last.row));
  }

  static void columns(void* result, const void* values, size_t length, size_t width, size_t pitch,
                      size_t first) {
    auto* out = static_cast<T*>(result);
    const auto* in = static_cast<const T*>(values);
    if (!is_narrow(length, width, pitch, first)) {
      return wide_columns(out, in, length, width, pitch, first);
    }
    T totals[kLines * kNarrowColumns];
    const size_t groups = length / kLines;
    wide_columns(totals, in, groups, kLines * width, kLines * width, 0);
    wide_columns(totals, in + groups * kLines * width, 1, length % kLines * width, 0, groups);
    wide_columns(out, totals, kLines, width, width, 0);
  }

  static HWY_NOINLINE void find(uint32_t* where, const void* extremes, const void* values,
                                size_t count, size_t length) {
    const auto* best = static_cast<const T*>(extremes);
    const auto* in = static_cast<const T*>(values);
    Padded last(in, count, length);
    find_in_rows(where, best, in, last.row, length);
    find_in_rows(where + last.row, best + last.row, last.values, count - last.row, length);
  }

  static void pick(uint32_t* where, void* result, const void* values, size_t count, size_t length) {
    auto* out = static_cast<T*>(result);
    const auto* in = static_cast<const T*>(values);
    const size_t done = fold_if_short<true>(where, out, in, count, length);
    rows(out + done, in + done * length, count - done, length);
    find(where + done, out + done, in + done * length, count - done, length);
  }

  static void track(uint32_t* where, void* result, const void* values, size_t length, size_t width,
                    size_t pitch, size_t first) {
    auto* out = static_cast<T*>(result);
    const auto* in = static_cast<const T*>(values);
    if (!is_narrow(length, width, pitch, first)) {
      return track_lines(where, out, in, length, width, pitch, first);
    }
    T best[kLines * kNarrowColumns];
    uint32_t group[kLines * kNarrowColumns];
    const size_t groups = length / kLines;
    track_lines(group, best, in, groups, kLines * width, kLines * width, 0);
    track_lines(group, best, in + groups * kLines * width, 1, length % kLines * width, 0, groups);
    wide_columns(out, best, kLines, width, width, 0);
    for (size_t column = 0; column < width; ++column) {
      uint32_t earliest = UINT32_MAX;
      for (size_t line = 0, i = column; line < kLines; ++line, i += width) {
        const uint32_t miss = static_cast<uint32_t>(One::matches(best[i], out[column])) - 1;
        earliest = std::min<uint32_t>(earliest, (group[i] * kLines + line) | miss);
      }
      where[column] = earliest;
    }
  }

 private:
  using L = FoldLanes<op, T>;
  using One = OneLane<op, T>;
  using V = typename L::V;
  static constexpr size_t kWidth = L::kWidth;
  static constexpr size_t kLines = 16;    // Of narrow columns, taken as one line.
  static constexpr size_t kAtOnce = 8;    // Lines, as many as the hardware's prefetcher follows.
  static constexpr size_t kAhead = 4096;  // Bytes.

  // A row shorter than a vector is read with what follows it, so the last few are copied.
  struct Padded {
    Padded(const T* in, size_t count, size_t length) : row(count) {
      if (length >= kWidth) return;
      row -= std::min(count, kWidth / length);
      std::fill_n(values, 2 * kWidth, T());
      std::copy(in + row * length, in + count * length, values);
    }
    size_t row;
    T values[2 * kWidth];
  };

  static bool is_narrow(size_t length, size_t width, size_t pitch, size_t first) {
    return first == 0 && pitch == width && width < kNarrowColumns && length >= 2 * kLines;
  }

  // Two ways to read the terms of a row.
  struct Plain {
    HWY_INLINE Plain from(size_t /*row*/) const { return {}; }
    HWY_INLINE V get(const T* in) const { return L::get(in); }
  };
  struct Squares {
    HWY_INLINE Squares from(size_t row) const { return {centre + row * step, step}; }
    HWY_INLINE V get(const T* in) const { return square(load<T>(in) - *centre).raw; }
    const T* centre;
    size_t step;
  };

  // Folds the whole vectors of a row.
  template <class Terms>
  static HWY_INLINE V along(const T* in, size_t length, Terms terms) {
    const auto four = [&](const T* from) HWY_ATTR {
      return L::combine(L::combine(terms.get(from), terms.get(from + kWidth)),
                        L::combine(terms.get(from + 2 * kWidth), terms.get(from + 3 * kWidth)));
    };
    V total = terms.get(in);
    size_t i = kWidth;
    if (i + 4 * kWidth <= length) {
      V other = four(in + i);  // Two totals take turns.
      for (i += 4 * kWidth; i + 4 * kWidth <= length; i += 4 * kWidth) {
        total = std::exchange(other, L::combine(total, four(in + i)));
      }
      total = L::combine(total, other);
    }
    for (; i + kWidth <= length; i += kWidth) total = L::combine(total, terms.get(in + i));
    return total;
  }

  static T pairwise(const T* in, size_t length) {
    if (length <= 128) return along(in, length, Plain());
    return L::combine(pairwise(in, length / 2), pairwise(in + length / 2, length - length / 2));
  }

  // The levels of a full tree, in registers.
  template <size_t count, class Node>
  static HWY_INLINE Node halve_all(const Node* level) {
    if constexpr (count == 1) {
      return *level;
    } else {
      return L::halve(halve_all<count / 2>(level), halve_all<count / 2>(level + count / 2));
    }
  }

  // Short rows take so many instructions that few of their loads would be in flight.
  static HWY_INLINE void fetch_ahead(const T* in, size_t bytes) {
    for (size_t line = 0; line < bytes; line += 64) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(in) + kAhead + line);
    }
  }

  // Each row becomes a vector, and a vector's worth of those are folded together, which takes three
  // instructions a row. Rows that share a vector join that tree at a later level.
  template <class Terms>
  static HWY_NOINLINE HWY_FLATTEN void vector_rows(T* out, const T* in, size_t count, size_t length,
                                                   Terms terms) {
    if (count == 0) return;
    const size_t rest = length % kWidth;
    const auto kept = L::first(length < kWidth ? length : kWidth - rest);
    const V neutral = L::neutral();
    const typename L::Spread spread(kIs<Terms, Plain> && count >= kWidth ? length : kWidth);
    const size_t bytes = kWidth * length * sizeof(T);
    const size_t fetched = bytes <= kAhead ? bytes : 0;
    for (size_t done = 0; done < count; done += kWidth, in += kWidth * length) {
      const size_t batch = std::min(kWidth, count - done);
      V level[kWidth];
      fetch_ahead(in, fetched);
      size_t vectors = batch;
      size_t lanes = kWidth;  // For each row.
      if (length >= kWidth) {
        for (size_t i = 0; i < batch; ++i) {
          const T* row = in + i * length;
          const Terms own = terms.from(done + i);
          level[i] = along(row, length, own);
          if (rest == 0) continue;
          level[i] =
              L::combine(level[i], IfThenElse(kept, neutral, own.get(row + length - kWidth)));
        }
      } else if (batch == kWidth && spread.lanes < kWidth) {
        vectors = lanes = spread.lanes;
        for (size_t i = 0; i < lanes; ++i) level[i] = spread(L::get(in + i * spread.values));
      } else {
        for (size_t i = 0; i < batch; ++i) {
          level[i] = IfThenElse(kept, terms.from(done + i).get(in + i * length), neutral);
        }
      }
      constexpr size_t kTree = std::min<size_t>(kWidth, 4);
      for (; vectors % kTree == 0; vectors /= kTree, lanes /= kTree) {
        for (size_t i = 0; i < vectors / kTree; ++i) level[i] = halve_all<kTree>(level + kTree * i);
      }
      for (; lanes > 1; lanes /= 2) {
        for (size_t i = 0; i < vectors / 2; ++i)
          level[i] = L::halve(level[2 * i], level[2 * i + 1]);
        if (vectors % 2 == 1) level[vectors / 2] = L::halve(level[vectors - 1], neutral);
        vectors = (vectors + 1) / 2;
      }
      if (batch == kWidth) {
        L::put(level[0], out + done);
      } else {
        std::memcpy(out + done, level, batch * sizeof(T));
      }
    }
  }

  // The tree of `vector_rows`, all in registers, for rows that fit in `lanes` lanes. If `placed`,
  // each value takes its place along. It leaves the last rows, and says how many it folded.
  template <bool placed, size_t lanes = kWidth>
  static HWY_NOINLINE size_t short_rows(uint32_t* where, T* out, const T* in, size_t count,
                                        size_t length) {
    if constexpr (lanes > 2) {
      if (length <= lanes / 2) return short_rows<placed, lanes / 2>(where, out, in, count, length);
    }
    const auto kept = L::first(length);
    const typename L::Spread spread(length);
    const size_t whole = (count - kWidth / length) / kWidth * kWidth;  // Loads stay inside.
    for (size_t done = 0; done < whole; done += kWidth, in += kWidth * length) {
      fetch_ahead(in, kWidth * length * sizeof(T));
      If<placed, typename L::Placed, V> level[lanes];
#pragma GCC unroll 16
      for (size_t i = 0; i < lanes; ++i) {
        V x = L::get(in + i * (kWidth / lanes) * length);
        x = lanes < kWidth ? spread(x) : IfThenElse(kept, x, L::neutral());
        if constexpr (placed) {
          level[i] = {x, L::places(lanes)};
        } else {
          level[i] = x;
        }
      }
      if constexpr (placed) {
        L::put(halve_all<lanes>(level), out + done, where + done);
      } else {
        L::put(halve_all<lanes>(level), out + done);
      }
    }
    return whole;
  }

  template <bool placed>
  static size_t fold_if_short(uint32_t* where, T* out, const T* in, size_t count, size_t length) {
    if constexpr (kWidth > 1 && sizeof(T) >= 4) {
      if (length > 1 && length <= kWidth && count >= 2 * kWidth) {
        return short_rows<placed>(where, out, in, count, length);
      }
    }
    return 0;
  }

  template <class Lanes>
  static HWY_INLINE auto down(const T* out, const T* in, size_t length, size_t pitch, bool fresh) {
    auto total = Lanes::get(fresh ? in : out);
    if (Lanes::kWidth > 1 && length == kAtOnce) {
      if (!fresh) total = Lanes::combine(total, Lanes::get(in));
#pragma GCC unroll 8
      for (size_t i = 1; i < kAtOnce; ++i)
        total = Lanes::combine(total, Lanes::get(in + i * pitch));
      return total;
    }
    for (size_t i = fresh ? 1 : 0; i < length; ++i) {
      total = Lanes::combine(total, Lanes::get(in + i * pitch));
    }
    return total;
  }

  static HWY_NOINLINE void wide_columns(T* out, const T* in, size_t length, size_t width,
                                        size_t pitch, size_t first) {
    for (size_t line = 0; line < length; line += kAtOnce, in += kAtOnce * pitch) {
      const size_t lines = std::min(kAtOnce, length - line);
      const bool fresh = first + line == 0;
      if (width < kWidth) {
        for (size_t i = 0; i < width; ++i) out[i] = down<One>(out + i, in + i, lines, pitch, fresh);
        continue;
      }
      const size_t last = width - kWidth;  // It overlaps the others, so it is read before them.
      const V end = down<L>(out + last, in + last, lines, pitch, fresh);
      for (size_t i = 0; i < last; i += kWidth) {
        L::put(down<L>(out + i, in + i, lines, pitch, fresh), out + i);
      }
      L::put(end, out + last);
    }
  }

  // One branch for 64 values, since where the extreme lies cannot be predicted.
  static HWY_NOINLINE void find_in_rows(uint32_t* where, const T* best, const T* in, size_t count,
                                        size_t length) {
    const uint64_t end = uint64_t{1} << (std::min<size_t>(length, 64) - 1);
    if (length <= kWidth) {  // A row has its extreme before the lanes of the next begin.
      for (size_t row = 0; row < count; ++row, in += length) {
        where[row] = std::countr_zero(L::matches(L::get(in), best[row]) | end);
      }
      return;
    }
    const size_t last = length - kWidth;
    if (length <= 64) {
      for (size_t row = 0; row < count; ++row, in += length) {
        uint64_t bits = L::matches(L::get(in + last), best[row]) << last | end;
        for (size_t i = 0; i < last; i += kWidth)
          bits |= L::matches(L::get(in + i), best[row]) << i;
        where[row] = std::countr_zero(bits);
      }
      return;
    }
    for (size_t row = 0; row < count; ++row, in += length) {
      uint64_t bits = 0;
      size_t start = 0;
      for (size_t next = 0; bits == 0 && next < length; next += 64) {
        start = std::min(next, last);
        for (size_t i = next; i < std::min(next + 64, length); i += kWidth) {
          const size_t at = std::min(i, last);
          bits |= L::matches(L::get(in + at), best[row]) << (at - start);
        }
      }
      where[row] = bits == 0 ? 0 : start + std::countr_zero(bits);
    }
  }

  template <class Lanes>
  static HWY_INLINE void track_down(uint32_t* where, T* best, const T* in, size_t length,
                                    size_t pitch, size_t first) {
    auto extreme = Lanes::get(best);
    typename Lanes::Lines lines = Lanes::no_lines();
    for (size_t i = 0; i < length; ++i) {
      Lanes::challenge(extreme, lines, Lanes::get(in + i * pitch), first + i);
    }
    Lanes::put(extreme, best);
    Bits<T> found[Lanes::kWidth];
    std::memcpy(found, &lines, sizeof found);
    for (size_t i = 0; i < Lanes::kWidth; ++i) where[i] = std::max<uint32_t>(where[i], found[i]);
  }

  // Taking a column twice changes nothing, so the last vector overlaps the others.
  static HWY_NOINLINE void track_lines(uint32_t* where, T* best, const T* in, size_t length,
                                       size_t width, size_t pitch, size_t first) {
    if (first == 0) {
      std::copy_n(in, width, best);
      std::fill_n(where, width, 0);
    }
    for (size_t line = 0; line < length; line += kAtOnce, in += kAtOnce * pitch) {
      const size_t lines = std::min(kAtOnce, length - line);
      for (size_t i = 0; width < kWidth && i < width; ++i) {
        track_down<One>(where + i, best + i, in + i, lines, pitch, first + line);
      }
      for (size_t next = 0; width >= kWidth && next < width; next += kWidth) {
        const size_t i = std::min(next, width - kWidth);
        track_down<L>(where + i, best + i, in + i, lines, pitch, first + line);
      }
    }
  }
};

// A sum of complex numbers is two columns of floats.
constexpr auto kSumFloats = Loops<Op::Add, float>::columns;

void sum_complex_rows(void* out, const void* in, size_t count, size_t length) {
  for (size_t row = 0; row < count; ++row) {
    kSumFloats(static_cast<complex64_t*>(out) + row,
               static_cast<const complex64_t*>(in) + row * length, length, 2, 2, 0);
  }
}

void sum_complex_columns(void* out, const void* in, size_t length, size_t width, size_t pitch,
                         size_t first) {
  kSumFloats(out, in, length, 2 * width, 2 * pitch, first);
}

Folds make_folds(Op fold, Dtype dtype) {
  Folds folds{};
  visit_fold(fold, dtype, [&]<Op op, class T>() {
    using Each = Loops<op, If<kIs<T, bool>, uint8_t, T>>;
    if constexpr (kIsExtreme<op>) {
      folds = {Each::rows, nullptr, Each::columns, Each::find, Each::pick, Each::track};
    } else if constexpr (op == Op::Add && kIs<T, complex64_t>) {
      folds = {sum_complex_rows, nullptr, sum_complex_columns};
    } else {
      folds = {Each::rows, nullptr, Each::columns};
      if constexpr (op == Op::Add && kIsFloat<T> && kLanes < T >> 1) folds.squares = Each::squares;
    }
  });
  return folds;
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(make_folds);

Folds folds_for(Op op, Dtype dtype) { return HWY_DYNAMIC_DISPATCH(make_folds)(op, dtype); }

}  // namespace wootz::cpu
#endif
