#include "cpu/linalg/vectors.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linalg/vectors.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::factoring::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

// As many columns as the registers hold weights and sums for.
constexpr int kWidest = HWY_TARGET == HWY_AVX3 ? 8 : 4;

// The lanes of the vector at `start` that are in [first, last).
template <class D>
HWY_INLINE auto within(D d, int64_t start, int64_t first, int64_t last) {
  const auto before = [&](int64_t end) HWY_ATTR {
    return hn::FirstN(d, std::clamp<int64_t>(end - start, 0, hn::Lanes(d)));
  };
  return hn::AndNot(before(first), before(last));
}

// Sweeps kWidth columns from `column`, so that y and x are loaded once for all of them.
template <int kWidth, bool kCombine, bool kDots, class T>
HWY_INLINE void sweep_group(const Sweep<T>& sweep, int64_t column) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const T* const a = &sweep.a(0, column);
  const int64_t pitch = sweep.a.column_stride;
  const int64_t rows = sweep.a.rows;
  T* const y = sweep.y;
  const T* const x = sweep.x;
  V weights[kWidth];
  V sums[kWidth];
#pragma GCC unroll 8
  for (int j = 0; j < kWidth; ++j) {
    weights[j] = kCombine ? hn::Set(d, sweep.weights[column + j]) : hn::Zero(d);
    sums[j] = hn::Zero(d);
  }
  // `load(pointer)` reads a vector. `keep(v, j)` zeroes the lanes above column j's diagonal.
  const auto step = [&](int64_t i, auto load, auto keep) HWY_ATTR {
    V total = kCombine ? load(y + i) : hn::Zero(d);
    const V factor = kDots ? load(x + i) : hn::Zero(d);
#pragma GCC unroll 8
    for (int j = 0; j < kWidth; ++j) {
      const V v = load(a + j * pitch + i);
      if (kCombine) total = hn::MulAdd(keep(v, j), weights[j], total);
      if (kDots) sums[j] = hn::MulAdd(keep(v, j + 1), factor, sums[j]);
    }
    return total;
  };
  const auto all = [](V v, int) HWY_ATTR { return v; };
  const bool lower = kCombine && kDots && sweep.lower;
  const int64_t first = lower ? column : 0;
  const auto edge = [&](int64_t i, auto keep) HWY_ATTR {
    const auto mask = within(d, i, first, rows);
    const auto load = [&](const T* from) HWY_ATTR { return hn::MaskedLoad(mask, d, from); };
    const V total = step(i, load, keep);
    if (kCombine) hn::BlendedStore(total, mask, d, y + i);
  };

  // Long columns are read in aligned vectors.
  int64_t i = first;
  if (rows - first >= 4 * kLanes<T>) {
    i -= reinterpret_cast<uintptr_t>(a + first) / sizeof(T) % kLanes<T>;
  }
  if (lower) {
    for (; i < first + kWidth; i += kLanes<T>) {
      const V places = hn::Iota(d, static_cast<T>(i - first));
      edge(i, [&](V v, int j) HWY_ATTR {
        return hn::IfThenZeroElse(hn::Lt(places, hn::Set(d, static_cast<T>(j))), v);
      });
    }
  } else if (i < first) {
    edge(i, all);
    i += kLanes<T>;
  }
  for (; i + kLanes<T> <= rows; i += kLanes<T>) {
    const V total = step(
        i, [&](const T* from) HWY_ATTR { return hn::LoadU(d, from); }, all);
    if (kCombine) hn::StoreU(total, d, y + i);
  }
  if (i < rows) edge(i, all);
  if (!kDots) return;
#pragma GCC unroll 8
  for (int j = 0; j < kWidth; ++j)
    sweep.dots[column + j] += hn::GetLane(hn::SumOfLanes(d, sums[j]));
}

template <int kWidth, bool kCombine, bool kDots, class T>
void sweep_columns(const Sweep<T>& sweep, int64_t column) {
  for (; column + kWidth <= sweep.a.columns; column += kWidth) {
    sweep_group<kWidth, kCombine, kDots>(sweep, column);
  }
  if constexpr (kWidth > 1) {
    constexpr int kNext = kWidth > 4 ? 4 : 1;
    if (column < sweep.a.columns) sweep_columns<kNext, kCombine, kDots>(sweep, column);
  }
}

template <class T>
void sweep(const Sweep<T>& sweep) {
  if (sweep.dots == nullptr) return sweep_columns<kWidest, true, false>(sweep, 0);
  if (sweep.y != nullptr) return sweep_columns<kWidest, true, true>(sweep, 0);
  // Long columns are summed in pieces, which keeps the rounding error small.
  constexpr int64_t kPiece = 512 * kLanes<T>;
  const View<T>& a = sweep.a;
  if (a.rows <= kPiece) return sweep_columns<kWidest, false, true>(sweep, 0);
  for (int64_t i = 0; i < a.rows; i += kPiece) {
    const View<T> piece = a.block(i, 0, std::min(kPiece, a.rows - i), a.columns);
    sweep_columns<kWidest, false, true, T>({.a = piece, .dots = sweep.dots, .x = sweep.x + i}, 0);
  }
}

template <class T>
void add_outer(const View<T>& a, T alpha, const T* x, const View<T>& y, bool lower) {
  const hn::ScalableTag<T> d;
  const auto [data, rows, columns, row_stride, pitch] = a;
  for (int64_t j = 0; j < columns; ++j) {
    const auto weight = hn::Set(d, alpha * y(j, 0));
    T* const column = data + j * pitch;
    int64_t i = lower ? j : 0;
    for (; i + kLanes<T> <= rows; i += kLanes<T>) {
      hn::StoreU(hn::MulAdd(hn::LoadU(d, x + i), weight, hn::LoadU(d, column + i)), d, column + i);
    }
    if (i == rows) continue;
    const auto mask = hn::FirstN(d, rows - i);
    const auto sum =
        hn::MulAdd(hn::MaskedLoad(mask, d, x + i), weight, hn::MaskedLoad(mask, d, column + i));
    hn::BlendedStore(sum, mask, d, column + i);
  }
}

// A strip of rows goes through all the rotations, so the shared column stays in a register.
template <class T>
void rotate(const View<T>& a, const T* cosines, const T* sines, int64_t step) {
  const hn::ScalableTag<T> d;
  const auto [data, rows, columns, row_stride, pitch] = a;
  for (int64_t i = 0; i < rows; i += kLanes<T>) {
    const auto mask = hn::FirstN(d, std::min(rows - i, kLanes<T>));
    T* column = data + i;
    auto x = hn::MaskedLoad(mask, d, column);
    for (int64_t j = 0; j + 1 < columns; ++j, column += pitch) {
      const auto cosine = hn::Set(d, cosines[j * step]);
      const auto sine = hn::Set(d, sines[j * step] * step);
      const auto y = hn::MaskedLoad(mask, d, column + pitch);
      hn::BlendedStore(hn::MulAdd(cosine, x, sine * y), mask, d, column);
      x = hn::NegMulAdd(sine, x, cosine * y);
    }
    hn::BlendedStore(x, mask, d, column);
  }
}

template <class T>
void divide(T* x, int64_t count, T divisor) {
  const hn::ScalableTag<T> d;
  const auto by = hn::Set(d, divisor);
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>)
    hn::StoreU(hn::Div(hn::LoadU(d, x + i), by), d, x + i);
  if (i == count) return;
  const auto mask = hn::FirstN(d, count - i);
  hn::BlendedStore(hn::Div(hn::MaskedLoad(mask, d, x + i), by), mask, d, x + i);
}

template <class T>
int64_t largest(const T* x, int64_t count) {
  const hn::ScalableTag<T> d;
  const auto sizes = [&](int64_t i) HWY_ATTR {
    return hn::Abs(i + kLanes<T> <= count ? hn::LoadU(d, x + i)
                                          : hn::MaskedLoad(hn::FirstN(d, count - i), d, x + i));
  };
  auto top = hn::Zero(d);
  for (int64_t i = 0; i < count; i += kLanes<T>) top = hn::Max(sizes(i), top);
  top = hn::MaxOfLanes(d, top);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    // A NaN counts as the greatest, so that it is never passed over for a zero.
    const intptr_t lane = hn::FindFirstTrue(d, hn::Not(hn::Lt(sizes(i), top)));
    if (lane >= 0) return i + lane;
  }
  return 0;
}

void fill_loops(VectorLoops<float>& floats, VectorLoops<double>& doubles) {
  floats = {sweep, add_outer, rotate, divide, largest};
  doubles = {sweep, add_outer, rotate, divide, largest};
}

}  // namespace wootz::cpu::factoring::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::factoring {

HWY_EXPORT(fill_loops);

template <class T>
const VectorLoops<T>& vector_loops() {
  static const VectorLoops<T> chosen = [] {
    std::pair<VectorLoops<float>, VectorLoops<double>> loops;
    HWY_DYNAMIC_DISPATCH(fill_loops)(loops.first, loops.second);
    return std::get<VectorLoops<T>>(loops);
  }();
  return chosen;
}
template const VectorLoops<float>& vector_loops();
template const VectorLoops<double>& vector_loops();

}  // namespace wootz::cpu::factoring
#endif
