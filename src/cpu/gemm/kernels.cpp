#include "cpu/gemm/kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/kernels.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include "cpu/gemm/dots-inl.h"
#include "cpu/gemm/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {
namespace {

// With kStripRows, these fill 24 of 32 registers, or 12 of 16.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;

// The sums of `rows` rows and `vectors` vectors stay in registers for the whole depth. With
// `ragged`, the last vector has only `last` lanes. If it is inlined, the compiler spills pointers.
template <class S, Factors factors, int rows, int vectors, bool ragged>
HWY_NOINLINE void multiply_panel(const Strip& strip, const S* b, int64_t column, int64_t last) {
  using T = Sum<S>;
  const Lanes<T> d;
  constexpr int64_t kWidth = kLaneCount<T>;
  const Prefix<T> tail(last);
  const auto load = [&tail](const auto* from, int v) HWY_ATTR {
    return ragged && v == vectors - 1 ? tail.load(from + v * kWidth) : load_all(from + v * kWidth);
  };
  const int64_t c_stride = strip.c_stride;
  T* c = static_cast<T*>(strip.c) + column;
  hn::Vec<Lanes<T>> sums[rows][vectors];
  WOOTZ_UNROLLED for (int i = 0; i < rows; ++i, c += c_stride) {
    WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) sums[i][v] = hn::Zero(d);
    WOOTZ_UNROLLED for (int v = 0; v < vectors; v += kLineBytes / sizeof(T) / kWidth) {
      __builtin_prefetch(c + v * kWidth);
    }
  }
  const int64_t depth = strip.depth;
  // The rows of a tall strip need nearly every register.
  using Bound = scalar::If<(rows > kStripRows), const volatile int64_t, const int64_t>;
  Bound b_stride = strip.b_stride;
  const Fetch& fetch = strip.fetch;
  const auto* next = static_cast<const std::byte*>(fetch.first);
  if (fetch.lines == 0 && next != nullptr) next += column * sizeof(S);
  for (int64_t piece = 0; piece < strip.pieces; ++piece) {
    const std::byte* a[rows];
    WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
      a[i] = static_cast<const std::byte*>(strip.a[i * strip.a_stride + piece]);
    }
    const auto fetch_row = [&]() HWY_ATTR __attribute__((always_inline)) {
      WOOTZ_UNROLLED for (size_t j = 0; j < vectors * kWidth * sizeof(S); j += kLineBytes) {
        __builtin_prefetch(next + j);
      }
    };
    const auto add = [&](int64_t p) HWY_ATTR __attribute__((always_inline)) {
      hn::Vec<Lanes<T>> right[vectors];
      WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) right[v] = load(b, v);
      WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
        T left;
        std::memcpy(&left, a[i] + p * sizeof(T), sizeof(T));  // A pair may be unaligned.
        WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) {
          sums[i][v] = multiply_add<factors>(hn::Set(d, left), right[v], sums[i][v]);
        }
      }
    };
    // So few rows cannot afford the general loop for each term.
    if (rows <= 4 && !ragged && fetch.period == 1 && fetch.lines == 0) {
      for (int64_t p = 0; p < depth; ++p, b += b_stride, next += fetch.advance) {
        fetch_row();
        add(p);
      }
      continue;
    }
    for (int64_t p = 0; p < depth; next += fetch.advance) {
      for (int64_t i = 0; i < fetch.lines; ++i) __builtin_prefetch(next + i * fetch.gap);
      if (fetch.lines == 0 && fetch.first != nullptr) fetch_row();
      for (Bound end = std::min(depth, p + fetch.period); p < end; ++p, b += b_stride) add(p);
    }
  }
  if (strip.alpha != 1) {
    const auto alpha = hn::Set(d, static_cast<T>(strip.alpha));
    WOOTZ_UNROLLED for (int i = 0; i < rows; ++i) {
      WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) sums[i][v] = hn::Mul(sums[i][v], alpha);
    }
  }
  if (strip.addend != nullptr) {
    const auto beta = hn::Set(d, static_cast<T>(strip.beta));
    const T* addend = static_cast<const T*>(strip.addend) + column;
    WOOTZ_UNROLLED for (int i = 0; i < rows; ++i, addend += strip.addend_stride) {
      WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) {
        sums[i][v] = hn::MulAdd(beta, load(addend, v), sums[i][v]);
      }
    }
  }
  asm("" : "+r"(column));  // Or the addresses that were fetched are kept, on the stack.
  c = static_cast<T*>(strip.c) + column;
  WOOTZ_UNROLLED for (int i = 0; i < rows; ++i, c += c_stride) {
    WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) {
      T* to = c + v * kWidth;
      if (ragged && v == vectors - 1) {
        tail.store(sums[i][v], to);
      } else {
        hn::StoreU(sums[i][v], d, to);
      }
    }
  }
}

// The last columns, which fill no whole panel.
template <class S, Factors factors, int rows, int vectors>
HWY_INLINE void multiply_rest(const Strip& strip, const S* b, int64_t column) {
  constexpr int64_t kWidth = kLaneCount<Sum<S>>;
  const int64_t last = strip.columns - column - (vectors - 1) * kWidth;
  if (last > 0)
    return multiply_panel<S, factors, rows, vectors, (kWidth > 1)>(strip, b, column, last);
  if constexpr (vectors > 1) multiply_rest<S, factors, rows, vectors - 1>(strip, b, column);
}

template <class S, Factors factors, int rows>
HWY_NOINLINE void multiply_panels(const Strip& strip) {
  constexpr int64_t kPanel = kPanelVectors * kLaneCount<Sum<S>>;
  const auto* b = static_cast<const S*>(strip.b);
  int64_t column = 0;
  // A few rows need wider panels to hide the latency of their sums. They can if `b` is not packed.
  if constexpr (constexpr int kVectors = 8 / rows;
                rows <= 2 && kVectors > kPanelVectors && factors == Factors::single) {
    constexpr int64_t kWide = kVectors * kLaneCount<Sum<S>>;
    const int64_t end = strip.panel_stride == kPanel ? strip.columns : 0;
    for (; column + kWide <= end; column += kWide, b += kWide) {
      multiply_panel<S, factors, rows, kVectors, false>(strip, b, column, 0);
    }
  }
  for (; column + kPanel <= strip.columns; column += kPanel, b += strip.panel_stride) {
    multiply_panel<S, factors, rows, kPanelVectors, false>(strip, b, column, 0);
  }
  multiply_rest<S, factors, rows, kPanelVectors>(strip, b, column);
}

template <class S, Factors factors>
void tall(const Strip& strip) {
  multiply_rest<S, factors, kTallRows, 1>(strip, static_cast<const S*>(strip.b), 0);
}

template <class S, Factors factors, int... rows>
void panels(const Strip& strip) {
  static constexpr std::array kByRows{multiply_panels<S, factors, rows + 1>...};
  kByRows[strip.rows - 1](strip);
}

template <class S, int... rows>
Products products_of(std::integer_sequence<int, rows...> /*rows*/) {
  return {kPanelVectors * kLaneCount<Sum<S>>,  kLaneCount<Sum<S>>,
          panels<S, Factors::single, rows...>, tall<S, Factors::single>,
          dots<S, Factors::single, rows...>,   dot_series<S>};
}

#if HWY_TARGET == HWY_AVX3
// Splitting pairs leaves registers for half a strip.
void split_panels(const Strip& whole) {
  constexpr int kRows = kStripRows / 2;
  Strip strip = whole;
  for (int64_t row = 0; row < whole.rows; row += strip.rows) {
    strip.rows = whole.rows - row >= kRows ? kRows : 1;
    strip.a = whole.a + row * whole.a_stride;
    strip.c = static_cast<float*>(whole.c) + row * whole.c_stride;
    if (whole.addend != nullptr) {
      strip.addend = static_cast<const float*>(whole.addend) + row * whole.addend_stride;
    }
    (strip.rows == 1 ? multiply_panels<float, Factors::split, 1>
                     : multiply_panels<float, Factors::split, kRows>)(strip);
  }
}

int least_exponent(Matrix values, int64_t rows, int64_t columns) {
  const Lanes<uint16_t> d;
  constexpr int64_t kWidth = kLaneCount<uint16_t>;
  Least<> even{hn::Set(d, UINT16_MAX)};
  Least<> odd = even;
  for (int64_t row = 0; row < rows; ++row) {
    const uint16_t* from = static_cast<const uint16_t*>(values.data) + row * values.row_stride;
    int64_t i = 0;
    for (; i + 2 * kWidth <= columns; i += 2 * kWidth) {
      even.see(hn::LoadU(d, from + i));
      odd.see(hn::LoadU(d, from + i + kWidth));
    }
    for (; i < columns; i += kWidth)
      even.see(load_first_pairs(d, from + i, std::min(kWidth, columns - i)));
  }
  return Least<>{hn::Min(even.keys, odd.keys)}.exponent();
}

void pair_rows(uint32_t* to, const uint16_t* from, int64_t stride, int64_t count) {
  constexpr int64_t kPanel = kPanelVectors * kLaneCount<float>;
  for (int64_t row = 0; row < count; ++row, to += kPanel, from += 2 * stride) {
#pragma omp simd
    for (int64_t j = 0; j < kPanel; ++j) to[j] = uint32_t{from[stride + j]} << 16 | from[j];
  }
}
#endif

}  // namespace

void target_make_squares(void* panel, Matrix from, int64_t rows, int64_t columns) {
  const Lanes<float> d;
  constexpr int64_t kWidth = kLaneCount<float>;
  constexpr int64_t kPanel = kPanelVectors * kWidth;
  for (int64_t j = 0; j < 2 * columns; j += kWidth) {
    const Prefix<float> lanes(std::min(kWidth, 2 * columns - j));
    const float* parts = static_cast<const float*>(from.data) + j;
    float* to = static_cast<float*>(panel) + j;
    for (int64_t row = 0; row < rows; ++row, parts += 2 * from.row_stride, to += 2 * kPanel) {
      const auto v = lanes.load(parts);
      hn::StoreU(v, d, to);
#if HWY_TARGET == HWY_SCALAR
      to[kPanel] = j % 2 == 0 ? -parts[1] : parts[-1];
#else
      const auto swapped = hn::Reverse2(d, v);
      hn::StoreU(hn::OddEven(swapped, hn::Neg(swapped)), d, to + kPanel);
#endif
    }
  }
}

// Only AMD's CPUs are known to gain from the instruction.
const PairProducts* target_pair_products() {
#if HWY_TARGET == HWY_AVX3
  constexpr int64_t kWidth = kLaneCount<float>;
  static constexpr PairProducts kPairs{
      {kPanelVectors * kWidth, kWidth, panels<float, Factors::paired, 0, 1, 2, 3, 4, 5>,
       tall<float, Factors::paired>, dots<bfloat16_t, Factors::paired, 0, 1, 2, 3, 4, 5>},
      {kPanelVectors * kWidth, kWidth, split_panels, split_panels,
       dots<bfloat16_t, Factors::split, 0, 1, 2, 3, 4, 5>},
      least_exponent,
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
HWY_EXPORT(target_make_squares);

void make_squares(void* panel, Matrix from, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(target_make_squares)(panel, from, rows, columns);
}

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
