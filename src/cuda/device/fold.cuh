#pragma once

#include "scalar/apply.h"

// What reductions and scans compute. A thread adds a short run of values to a Partial. Everything
// longer is merged, earlier operand first, as a Total.
namespace wootz::cuda {

/// Folds values of T with Add, Multiply, Minimum or Maximum.
template <class Formula, class T>
struct Fold {
  using Partial = T;
  using Total = T;

  static Partial start() { return scalar::identity<Formula, T>(); }
  static Partial add(Partial partial, T value, int64_t /*position*/) {
    return merge(partial, value);
  }
  static Total widen(Partial partial) { return partial; }
  static Total merge(Total a, Total b) { return scalar::apply<Formula>(a, b); }
  static T result(Total total) { return total; }
};

/// Totals in double keep the error of a float32 sum independent of its length, and cost little
/// even on GPUs that are slow at double. A product is in double throughout, since a run of its
/// factors may overflow where the whole does not.
template <class Formula>
requires scalar::kIs<Formula, scalar::Add, scalar::Multiply>
struct Fold<Formula, float> {
  using Partial = scalar::If<scalar::kIs<Formula, scalar::Add>, float, double>;
  using Total = double;

  static Partial start() { return scalar::identity<Formula, Partial>(); }
  static Partial add(Partial partial, float value, int64_t /*position*/) {
    return scalar::apply<Formula>(partial, Partial{value});
  }
  static Total widen(Partial partial) { return partial; }
  static Total merge(Total a, Total b) { return scalar::apply<Formula>(a, b); }
  static float result(Total total) { return total; }
};

#if __CUDA_ARCH__ >= 800
/// One instruction for each value, where the formula takes three.
template <class Formula>
requires scalar::kIs<Formula, scalar::Minimum, scalar::Maximum>
struct Fold<Formula, float> {
  using Partial = float;
  using Total = float;

  static Partial start() { return scalar::identity<Formula, float>(); }
  static Partial add(Partial partial, float value, int64_t /*position*/) {
    return merge(partial, value);
  }
  static Total widen(Partial partial) { return partial; }
  static Total merge(Total a, Total b) {
    if constexpr (scalar::kIs<Formula, scalar::Minimum>) {
      asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    } else {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    }
    return a;
  }
  static float result(Total total) { return total; }
};
#endif

/// The logarithm of a sum of exponentials, as `peak + log1p(rest)`. A merge needs no logarithm,
/// and terms far below the peak still add up.
template <class T>
struct Fold<scalar::LogAddExp, T> {
  struct Partial {
    T peak;
    T rest;
  };
  using Total = Partial;

  static Partial start() { return {-T(scalar::infinity()), 0}; }
  static Partial add(Partial partial, T value, int64_t /*position*/) {
    return merge(partial, {value, 0});
  }
  static Total widen(Partial partial) { return partial; }
  static Total merge(Total a, Total b) {
    const Total high = a.peak < b.peak ? b : a;
    const Total low = a.peak < b.peak ? a : b;
    // Equal infinities have no difference.
    const T scale = scalar::apply<scalar::Exp>(a.peak == b.peak ? T(0) : low.peak - high.peak);
    return {high.peak, high.rest + ::fma(low.rest, scale, scale)};
  }
  static T result(Total total) { return total.peak + scalar::apply<scalar::Log1p>(total.rest); }
};

/// `any` and `all`, on the bytes themselves.
template <class Formula>
struct Fold<Formula, bool> {
  using Partial = unsigned;
  using Total = unsigned;
  static constexpr bool kAny = scalar::kIs<Formula, scalar::Add, scalar::Maximum>;

  static Partial start() { return !kAny; }
  static Partial add(Partial partial, bool value, int64_t /*position*/) {
    return merge(partial, scalar::bit_cast<uint8_t>(value));
  }
  static Total widen(Partial partial) { return partial; }
  static Total merge(Total a, Total b) { return kAny ? a | b : min(a, b); }
  static bool result(Total total) { return total != 0; }
};

template <>
struct Fold<scalar::Add, complex64_t> {
  using Partial = complex64_t;
  using Total = double2;

  static Partial start() { return {0, 0}; }
  static Partial add(Partial partial, complex64_t value, int64_t /*position*/) {
    return {partial.re + value.re, partial.im + value.im};
  }
  static Total widen(Partial partial) { return {partial.re, partial.im}; }
  static Total merge(Total a, Total b) { return {a.x + b.x, a.y + b.y}; }
  static complex64_t result(Total total) { return {float(total.x), float(total.y)}; }
};

/// Finds the first NaN or, if there is none, the first Minimum or Maximum.
template <class Formula, class T, class Index>
struct Find {
  struct Partial {
    T value;
    Index position;
  };
  using Total = Partial;

  static bool beats(T a, T b) {
    const bool beyond = scalar::kIs<Formula, scalar::Minimum> ? scalar::apply<scalar::Less>(a, b)
                                                              : scalar::apply<scalar::Less>(b, a);
    return beyond | (scalar::apply<scalar::IsNan>(a) & !scalar::apply<scalar::IsNan>(b));
  }

  /// If nothing beats the identity, every value equals it, and position 0 is the answer.
  static Partial start() { return {scalar::identity<Formula, T>(), 0}; }
  static Partial add(Partial best, T value, Index position) {
    return beats(value, best.value) ? Partial{value, position} : best;
  }
  static Total widen(Partial partial) { return partial; }
  static Total merge(Total a, Total b) {
    const bool take = b.position < a.position ? !beats(a.value, b.value) : beats(b.value, a.value);
    return take ? b : a;
  }
  static Index result(Total total) { return total.position; }
};

template <class Fold>
typename Fold::Total empty_total() {
  return Fold::widen(Fold::start());
}

/// A value as the 32-bit words that shuffles and mailboxes carry.
template <class T>
struct Words {
  static constexpr int kCount = (sizeof(T) + 3) / 4;

  Words() = default;
  explicit Words(T value) { memcpy(words, &value, sizeof(T)); }
  T value() const {
    T value;
    memcpy(&value, words, sizeof(T));
    return value;
  }

  unsigned words[kCount] = {};
};

/// The value of the warp's thread `lane`, modulo 32.
template <class T>
__forceinline__ T shuffle(T value, int lane) {
  Words<T> all(value);
#pragma unroll
  for (unsigned& word : all.words) word = __shfl_sync(~0U, word, lane);
  return all.value();
}

inline constexpr int kFoldThreads = 256;

/// A thread's place in a block of [depth, height, width] threads. The `height` threads of a column
/// work on one fold. Both sizes are powers of two.
struct Place {
  __forceinline__ Place(int width_bits, int height_bits)
      : width(1 << width_bits),
        height(1 << height_bits),
        depth(kFoldThreads >> (width_bits + height_bits)),
        x(threadIdx.x & (width - 1)),
        y(threadIdx.x >> width_bits & (height - 1)),
        z(threadIdx.x >> (width_bits + height_bits)),
        per_warp(max(1, min(height, 32 >> width_bits))) {}

  int width, height, depth;
  int x, y, z;
  int per_warp;  ///< How many of a column's threads share a warp.
};

template <class Total>
struct ColumnTotals {
  Total before;  ///< Of the threads above this one.
  Total all;
};

/// Merges the threads' totals down each column, in a fixed order. The whole block calls it.
template <class Fold, class Total>
__forceinline__ ColumnTotals<Total> merge_column(const Place& place, Total total) {
  const int thread = threadIdx.x;
  const int rank = place.y & (place.per_warp - 1);
  for (int distance = 1; distance < place.per_warp; distance *= 2) {
    const Total above = shuffle(total, thread - distance * place.width);
    if (rank >= distance) total = Fold::merge(above, total);
  }
  const Total above = shuffle(total, thread - place.width);
  const Total before = rank > 0 ? above : empty_total<Fold>();
  if (place.per_warp == place.height) {
    return {before, shuffle(total, thread + (place.height - 1 - rank) * place.width)};
  }

  __shared__ Total totals[kFoldThreads];
  totals[thread] = total;
  __syncthreads();
  ColumnTotals<Total> column{before, totals[thread + (place.per_warp - 1 - place.y) * place.width]};
  for (int y = place.per_warp; y < place.height; y += place.per_warp) {
    if (y == place.y - rank) column.before = Fold::merge(column.all, before);
    const int last = thread + (y + place.per_warp - 1 - place.y) * place.width;
    column.all = Fold::merge(column.all, totals[last]);
  }
  __syncthreads();
  return column;
}

}  // namespace wootz::cuda
