#include "cpu/linalg/elimination.h"

#include <algorithm>
#include <cmath>

#include "core/threads.h"
#include "cpu/linalg/vectors.h"

namespace wootz::cpu::factoring {
namespace {

// The most columns that are eliminated one by one.
constexpr int64_t kPanel = 32;
// A triangle of this order and a strip of this many right sides stay in a core's cache.
constexpr int64_t kTriangle = 256;
constexpr int64_t kStrip = 128;

// About half of `n`, in whole panels.
int64_t first_half(int64_t n) { return ceil_div(n / 2, kPanel) * kPanel; }

template <class T>
void divide(T* x, int64_t count, T divisor) {
  if constexpr (kComplex<T>) {
    // In double, where the square of the divisor neither overflows nor vanishes.
    const std::complex<double> wide = divisor;
    const double re = wide.real() / std::norm(wide);
    const double im = -wide.imag() / std::norm(wide);
    for (int64_t i = 0; i < count; ++i) {
      x[i] = T(x[i].real() * re - x[i].imag() * im, x[i].real() * im + x[i].imag() * re);
    }
  } else {
    vector_loops<T>().divide(x, count, divisor);
  }
}

template <class T>
int64_t largest(const T* x, int64_t count) {
  if constexpr (kComplex<T>) {
    const auto size = [](T z) { return std::abs(z.real()) + std::abs(z.imag()); };
    return std::ranges::max_element(x, x + count, {}, size) - x;
  } else {
    return vector_loops<T>().largest(x, count);
  }
}

// y -= a x, for a dense y, a few dense columns and a column x.
template <class T>
void subtract_columns(T* y, const View<T>& a, const View<T>& x, bool conjugated = false) {
  Real<T> storage[2 * kPanel * sizeof(T) / sizeof(Real<T>)];
  auto* weights = reinterpret_cast<T*>(storage);
  for (int64_t j = 0; j < a.columns; ++j) weights[j] = conjugated ? -conjugate(x(j, 0)) : -x(j, 0);
  Blocks<T>::add_columns(y, a, weights);
}

// Solves with the two halves of the triangle in turn, each by `solve(a, x)`.
template <class T, class Solve>
void substitute_halves(Triangle triangle, const View<T>& a, const View<T>& x, Solve solve) {
  const int64_t half = first_half(a.rows);
  const bool lower = triangle == Triangle::lower;
  const int64_t first = lower ? 0 : half;
  const int64_t second = lower ? half : 0;
  const int64_t solved = lower ? half : a.rows - half;
  const int64_t left = a.rows - solved;
  const View<T> known = x.block(first, 0, solved, x.columns);
  const View<T> unknown = x.block(second, 0, left, x.columns);
  solve(a.block(first, first, solved, solved), known);
  Blocks<T>::multiply(unknown, T{-1}, a.block(second, first, left, solved), known, T{1});
  solve(a.block(second, second, left, left), unknown);
}

// For an `x` with dense rows: each row, less a sum of those that are solved.
template <class T>
void substitute_rows(Triangle triangle, Diagonal diagonal, const View<T>& a, const View<T>& x) {
  const int64_t n = a.rows;
  if (n > kPanel) {
    return substitute_halves(triangle, a, x, [&](const View<T>& half, const View<T>& rows) {
      substitute_rows(triangle, diagonal, half, rows);
    });
  }
  for (int64_t solved = 0; solved < n; ++solved) {
    const int64_t i = triangle == Triangle::lower ? solved : n - 1 - solved;
    const int64_t first = triangle == Triangle::lower ? 0 : i + 1;
    if (x.columns == 1) {
      T rest = x(i, 0);
      for (int64_t j = first; j < first + solved; ++j) rest -= a(i, j) * x(j, 0);
      x(i, 0) = diagonal == Diagonal::stored ? rest / a(i, i) : rest;
      continue;
    }
    subtract_columns(&x(i, 0), x.block(first, 0, solved, x.columns).transposed(),
                     a.block(i, first, 1, solved).transposed());
    if (diagonal == Diagonal::stored) divide(&x(i, 0), x.columns, a(i, i));
  }
}

// Factors the columns [start, start + width), in a copy where they are dense. Each column is
// brought up to date only when its turn comes, so it is written once.
template <class T>
void lu_panel(const View<T>& a, int64_t start, int64_t width, uint32_t* swaps) {
  const View<T> place = a.block(start, start, a.rows - start, width);
  const Scratch<T> panel(place.rows, width);
  Blocks<T>::copy(panel, place);
  for (int64_t j = 0; j < width; ++j) {
    T* const column = &panel(0, j);
    for (int64_t k = 0; k < j; ++k) {
      const T known = column[k];
#pragma omp simd
      for (int64_t i = k + 1; i < j; ++i)
        column[i] -= panel.data[k * panel.column_stride + i] * known;
    }
    const int64_t below = panel.rows - j;
    subtract_columns(column + j, panel.block(j, 0, below, j), panel.column(j));
    const int64_t pivot = j + largest(column + j, below);
    swaps[start + j] = start + pivot;
    for (int64_t k = 0; k < width; ++k) std::swap(panel(j, k), panel(pivot, k));
    if (column[j] != T{0}) divide(column + j + 1, below - 1, column[j]);
  }
  Elimination<T>::swap_rows(a, swaps, start, start + width);
  Blocks<T>::copy(place, panel);
}

template <class T>
void lu_columns(const View<T>& a, int64_t start, int64_t width, uint32_t* swaps) {
  const View<T> part = a.block(start, start, a.rows - start, width);
  const int64_t order = std::min(part.rows, width);
  if (width == order && width <= kPanel) return lu_panel(a, start, width, swaps);
  const int64_t half = order < width ? order : first_half(width);
  lu_columns(a, start, half, swaps);
  const View<T> right = part.block(0, half, half, width - half);
  Elimination<T>::substitute(Triangle::lower, Diagonal::ones, part.block(0, 0, half, half), right);
  if (half == order) return;
  Blocks<T>::multiply(part.from(half, half), T{-1}, part.block(half, 0, part.rows - half, half),
                      right, T{1});
  lu_columns(a, start + half, width - half, swaps);
}

template <class T>
void cholesky_panel(const View<T>& a) {
  const Scratch<T> panel(a.rows, a.rows);
  Blocks<T>::copy(panel, a);
  for (int64_t j = 0; j < a.rows; ++j) {
    T* const column = &panel(j, j);
    subtract_columns(column, panel.block(j, 0, a.rows - j, j), panel.row(j).transposed(), true);
    column[0] = std::sqrt(std::real(column[0]));
    divide(column + 1, a.rows - j - 1, column[0]);
  }
  Blocks<T>::copy(a, panel);
}

}  // namespace

template <class T>
void Elimination<T>::substitute(Triangle triangle, Diagonal diagonal, View<T> a, View<T> x) {
  if (x.columns == 1) return substitute_rows(triangle, diagonal, a, x);
  if (a.rows > kTriangle) {
    return substitute_halves(triangle, a, x, [&](const View<T>& half, const View<T>& rows) {
      substitute(triangle, diagonal, half, rows);
    });
  }
  parallel_ranges(x.columns, kStrip, [&](int64_t begin, int64_t end, int) {
    const View<T> place = x.block(0, begin, x.rows, end - begin);
    const Scratch<T> strip(place.columns, place.rows);
    Blocks<T>::copy(strip.transposed(), place);
    substitute_rows(triangle, diagonal, a, strip.transposed());
    Blocks<T>::copy(place, strip.transposed());
  });
}

// Columns of the identity are solved for a strip at a time, from their diagonal on.
template <class T>
void Elimination<T>::invert(Triangle triangle, Diagonal diagonal, View<T> a, View<T> inverse) {
  const int64_t n = a.rows;
  Blocks<T>::set_identity(inverse);
  parallel_ranges(n, n > 1024 ? 2 * kStrip : kStrip / 2, [&](int64_t begin, int64_t end, int) {
    const int64_t first = triangle == Triangle::lower ? begin : 0;
    const int64_t order = triangle == Triangle::lower ? n - begin : end;
    substitute(triangle, diagonal, a.block(first, first, order, order),
               inverse.block(first, begin, order, end - begin));
    Blocks<T>::keep(triangle, inverse.block(begin, begin, end - begin, end - begin));
  });
}

template <class T>
void Elimination<T>::swap_rows(View<T> a, const uint32_t* swaps, int64_t first, int64_t last) {
  parallel_ranges(a.columns, 1024, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = first; i < last; ++i) {
      T* const row = &a(i, 0);
      T* const other = &a(swaps[i], 0);
#pragma omp simd
      for (int64_t j = begin; j < end; ++j) std::swap(row[j], other[j]);
    }
  });
}

template <class T>
void Elimination<T>::lu(View<T> a, uint32_t* swaps) {
  lu_columns(a, 0, a.columns, swaps);
}

template <class T>
void Elimination<T>::cholesky(View<T> a) {
  if (a.rows <= 2 * kPanel) return cholesky_panel(a);
  const int64_t half = first_half(a.rows);
  const View<T> top = a.block(0, 0, half, half);
  const View<T> below = a.block(half, 0, a.rows - half, half);
  cholesky(top);
  substitute(Triangle::lower, Diagonal::stored, Conjugate(top), below.transposed());
  Blocks<T>::add_lower(a.from(half, half), T{-1}, below, Conjugate(below.transposed()));
  cholesky(a.from(half, half));
}

template struct Elimination<float>;
template struct Elimination<double>;
template struct Elimination<complex64_t>;

}  // namespace wootz::cpu::factoring
