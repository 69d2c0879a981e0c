#include "cpu/linalg/blocks.h"

#include <absl/container/fixed_array.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/threads.h"
#include "cpu/gemm/gemm.h"
#include "cpu/linalg/vectors.h"
#include "cpu/matrices.h"

namespace wootz::cpu::factoring {
namespace {

template <class T>
using Vector = absl::FixedArray<T, 4096 / sizeof(T)>;

// The elements that repay giving a task to another thread, in a pass that does little with each.
constexpr int64_t kTask = 1 << 15;

// Where both strides are 1, the longer axis counts as the dense one.
template <class T>
bool has_dense_rows(const View<T>& a) {
  return a.column_stride == 1 && (a.row_stride != 1 || a.columns >= a.rows);
}

template <class T>
View<T> by_rows(const View<T>& a) {
  return has_dense_rows(a) ? a : a.transposed();
}

template <class T, class Body>
void each_row(const View<T>& a, Body body) {
  if (a.rows * a.columns <= kTask) {
    for (int64_t i = 0; i < a.rows; ++i) body(i, &a(i, 0));
    return;
  }
  parallel_ranges(a.rows, ceil_div(kTask, a.columns), [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) body(i, &a(i, 0));
  });
}

// Both products cut a matrix in the same way, so that each thread finds its part in its cache.
// Parts that add to the same elements have sums of their own, which are then added in order.
template <class T>
[[gnu::noinline]] void sweep_parts(const Sweep<T>& whole, int64_t parts) {
  const View<T>& a = whole.a;
  const auto loop = vector_loops<T>().sweep;
  const bool tall = a.rows > 8 * a.columns;
  T* const shared = tall ? whole.dots : whole.y;
  const int64_t length = shared == nullptr ? 0 : tall ? a.columns : a.rows;
  const Scratch<T> sums(length, parts);
  const auto cut = [&](int64_t part) -> int64_t {
    const int64_t extent = tall ? a.rows : a.columns;
    const double share = static_cast<double>(part) / parts;
    if (part == parts) return extent;
    return static_cast<int64_t>(extent * (whole.lower ? 1 - std::sqrt(1 - share) : share)) / 8 * 8;
  };
  parallel_for(parts, [&](int64_t index, int) {
    const int64_t begin = cut(index);
    const int64_t count = cut(index + 1) - begin;
    const int64_t row = tall || whole.lower ? begin : 0;
    const int64_t column = tall ? 0 : begin;
    Sweep<T> part = whole;
    part.a = a.block(row, column, tall ? count : a.rows - row, tall ? a.columns : count);
    T* const own = sums.column(index).data;
    std::fill_n(own, length, T{0});
    if (whole.y != nullptr) {
      part.y = (tall ? whole.y : own) + row;
      part.weights += column;
    }
    if (whole.dots != nullptr) {
      part.dots = (tall || whole.lower ? own : whole.dots) + column;
      part.x += row;
    }
    loop(part);
  });
  constexpr T kOnes[] = {1, 1, 1, 1, 1, 1, 1, 1};
  if (shared != nullptr) loop({.a = sums, .y = shared, .weights = kOnes});
}

template <class T>
void sweep(const Sweep<T>& whole) {
  const uint64_t bytes = whole.a.rows * whole.a.columns * sizeof(T) / (whole.lower ? 2 : 1);
  const uint64_t parts = std::min<uint64_t>(bytes >> 16, 8);
  if (parts < 2) return vector_loops<T>().sweep(whole);
  sweep_parts(whole, bytes < 1 << 20 ? 2 : std::bit_floor(parts));
}

// A complex matrix with dense columns as a real one of twice the height.
View<float> as_real(const View<complex64_t>& a) {
  return {reinterpret_cast<float*>(a.data), 2 * a.rows, a.columns, 1, 2 * a.column_stride};
}

// y = alpha a x + beta y, for columns x and y of any stride.
template <class T>
void multiply_vector(const View<T>& y, T alpha, const View<T>& a, const View<T>& x, T beta) {
  const bool dots = has_dense_rows(a);
  const bool copies_x = kComplex<T> || x.row_stride != 1 || (!dots && alpha != T{1});
  Vector<T> dense_x(copies_x ? x.rows : 0);
  for (size_t i = 0; i < dense_x.size(); ++i) {
    dense_x[i] = dots ? conjugate(x(i, 0)) : alpha * x(i, 0);
  }
  const T* const weights = copies_x ? dense_x.data() : x.data;
  Blocks<T>::scale(y, beta);
  if (!dots && y.row_stride == 1) return Blocks<T>::add_columns(y.data, a, weights);
  if (!kComplex<T> && dots && y.row_stride == 1 && beta == T{0}) {
    Blocks<T>::add_dots(y.data, a.transposed(), weights);
    return Blocks<T>::scale(y, alpha);
  }
  Vector<T> sums(y.rows, T{0});
  if (dots) {
    Blocks<T>::add_dots(sums.data(), a.transposed(), weights);
    for (int64_t i = 0; i < y.rows; ++i) y(i, 0) += alpha * conjugate(sums[i]);
  } else {
    Blocks<T>::add_columns(sums.data(), a, weights);
    for (int64_t i = 0; i < y.rows; ++i) y(i, 0) += sums[i];
  }
}

template <class T>
Matrix untyped(const View<T>& a) {
  return {a.data, a.row_stride, a.column_stride};
}

}  // namespace

template <class T>
void Blocks<T>::copy(View<T> to, View<T> from) {
  if (to.rows == 0 || to.columns == 0) return;
  if (!has_dense_rows(to)) return copy(to.transposed(), from.transposed());
  if (from.column_stride != 1) {
    return transpose_matrices(sizeof(T), untyped(to), untyped(from), 1, to.rows, to.columns);
  }
  each_row(to, [&](int64_t i, T* row) { std::copy_n(&from(i, 0), to.columns, row); });
}

template <class T>
void Blocks<T>::scale(View<T> a, T factor) {
  if (factor == T{1}) return;
  a = by_rows(a);
  each_row(a, [factor, count = a.columns](int64_t, T* row) {
    if (factor == T{0}) return std::fill(row, row + count, T{0});
#pragma omp simd
    for (int64_t j = 0; j < count; ++j) row[j] *= factor;
  });
}

template <class T>
void Blocks<T>::set_identity(View<T> a) {
  scale(a, T{0});
  for (int64_t i = 0; i < std::min(a.rows, a.columns); ++i) a(i, i) = 1;
}

template <class T>
void Blocks<T>::keep(Triangle triangle, View<T> a) {
  const bool lower = (triangle == Triangle::lower) == has_dense_rows(a);
  a = by_rows(a);
  each_row(a, [lower, count = a.columns](int64_t i, T* row) {
    std::fill(row + (lower ? std::min(i + 1, count) : 0),
              row + (lower ? count : std::min(i, count)), T{0});
  });
}

template <class T>
void Blocks<T>::conjugate_all(View<T> a) {
  if (!kComplex<T>) return;
  a = by_rows(a);
  each_row(a, [&](int64_t, T* row) { std::transform(row, row + a.columns, row, conjugate<T>); });
}

template <class T>
bool Blocks<T>::is_finite(View<T> a) {
  a = by_rows(a);
  Real<T> zero = 0;
  const int64_t count = a.columns * (kComplex<T> ? 2 : 1);
  for (int64_t i = 0; i < a.rows; ++i) {
    const auto* row = reinterpret_cast<const Real<T>*>(&a(i, 0));
#pragma omp simd reduction(+ : zero)
    for (int64_t j = 0; j < count; ++j) zero += row[j] * 0;
  }
  return zero == 0;
}

template <class T>
void Blocks<T>::add_columns(T* y, View<T> a, const T* weights) {
  if constexpr (kComplex<T>) {
    Vector<float> part(a.columns);
    Vector<T> turned(a.rows);
    for (int64_t j = 0; j < a.columns; ++j) part[j] = weights[j].real();
    Blocks<float>::add_columns(reinterpret_cast<float*>(y), as_real(a), part.data());
    for (int64_t j = 0; j < a.columns; ++j) part[j] = weights[j].imag();
    Blocks<float>::add_columns(reinterpret_cast<float*>(turned.data()), as_real(a), part.data());
    for (int64_t i = 0; i < a.rows; ++i) y[i] += T(-turned[i].imag(), turned[i].real());
  } else {
    sweep<T>({.a = a, .y = y, .weights = weights});
  }
}

template <class T>
void Blocks<T>::add_dots(T* dots, View<T> a, const T* x) {
  if constexpr (kComplex<T>) {
    Vector<T> turned(a.rows);
    for (int64_t i = 0; i < a.rows; ++i) turned[i] = {x[i].imag(), -x[i].real()};
    Vector<float> parts(2 * a.columns, 0);
    Blocks<float>::add_dots(parts.data(), as_real(a), reinterpret_cast<const float*>(x));
    Blocks<float>::add_dots(parts.data() + a.columns, as_real(a),
                            reinterpret_cast<const float*>(turned.data()));
    for (int64_t j = 0; j < a.columns; ++j) dots[j] += T(parts[j], parts[a.columns + j]);
  } else {
    sweep<T>({.a = a, .dots = dots, .x = x});
  }
}

template <class T>
void Blocks<T>::add_hermitian(T* y, View<T> a, const T* x) {
  if constexpr (kComplex<T>) {
    if (a.rows <= 8) {
      for (int64_t j = 0; j < a.rows; ++j) {
        y[j] += a(j, j).real() * x[j];
        for (int64_t i = j + 1; i < a.rows; ++i) {
          y[i] += a(i, j) * x[j];
          y[j] += std::conj(a(i, j)) * x[i];
        }
      }
      return;
    }
    const int64_t half = a.rows / 2;
    const View<T> below = a.block(half, 0, a.rows - half, half);
    add_hermitian(y, a.block(0, 0, half, half), x);
    add_columns(y + half, below, x);
    add_dots(y, below, x + half);
    add_hermitian(y + half, a.from(half, half), x + half);
  } else {
    sweep<T>({a, y, x, y, x, true});
  }
}

template <class T>
void Blocks<T>::multiply(View<T> c, T alpha, View<T> a, View<T> b, T beta) {
  if (c.rows == 0 || c.columns == 0) return;
  if (c.columns == 1) return multiply_vector(c, alpha, a, b, beta);
  if (c.rows == 1)
    return multiply_vector(c.transposed(), alpha, b.transposed(), a.transposed(), beta);
  if (!has_dense_rows(c)) {
    return multiply(c.transposed(), alpha, b.transposed(), a.transposed(), beta);
  }
  // GEMM's factors are real.
  if (std::imag(alpha) != 0 || std::imag(beta) != 0) {
    const Scratch<T> scaled(a.rows, a.columns);
    copy(scaled, a);
    scale(scaled, alpha);
    scale(c, beta);
    return multiply(c, T{1}, scaled, b, T{1});
  }
  gemm({dtype_of<T>(), c.rows, c.columns, a.columns, untyped(a), untyped(b), untyped(c),
        beta == T{0} ? Matrix{} : untyped(c), std::real(alpha), std::real(beta)});
}

template <class T>
void Blocks<T>::add_lower(View<T> c, T alpha, View<T> a, View<T> b) {
  const int64_t n = c.rows;
  const int64_t depth = a.columns;
  if (n <= 96) return multiply(c, alpha, a, b, T{1});
  const int64_t half = ceil_div(n, 96) * 48;
  const auto add_half = [&](int64_t which, int) {
    const int64_t start = which * half;
    const int64_t count = which == 0 ? half : n - half;
    add_lower(c.block(start, start, count, count), alpha, a.block(start, 0, count, depth),
              b.block(0, start, depth, count));
  };
  multiply(c.block(half, 0, n - half, half), alpha, a.from(half, 0), b.block(0, 0, depth, half),
           T{1});
  if (n <= 768 && n * n * depth > 8 * kGemmTaskCost) return parallel_for(2, add_half);
  add_half(0, 0);
  add_half(1, 0);
}

template struct Blocks<float>;
template struct Blocks<double>;
template struct Blocks<complex64_t>;

}  // namespace wootz::cpu::factoring
