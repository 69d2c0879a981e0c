#include "cpu/gemm/kernels.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/kernels.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include "cpu/gemm/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {
namespace {

// With kStripRows, these fill 24 of 32 registers, or 12 of 16.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
constexpr int kDotRows = HWY_TARGET == HWY_AVX3 ? 6 : 3;
constexpr int kDotColumns = 4;

// With `paired`, each lane of `a` and `b` is two bfloat16, the earlier in the upper half.

template <bool paired, class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (paired) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  } else {
    return hn::MulAdd(a, b, sum);
  }
}

// The sums of `rows` rows and `vectors` vectors stay in registers for the whole depth. With
// `ragged`, the last vector has only `last` lanes.
template <class S, bool paired, int rows, int vectors, bool ragged>
HWY_INLINE void multiply_panel(const Strip& strip, const S* b, int64_t column, int64_t last) {
  using T = Sum<S>;
  const Lanes<T> d;
  constexpr int64_t kWidth = kLaneCount<T>;
  const Prefix<T> tail(last);
  const auto load = [&tail](const auto* from, int v) HWY_ATTR {
    return ragged && v == vectors - 1 ? tail.load(from + v * kWidth) : load_all(from + v * kWidth);
  };
  T* c = static_cast<T*>(strip.c) + column;
  hn::Vec<Lanes<T>> sums[rows][vectors];
  WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
    WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) sums[i][v] = hn::Zero(d);
    WOOTZ_UNROLLED for (int v = 0; v < vectors; v += 64 / sizeof(T) / kWidth) {
      __builtin_prefetch(c + i * strip.c_stride + v * kWidth);
    }
  }
  const int64_t depth = strip.depth;
  const int64_t b_stride = strip.b_stride;
  for (int64_t piece = 0; piece < strip.pieces; ++piece) {
    const T* a[rows];
    WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
      a[i] = static_cast<const T*>(strip.a[i * strip.a_stride + piece]);
    }
    for (int64_t p = 0; p < depth; ++p, b += b_stride) {
      hn::Vec<Lanes<T>> right[vectors];
      WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) right[v] = load(b, v);
      WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
        const auto left = hn::Set(d, a[i][p]);
        WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) {
          sums[i][v] = multiply_add<paired>(left, right[v], sums[i][v]);
        }
      }
    }
  }
  const auto alpha = hn::Set(d, static_cast<T>(strip.alpha));
  const auto beta = hn::Set(d, static_cast<T>(strip.beta));
  const auto* addend = static_cast<const T*>(strip.addend);
  const int64_t c_stride = strip.c_stride;
  const int64_t addend_stride = strip.addend_stride;
  WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
    WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) {
      sums[i][v] = hn::Mul(sums[i][v], alpha);
      if (addend != nullptr) {
        sums[i][v] = hn::MulAdd(beta, load(addend + i * addend_stride + column, v), sums[i][v]);
      }
    }
  }
  WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
    WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) {
      T* to = c + i * c_stride + v * kWidth;
      if (ragged && v == vectors - 1) {
        tail.store(sums[i][v], to);
      } else {
        hn::StoreU(sums[i][v], d, to);
      }
    }
  }
}

// The last columns, which fill no whole panel.
template <class S, bool paired, int rows, int vectors>
HWY_INLINE void multiply_rest(const Strip& strip, const S* b, int64_t column) {
  constexpr int64_t kWidth = kLaneCount<Sum<S>>;
  const int64_t last = strip.columns - column - (vectors - 1) * kWidth;
  if (last > 0)
    return multiply_panel<S, paired, rows, vectors, (kWidth > 1)>(strip, b, column, last);
  if constexpr (vectors > 1) multiply_rest<S, paired, rows, vectors - 1>(strip, b, column);
}

template <class S, int vectors>
HWY_INLINE void fetch_ahead(const Strip& strip, int64_t column) {
  for (int64_t row = 0; row < strip.ahead_rows; ++row) {
    const S* ahead = static_cast<const S*>(strip.ahead) + row * strip.b_stride + column;
    WOOTZ_UNROLLED for (int j = 0; j < vectors * kLaneCount<Sum<S>>; j += 64 / sizeof(S)) {
      __builtin_prefetch(ahead + j, 0, 2);
    }
  }
}

template <class S, bool paired, int rows>
HWY_NOINLINE void multiply_panels(const Strip& strip) {
  constexpr int64_t kPanel = kPanelVectors * kLaneCount<Sum<S>>;
  const auto* b = static_cast<const S*>(strip.b);
  int64_t column = 0;
  // A few rows need wider panels to hide the latency of their sums. They can if `b` is not packed.
  if constexpr (constexpr int kVectors = 8 / rows; rows <= 2 && kVectors > kPanelVectors) {
    constexpr int64_t kWide = kVectors * kLaneCount<Sum<S>>;
    const int64_t end = strip.panel_stride == kPanel ? strip.columns : 0;
    for (; column + kWide <= end; column += kWide, b += kWide) {
      fetch_ahead<S, kVectors>(strip, column);
      multiply_panel<S, paired, rows, kVectors, false>(strip, b, column, 0);
    }
  }
  for (; column + kPanel <= strip.columns; column += kPanel, b += strip.panel_stride) {
    fetch_ahead<S, kPanelVectors>(strip, column);
    multiply_panel<S, paired, rows, kPanelVectors, false>(strip, b, column, 0);
  }
  multiply_rest<S, paired, rows, kPanelVectors>(strip, b, column);
}

// The sums of columns that are `gap` apart, from `column`. Each has a vector of its own, whose
// lanes are added at the end.
template <class S, int rows>
HWY_NOINLINE void multiply_dots(const Strip& strip, int64_t row, int64_t column, int64_t gap) {
  using T = Sum<S>;
  const Lanes<T> d;
  constexpr int64_t kWidth = kLaneCount<T>;

  const T* a[rows];
  const S* b[kDotColumns];
  hn::Vec<Lanes<T>> sums[rows][kDotColumns];
  WOOTZ_UNROLLED for (int j = 0; j < kDotColumns; ++j) {
    b[j] = static_cast<const S*>(strip.b) +
           std::min(column + j * gap, strip.columns - 1) * strip.b_stride;
    WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) sums[i][j] = hn::Zero(d);
  }
  WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
    a[i] = static_cast<const T*>(strip.a[(row + i) * strip.a_stride]);
  }
  const int64_t ahead = strip.b_stride;
  const auto step = [&](int64_t p, auto load) HWY_ATTR __attribute__((always_inline)) {
    hn::Vec<Lanes<T>> left[rows];
    WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) left[i] = load(a[i] + p);
    WOOTZ_UNROLLED for (int j = 0; j < kDotColumns; ++j) {
      if (kWidth > 1 && rows > 2) __builtin_prefetch(b[j] + p + ahead, 0, 2);
      const auto right = load(b[j] + p);
      WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
        sums[i][j] = hn::MulAdd(left[i], right, sums[i][j]);
      }
    }
  };
  const int64_t depth = strip.depth;
  int64_t p = 0;
  for (; p + kWidth <= depth; p += kWidth) {
    step(p, [](const auto* from) HWY_ATTR { return load_all(from); });
  }
  const Prefix<T> tail(depth - p);
  if (p < depth) step(p, [&](const auto* from) HWY_ATTR { return tail.load(from); });

  T totals[rows][kDotColumns];
  WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) sum_lanes(sums[i], totals[i]);
  const auto alpha = static_cast<T>(strip.alpha);
  const auto beta = static_cast<T>(strip.beta);
  const auto* addend = static_cast<const T*>(strip.addend);
  for (int i = 0; i < rows; ++i) {
    T* c = static_cast<T*>(strip.c) + (row + i) * strip.c_stride;
    for (int64_t j = 0, at = column; j < kDotColumns && at < strip.columns; ++j, at += gap) {
      const T result = alpha * totals[i][j];
      c[at] =
          addend == nullptr ? result : result + beta * addend[(row + i) * strip.addend_stride + at];
    }
  }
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

template <class S, bool paired>
void tall(const Strip& strip) {
  multiply_rest<S, paired, kTallRows, 1>(strip, static_cast<const S*>(strip.b), 0);
}

template <class S, bool paired, int... rows>
void panels(const Strip& strip) {
  static constexpr std::array kByRows{multiply_panels<S, paired, rows + 1>...};
  kByRows[strip.rows - 1](strip);
}

// Each quarter of `b` is read from end to end. Such long streams need no prefetch instructions, and
// come from memory faster than neighbouring columns do.
template <class S, int... rows>
void dots(const Strip& strip) {
  static constexpr std::array kByRows{multiply_dots<S, std::min(rows + 1, kDotRows)>...};
  const int64_t gap = ceil_div(strip.columns, kDotColumns);
  const int64_t height = ceil_div(strip.rows, ceil_div(strip.rows, kDotRows));
  for (int64_t column = 0; column < gap; ++column) {
    for (int64_t row = 0; row < strip.rows; row += height) {
      kByRows[std::min(height, strip.rows - row) - 1](strip, row, column, gap);
    }
  }
}

template <class S, int... rows>
Products products_of(std::integer_sequence<int, rows...> /*rows*/) {
  return {kPanelVectors * kLaneCount<Sum<S>>,
          kLaneCount<Sum<S>>,
          panels<S, false, rows...>,
          tall<S, false>,
          dots<S, rows...>,
          dot_series<S>};
}

#if HWY_TARGET == HWY_AVX3
// Subtracting 1 from twice the bits drops the sign, and makes 0 the largest.
int least_exponent(const uint16_t* values, int64_t count) {
  uint16_t least = UINT16_MAX;
#pragma omp simd reduction(min : least)
  for (int64_t i = 0; i < count; ++i) {
    const auto key = static_cast<uint16_t>(2 * values[i] - 1);
    least = key < least ? key : least;
  }
  return (least + 1) >> 8;
}

int pair_neighbours(uint32_t* pairs, int64_t count) {
  const Lanes<uint32_t> d;

  for (int64_t i = 0; i < count; i += kLaneCount<uint32_t>) {
    hn::StoreU(hn::RotateRight<16>(hn::LoadU(d, pairs + i)), d, pairs + i);
  }
  return least_exponent(reinterpret_cast<const uint16_t*>(pairs), 2 * count);
}

int pair_rows(uint32_t* to, const uint16_t* from, int64_t count) {
  constexpr int64_t kPanel = kPanelVectors * kLaneCount<float>;
  for (int64_t row = 0; row < count; ++row) {
    const uint16_t* upper = from + 2 * row * kPanel;
#pragma omp simd
    for (int64_t j = 0; j < kPanel; ++j) {
      to[row * kPanel + j] = uint32_t{upper[j]} << 16 | upper[kPanel + j];
    }
  }
  return least_exponent(from, 2 * count * kPanel);
}
#endif

}  // namespace

// Only AMD's CPUs are known to gain from the instruction.
const PairProducts* target_pair_products() {
#if HWY_TARGET == HWY_AVX3
  static constexpr PairProducts kPairs{{kPanelVectors * kLaneCount<float>, kLaneCount<float>,
                                        panels<float, true, 0, 1, 2, 3, 4, 5>, tall<float, true>},
                                       pair_neighbours,
                                       pair_rows};
  if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx512bf16")) return &kPairs;
#endif
  return nullptr;
}

// In the order of the dtypes.
std::array<Products, 4> target_products() {
  const std::make_integer_sequence<int, kStripRows> rows;
  return {products_of<float16_t>(rows), products_of<float>(rows), products_of<double>(rows),
          products_of<bfloat16_t>(rows)};
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(target_products);
HWY_EXPORT(target_pair_products);

const PairProducts* pair_products() {
  static const PairProducts* const chosen = HWY_DYNAMIC_DISPATCH(target_pair_products)();
  return chosen;
}

const Products& products(Dtype dtype) {
  static const auto chosen = HWY_DYNAMIC_DISPATCH(target_products)();
  return chosen[static_cast<int>(dtype) - static_cast<int>(float16)];
}

}  // namespace wootz::cpu
#endif
