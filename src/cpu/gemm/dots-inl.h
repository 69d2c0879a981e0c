// The kernels whose vectors run along the terms of a sum.
#if defined(WOOTZ_CPU_GEMM_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_GEMM_DOTS_INL_H
#undef WOOTZ_CPU_GEMM_DOTS_INL_H
#else
#define WOOTZ_CPU_GEMM_DOTS_INL_H
#endif

#include <algorithm>
#include <array>

#include "core/threads.h"
#include "cpu/gemm/kernels.h"
#include "cpu/gemm/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {
namespace {

// These fill 24 of 32 registers, or 12 of 16.
constexpr int kDotRows = HWY_TARGET == HWY_AVX3 ? 6 : 3;
constexpr int kDotColumns = 4;

// How far ahead of a long stream its cache lines are fetched.
constexpr int64_t kFetchBytes = 1024;

// Where a call of `multiply_dots` works, and what it fetches meanwhile: from byte `ahead` of each
// column, `pace` more for each vector, unless that is 0. Past its end, a column goes on in the one
// `next` bytes on.
struct Dots {
  int64_t row;
  int64_t column;
  int64_t gap;
  int64_t ahead;
  int64_t pace;
  int64_t next;
};

template <class T, int rows>
HWY_INLINE void store_dots(const Strip& strip, const Dots& at, T (&totals)[rows][kDotColumns]) {
  const auto alpha = static_cast<T>(strip.alpha);
  const auto beta = static_cast<T>(strip.beta);
  T* c = static_cast<T*>(strip.c) + at.row * strip.c_stride + at.column;
  const int64_t c_stride = strip.c_stride;
  const int64_t addend_stride = strip.addend_stride;
  const auto* addend = static_cast<const T*>(strip.addend);
  if (addend != nullptr) addend += at.row * addend_stride + at.column;
  const auto store = [&](auto d, int j, int64_t place) HWY_ATTR {
    WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
      auto sum = hn::Mul(hn::Set(d, alpha), hn::LoadU(d, &totals[i][j]));
      if (addend != nullptr) {
        sum = hn::MulAdd(hn::Set(d, beta), hn::LoadU(d, addend + i * addend_stride + place), sum);
      }
      hn::StoreU(sum, d, c + i * c_stride + place);
    }
  };
  if (at.gap == 1 && at.column + kDotColumns <= strip.columns) {
    const hn::CappedTag<T, 16 / sizeof(T)> block;
    for (int j = 0; j < kDotColumns; j += hn::Lanes(block)) store(block, j, j);
    return;
  }
  for (int j = 0; j < kDotColumns && at.column + j * at.gap < strip.columns; ++j) {
    store(hn::CappedTag<T, 1>(), j, j * at.gap);
  }
}

// The sums of columns that are `gap` apart. Each has a vector of its own, whose lanes are added at
// the end.
template <class S, Factors factors, int rows>
HWY_NOINLINE void multiply_dots(const Strip& strip, const Dots& at) {
  using T = Sum<S>;
  using V = hn::Vec<Lanes<T>>;
  using Left = scalar::If<factors == Factors::single, T, S>;
  const Lanes<T> d;
  constexpr int64_t kStep = sizeof(V) / sizeof(Left);

  const Left* a[rows];
  const S* b[kDotColumns];
  V sums[rows][kDotColumns];
  WOOTZ_UNROLLED for (int j = 0; j < kDotColumns; ++j) {
    b[j] = static_cast<const S*>(strip.b) +
           std::min(at.column + j * at.gap, strip.columns - 1) * strip.b_stride;
    WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) sums[i][j] = hn::Zero(d);
  }
  WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
    a[i] = static_cast<const Left*>(strip.a[(at.row + i) * strip.a_stride]);
  }
  Least<> least{hn::Set(Lanes<uint16_t>(), UINT16_MAX)};
  const auto add = [&](auto load) HWY_ATTR __attribute__((always_inline)) {
    V left[rows];
    WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) left[i] = load(a[i]);
    WOOTZ_UNROLLED for (int j = 0; j < kDotColumns; ++j) {
      const V right = load(b[j]);
      if constexpr (factors == Factors::paired) least.see(right);
      WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
        constexpr Factors kWhole = factors == Factors::paired ? factors : Factors::single;
        sums[i][j] = multiply_add<kWhole>(left[i], right, sums[i][j]);
      }
    }
  };
  int64_t p = 0;
  const auto step = [&](auto load) HWY_ATTR __attribute__((always_inline)) {
    if constexpr (factors == Factors::split) {
      add([&](const auto* from) HWY_ATTR { return half_of<true>(load(from)); });
      if (rows > 2) asm volatile("" : "+r"(p));  // Loading again is faster than spilling.
      add([&](const auto* from) HWY_ATTR { return half_of<false>(load(from)); });
    } else {
      add(load);
    }
  };
  const int64_t depth = strip.depth;
  const int64_t bytes = depth * sizeof(S);
  const int64_t pace = at.pace;
  const int64_t jump = at.next - bytes;
  for (int64_t ahead = at.ahead; p + kStep <= depth; p += kStep, ahead += pace) {
    WOOTZ_UNROLLED for (int j = 0; j < kDotColumns && pace > 0; ++j) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(b[j]) + ahead +
                         (ahead < bytes ? 0 : jump));
    }
    step([&](const auto* from) HWY_ATTR {
      using Lane = scalar::If<factors == Factors::single, std::remove_pointer_t<decltype(from)>,
                              const float>;
      return load_all(reinterpret_cast<Lane*>(from + p));
    });
  }
  if (p < depth) {
    step([&](const auto* from) HWY_ATTR {
      if constexpr (factors == Factors::single) {
        return Prefix<T>(depth - p).load(from + p);
      } else {
        return load_first_pairs(d, from + p, depth - p);
      }
    });
  }
  if constexpr (factors == Factors::paired) {
    if (least.is_below(least_partner(strip.a_exponent))) {
      return multiply_dots<S, Factors::split, rows>(strip, at);
    }
  }
  T totals[rows][kDotColumns];
  WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) sum_lanes(sums[i], totals[i]);
  store_dots(strip, at, totals);
}

template <class S>
void dot_series(const Gemm& first, const Series& series, void* results) {
  using T = Sum<S>;
  constexpr int64_t kWidth = kLaneCount<T>;
  const int64_t whole = first.k / kWidth * kWidth;
  const Prefix<T> tail(first.k - whole);
  const int64_t gap = ceil_div(series.count, kDotColumns);
  for (int64_t item = 0; item < gap; ++item) {
    int64_t items[kDotColumns];
    const S* a[kDotColumns];
    const S* b[kDotColumns];
    hn::Vec<Lanes<T>> sums[kDotColumns];
    WOOTZ_UNROLLED for (int j = 0; j < kDotColumns; ++j) {
      items[j] = std::min(item + j * gap, series.count - 1);
      a[j] = static_cast<const S*>(first.a.data) + items[j] * series.a;
      b[j] = static_cast<const S*>(first.b.data) + items[j] * series.b;
      sums[j] = whole == first.k ? hn::Zero(Lanes<T>())
                                 : hn::Mul(tail.load(a[j] + whole), tail.load(b[j] + whole));
    }
    for (int64_t p = 0; p < whole; p += kWidth) {
      WOOTZ_UNROLLED for (int j = 0; j < kDotColumns; ++j) {
        sums[j] = hn::MulAdd(load_all(a[j] + p), load_all(b[j] + p), sums[j]);
      }
    }
    T totals[kDotColumns];
    sum_lanes(sums, totals);
    WOOTZ_UNROLLED for (int j = 0; j < kDotColumns; ++j) static_cast<T*>(results)[items[j]] =
        totals[j];
  }
}

// If one pass takes all the rows, memory is the limit, and each quarter of `b` is read as one long
// stream. Otherwise the passes over some neighbouring columns share the fetching of the next.
template <class S, Factors factors, int... rows>
void dots(const Strip& strip) {
  static constexpr std::array kByRows{multiply_dots<S, factors, std::min(rows + 1, kDotRows)>...};
  const int64_t groups = ceil_div(strip.columns, kDotColumns);
  const int64_t passes = ceil_div(strip.rows, kDotRows);
  const int64_t height = ceil_div(strip.rows, passes);
  const int64_t bytes = strip.depth * sizeof(S);
  const int64_t vector =
      kLaneCount<Sum<S>> * (factors == Factors::single ? sizeof(S) : sizeof(float));
  const bool streams = passes == 1 && bytes >= kFetchBytes / 2;
  const int64_t advance = streams ? 1 : kDotColumns;
  const int64_t share = bytes / passes;
  // For one or two rows, hardware follows the streams better by itself.
  Dots at{.gap = streams ? groups : 1,
          .pace = kLaneCount<float> == 1 || strip.rows <= 2 ? 0 : ceil_div(vector, passes),
          .next = advance * strip.b_stride * static_cast<int64_t>(sizeof(S))};
  for (int64_t group = 0; group < groups; ++group, at.column += advance) {
    at.ahead = streams ? std::min(kFetchBytes, bytes) : bytes;
    for (at.row = 0; at.row < strip.rows; at.row += height, at.ahead += share) {
      kByRows[std::min(height, strip.rows - at.row) - 1](strip, at);
    }
  }
}

}  // namespace
}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
