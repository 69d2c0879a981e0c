#pragma once

#include "cuda/device/factor_team.cuh"

// Householder's reflections I - tau v v^H, with LAPACK's signs, for a team.
namespace wootz::cuda::factoring {

/// Replaces the first column of `x` by the v whose reflection's adjoint takes it to (beta, 0, ...).
template <class Team, class T>
__forceinline__ void make_reflection(const Team& team, View<T> x, int length, T& tau,
                                     Real<T>& beta) {
  using R = Real<T>;
  if (team.warp() == 0) {
    const T head = x(0, 0);
    Bits<T> tail = 0;
    for (int i = 1 + team.lane(); i < length; i += Team::kLanes) tail = max(tail, peak(x(i, 0)));
    tail = team.greatest(tail);
    const R scale = unit_scale(max(tail, peak(head)));
    R squares = 0;
    for (int i = team.lane(); i < length; i += Team::kLanes) {
      squares = add_square(x(i, 0) * scale, squares);
    }
    const R image = -copysign(sqrt(team.sum(squares)), real(head));
    const T gap = head * scale - T(image);
    const bool done = tail == 0 && imag(head) == 0;
    const T factor = done ? T(0) : T(1) / gap;
    team.sync_warp();
    for (int i = team.lane(); i < length; i += Team::kLanes) {
      x(i, 0) = i == 0 ? T(1) : x(i, 0) * scale * factor;
    }
    if (team.lane() == 0) {
      tau = done ? T(0) : -gap / image;
      beta = done ? real(head) : image / scale;
    }
  }
  team.sync();
}

/// a -= tau v v^H a, for the first column of `v` or its conjugate.
template <bool kConjugate = false, class Team, class T>
__forceinline__ void reflect(const Team& team, View<T> v, T tau, View<T> a, int rows, int columns) {
  constexpr int kGroup = Team::kGroup;
  const auto element = [&](int i) { return kConjugate ? conj(v(i, 0)) : v(i, 0); };
  for (int first = team.warp() * kGroup; first < columns; first += team.warps() * kGroup) {
    // A group that is not full repeats its last column, with the same result.
    const auto cell = [&](int i, int g) -> T& { return a(i, min(first + g, columns - 1)); };
    T dots[kGroup] = {};
    for (int i = team.lane(); i < rows; i += Team::kLanes) {
      const T weight = conj(element(i));
#pragma unroll
      for (int g = 0; g < kGroup; ++g) dots[g] = mad(weight, cell(i, g), dots[g]);
    }
#pragma unroll
    for (int g = 0; g < kGroup; ++g) dots[g] = -tau * team.sum(dots[g]);
#pragma unroll(Team::kAlone ? 8 : 1)
    for (int i = team.lane(); i < rows; i += Team::kLanes) {
      const T weight = element(i);
      T cells[kGroup];
#pragma unroll
      for (int g = 0; g < kGroup; ++g) cells[g] = mad(weight, dots[g], cell(i, g));
#pragma unroll
      for (int g = 0; g < kGroup; ++g) cell(i, g) = cells[g];
    }
  }
  team.sync();
}

/// Leaves R above the diagonal and in `betas`, and the reflections in the rest and in `taus`.
template <class Team, class T>
__forceinline__ void triangularize(const Team& team, View<T> a, int rows, int columns, T* taus,
                                   Real<T>* betas) {
  for (int k = 0; k < min(rows, columns); ++k) {
    make_reflection(team, a.from(k, k), rows - k, taus[k], betas[k]);
    reflect(team, a.from(k, k), conj(taus[k]), a.from(k, k + 1), rows - k, columns - k - 1);
  }
}

/// Reduces a square matrix to Hessenberg's form, whose subdiagonal is `betas`, by reflections that
/// it leaves from the subdiagonal down. Of a Hermitian matrix only the diagonal is kept up.
template <bool kHermitian, class Team, class T>
__forceinline__ void reduce_similarly(const Team& team, View<T> a, int n, T* taus, Real<T>* betas) {
  for (int k = 0; k + 1 < n; ++k) {
    const View<T> v = a.from(k + 1, k);
    const int length = n - k - 1;
    const int top = kHermitian ? k + 1 : 0;
    make_reflection(team, v, length, taus[k], betas[k]);
    reflect(team, v, conj(taus[k]), a.from(k + 1, k + 1), length, length);
    reflect<true>(team, v, taus[k], a.from(top, k + 1).transposed(), length, n - top);
  }
}

/// Replaces `count` reflections by the first columns of their product.
template <class Team, class T>
__forceinline__ void accumulate(const Team& team, View<T> a, int rows, int columns, int count,
                                const T* taus) {
  team.each_cell(columns - count, rows, [&](int j, int i) { a(i, count + j) = T(i == count + j); });
  team.sync();
  for (int k = count - 1; k >= 0; --k) {
    const T tau = taus[k];
    reflect(team, a.from(k, k), tau, a.from(k, k + 1), rows - k, columns - k - 1);
    team.each(0, rows, [&](int i) { a(i, k) = i < k ? T(0) : T(i == k) - tau * a(i, k); });
    team.sync();
  }
}

/// The product of the reflections of `reduce_similarly`, whose matrix starts one column into `q`.
template <class Team, class T>
__forceinline__ void accumulate_similarity(const Team& team, View<T> q, int n, const T* taus) {
  team.each(0, n, [&](int i) { q(0, i) = q(i, 0) = T(i == 0); });
  accumulate(team, q.from(1, 1), n - 1, n - 1, n - 1, taus);
}

template <class Team, class T = Team::T>
__forceinline__ void qr(const Team& team) {
  const int m = team.batch.m;
  const int n = team.batch.n;
  const int k = min(m, n);
  const View<T> a = team.by_columns();
  T* const taus = team.list(0);
  Real<T>* const betas = team.template list<Real<T>>(1);
  team.load(a);
  triangularize(team, a, m, n, taus, betas);
  team.each(0, k, [&](int i) { a(i, i) = betas[i]; });
  team.sync();
  team.store(1, a, k, n, Part::upper);
  team.each(0, k, [&](int i) { a(i, i) = 1; });
  accumulate(team, a, m, k, k, taus);
  team.store(0, a, m, k);
}

}  // namespace wootz::cuda::factoring
