#pragma once

#include "cuda/device/factor_team.cuh"

// LU, Cholesky and what follows from them, for a team.
namespace wootz::cuda::factoring {

/// a(i, j) -= left(i) right(j).
template <class Team, class T, class Left, class Right>
__forceinline__ void subtract_outer(const Team& team, View<T> a, int rows, int columns, Left left,
                                    Right right) {
  constexpr int kGroup = Team::kGroup;
  if (Team::kAlone || columns <= 2) {
    team.each(0, rows, [&](int i) {
      const T factor = -left(i);
      for (int j = 0; j < columns; ++j) a(i, j) = mad(factor, right(j), a(i, j));
    });
  } else {
    for (int first = team.warp() * kGroup; first < rows; first += team.warps() * kGroup) {
      T factors[kGroup];
      T* lines[kGroup];
#pragma unroll
      for (int g = 0; g < kGroup; ++g) {
        // A group that is not full repeats its last row, with the same result.
        const int i = min(first + g, rows - 1);
        factors[g] = -left(i);
        lines[g] = &a(i, 0);
      }
#pragma unroll 1
      for (int j = team.lane(); j < columns; j += Team::kLanes) {
        const T other = right(j);
        T cells[kGroup];
#pragma unroll
        for (int g = 0; g < kGroup; ++g) cells[g] = mad(factors[g], other, lines[g][j]);
#pragma unroll
        for (int g = 0; g < kGroup; ++g) lines[g][j] = cells[g];
      }
    }
  }
  team.sync();
}

/// LU with row swaps on the first `steps` columns. `swapped(k, row)` is told of each pivot.
template <class Team, class T, class Swapped>
__forceinline__ void eliminate(const Team& team, View<T> a, int rows, int columns, int steps,
                               Swapped swapped) {
#pragma unroll(Team::kAlone ? 16 : 1)
  for (int k = 0; k < steps; ++k) {
    const int row = team.best(k, rows, [&](int i) { return bits(size_of(a(i, k))); });
    const T pivot = a(row, k);
    const T displaced = a(k, k);
    swapped(k, row);
    team.sync();
    team.each(0, columns, [&](int j) {
      if (j == k) return;
      const T other = a(row, j);
      a(row, j) = a(k, j);
      a(k, j) = other;
    });
    const T divisor = pivot == T(0) ? T(1) : pivot;
    team.each(k, rows, [&](int i) {
      a(i, k) = i == k ? pivot : (i == row ? displaced : a(i, k)) / divisor;
    });
    team.sync();
    subtract_outer(
        team, a.from(k + 1, k + 1), rows - k - 1, columns - k - 1,
        [&](int i) { return a(k + 1 + i, k); }, [&](int j) { return a(k, k + 1 + j); });
  }
}

/// Solves in place with a triangle of `a`, and reports a zero on its diagonal. Each column of the
/// triangle is divided by its diagonal first, which keeps divisions out of the chain of steps.
template <class Team, class T>
__forceinline__ void substitute(const Team& team, View<T> a, bool upper, View<T> x, int n,
                                int sides) {
  team.each_cell(n, n, [&](int i, int j) {
    if (upper ? j > i : j < i) a(i, j) = a(i, j) / a(j, j);
    if (i == j && a(i, i) == T(0)) team.refuse(Defect::singular);
  });
  team.sync();
#pragma unroll(Team::kAlone ? 16 : 1)
  for (int step = 1; step < n; ++step) {
    const int k = upper ? n - step : step - 1;
    const int first = upper ? 0 : step;
    subtract_outer(
        team, x.from(first, 0), n - step, sides, [&](int i) { return a(first + i, k); },
        [&](int j) { return x(k, j); });
  }
  team.each_cell(n, sides, [&](int i, int j) { x(i, j) = x(i, j) / a(i, i); });
  team.sync();
}

/// The upper factor is the transpose of the lower one of the transpose.
template <class Team, class T = Team::T>
__forceinline__ void cholesky(const Team& team) {
  const int n = team.batch.n;
  const View<T> a = team.by_rows();
  const View<T> stored = team.batch.upper ? a.transposed() : a;
  const Part part = team.batch.upper ? Part::upper : Part::lower;
  Real<T>* const roots = team.template list<Real<T>>(0);
  team.load(stored, part);
#pragma unroll(Team::kAlone ? 16 : 1)
  for (int k = 0; k < n; ++k) {
    // Every thread finds the pivot for itself, which saves a barrier.
    team.each(k, n, [&](int i) {
      T cell = a(i, k);
      Real<T> pivot = -real(a(k, k));
#pragma unroll(Team::kAlone ? 16 : 4)
      for (int j = 0; j < k; ++j) {
        cell = mad(-a(i, j), conj(a(k, j)), cell);
        pivot = add_square(a(k, j), pivot);
      }
      const Real<T> root = sqrt(0 - pivot);
      if (i == k) {
        roots[k] = root;
      } else {
        a(i, k) = cell / root;
      }
    });
    team.sync();
  }
  team.each(0, n, [&](int k) { a(k, k) = roots[k]; });
  team.sync();
  // A bad pivot ends in NaN, which is an error unless it came from the input.
  if (is_nan(a(n - 1, n - 1))) {
    const T* const input = static_cast<const T*>(team.batch.a) + team.index * n * n;
    bool given = false;
    team.each_cell(n, n,
                   [&](int i, int j) { given |= within(part, i, j) && is_nan(input[i * n + j]); });
    if (!team.any(given) && team.thread() == 0) team.refuse(Defect::indefinite);
  }
  team.store(0, stored, n, n, part);
}

template <class Team, class T = Team::T>
__forceinline__ void lu(const Team& team) {
  const int m = team.batch.m;
  const int n = team.batch.n;
  const int steps = min(m, n);
  const View<T> a = team.by_rows();
  int* const swaps = team.template list<int>(0);
  team.load(a);
  eliminate(team, a, m, n, steps, [&](int k, int row) {
    if (team.thread() == 0) team.template result<unsigned>(1, steps)[k] = swaps[k] = row;
  });
  team.each(0, m, [&](int i) {
    team.template result<unsigned>(2, m)[i] = place_after(swaps, steps, 0, i);
  });
  team.store(0, a, m, n);
}

template <bool kLogarithm, class Team, class T = Team::T>
__forceinline__ void determinant(const Team& team) {
  const int n = team.batch.n;
  const View<T> a = team.by_rows();
  team.load(a);
  bool odd = false;
  eliminate(team, a, n, n, n, [&](int k, int row) { odd ^= row != k; });
  if (team.thread() != 0) return;
  Determinant<T> product;
  if (odd) product.negate();
  for (int k = 0; k < n; ++k) product.multiply(Doubled<T>(a(k, k)));
  product.store(team.result(0, 1), kLogarithm ? team.template result<Real<T>>(1, 1) : nullptr);
}

/// The right side stands beside the matrix, and for an inverse it is the identity.
template <bool kTriangular, bool kInverse, class Team, class T = Team::T>
__forceinline__ void solve(const Team& team) {
  const Batch& batch = team.batch;
  const int n = batch.n;
  const int first = Team::kAlone ? 0 : blockIdx.y * batch.slab;
  const int sides = min(batch.slab, batch.sides - first);
  const Part part = !kTriangular ? Part::all : batch.upper ? Part::upper : Part::lower;
  const View<T> a = team.by_rows();
  const View<T> x = a.from(0, n);
  if constexpr (kInverse) {
    team.each_cell(n, sides, [&](int i, int j) { x(i, j) = T(i == first + j); });
  } else {
    team.load(x, static_cast<const T*>(batch.b) + first, n, sides, batch.sides);
  }
  team.load(a, part);
  if constexpr (!kTriangular) eliminate(team, a, n, n + sides, n, [](int, int) {});
  substitute(team, a, part != Part::lower, x, n, sides);
  team.store(
      static_cast<T*>(batch.results[0]) + first, x, n, sides, batch.sides,
      [&](T cell, int i, int j) { return !kInverse || within(part, i, first + j) ? cell : T(0); });
}

}  // namespace wootz::cuda::factoring
