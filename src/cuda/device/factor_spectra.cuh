#pragma once

#include "cuda/device/factor_reflections.cuh"

// Hermitian eigenvalues and singular values, for a team.
namespace wootz::cuda::factoring {

/// Scales a matrix so that its greatest element is near 1, and returns the factor. A matrix that is
/// not finite is reported, and becomes zeros.
template <class Team, class T>
__forceinline__ Real<T> normalize(const Team& team, View<T> a, int rows, int columns) {
  Bits<T> top = 0;
  team.each_cell(rows, columns, [&](int i, int j) { top = max(top, peak(a(i, j))); });
  if constexpr (!Team::kAlone) {
    __shared__ Bits<T> tops[32];
    top = team.greatest(top);
    if (team.lane() == 0) tops[team.warp()] = top;
    team.sync();
    top = team.greatest(tops[team.lane() % team.warps()]);
  }
  const bool finite = isfinite(scalar::bit_cast<Real<T>>(top));
  if (!finite && team.thread() == 0) team.refuse(Defect::not_finite);
  const Real<T> scale = unit_scale(top);
  team.each_cell(rows, columns, [&](int i, int j) { a(i, j) = finite ? a(i, j) * scale : T(0); });
  team.sync();
  return scale;
}

/// Sorts the values, and the columns of `a` with them.
template <bool kAscending, class Team, class T>
__forceinline__ void sort_columns(const Team& team, Real<T>* values, int n, View<T> a, int rows) {
  constexpr Bits<T> kSign = Bits<T>(1) << (8 * sizeof(Bits<T>) - 1);
  for (int k = 0; k + 1 < n; ++k) {
    const int other = team.best(k, n, [&](int j) {
      const Bits<T> key = bits(kAscending ? -values[j] : values[j]);
      return key & kSign ? ~key : key | kSign;
    });
    team.sync();
    const auto swap = [](auto& x, auto& y) {
      const auto kept = x;
      x = y;
      y = kept;
    };
    if (team.thread() == 0) swap(values[k], values[other]);
    team.each(0, rows, [&](int i) { swap(a(i, k), a(i, other)); });
    team.sync();
  }
}

/// One QL step with Wilkinson's shift on rows `low` to `high` of a symmetric tridiagonal matrix.
template <class R>
__forceinline__ void chase(R* __restrict__ diagonal, R* __restrict__ beside, int low, int high,
                           R* __restrict__ cosines, R* __restrict__ sines) {
  const R slope = (diagonal[low + 1] - diagonal[low]) / (2 * beside[low]);
  const R shift =
      diagonal[low] - beside[low] / (slope + copysign(sqrt(fma(slope, slope, R(1))), slope));
  R below = diagonal[high];
  R target = below - shift;
  R c = 1;
  R s = 1;
  R moved = 0;
  R next_diagonal = diagonal[high - 1];
  R next_beside = beside[high - 1];
#pragma unroll 4
  for (int i = high - 1; i >= low; --i) {
    const R here = next_diagonal;
    const R bulge = s * next_beside;
    const R coupling = c * next_beside;
    next_diagonal = diagonal[max(i - 1, 0)];
    next_beside = beside[max(i - 1, 0)];
    const R squares = fma(target, target, bulge * bulge);
    const R inverse = inverse_root(squares);
    const bool vanishes = squares < kLeast<R>;
    beside[i + 1] = vanishes || i + 1 == high ? 0 : squares * inverse;
    cosines[i] = c = vanishes ? 1 : target * inverse;
    sines[i] = s = vanishes ? 0 : bulge * inverse;
    below -= moved;
    const R turn = fma(here - below, s, 2 * coupling * c);
    moved = s * turn;
    diagonal[i + 1] = below + moved;
    target = fma(c, turn, -coupling);
    below = here;
  }
  diagonal[low] = below - moved;
  beside[low] = target;
}

/// Applies the rotations of `chase` to one row of the vectors.
template <class T, class R>
__forceinline__ void rotate_row(T* __restrict__ row, int low, int high,
                                const R* __restrict__ cosines, const R* __restrict__ sines) {
  T carried = row[high];
#pragma unroll 4
  for (int j = high - 1; j >= low; --j) {
    const T cell = row[j];
    row[j + 1] = mad(carried, T(cosines[j]), cell * sines[j]);
    carried = mad(carried, T(-sines[j]), cell * cosines[j]);
  }
  row[low] = carried;
}

/// Reflections make the matrix tridiagonal and real. Then one thread finds the rotations of each QL
/// step, while the others apply those of the step before, each to a row of the vectors.
template <class Team, class T = Team::T>
__forceinline__ void eigh(const Team& team) {
  using R = Real<T>;
  constexpr int kPatience = 12;
  constexpr int kMostSteps = 60;
  const int n = team.batch.n;
  const bool upper = team.batch.upper;
  const int rows = team.batch.vectors;
  const View<T> q = team.by_rows();
  const View<T> a = q.from(0, 1);
  T* const taus = team.list(0);
  R* const diagonal = team.template list<R>(1);
  R* const beside = team.template list<R>(2);
  const auto cosines = [&](int which) { return team.template list<R>(3 + which); };
  const auto sines = [&](int which) { return team.template list<R>(5 + which); };

  team.load(a, upper ? Part::upper : Part::lower);
  team.each_cell(n, n, [&](int i, int j) {
    if (upper ? j < i : j > i) a(i, j) = conj(a(j, i));
    if (i == j && is_finite(a(i, i))) a(i, i) = real(a(i, i));
  });
  team.sync();
  const R scale = normalize(team, a, n, n);
  reduce_similarly<true>(team, a, n, taus, beside);
  team.each(0, n, [&](int i) { diagonal[i] = real(a(i, i)); });
  team.sync();
  if (rows > 0) accumulate_similarity(team, q, n, taus);

  // The rotations of the last step, which are yet to be applied.
  int which = 0;
  int first = 0;
  int last = 0;
  const auto rotate_rows = [&] {
    team.each(0, rows,
              [&](int i) { rotate_row(&q(i, 0), first, last, cosines(which), sines(which)); });
  };
  for (int low = 0, steps = 0; low + 1 < n;) {
    // Small values keep their own digits, unless that is slow to come.
    const R floor = steps < kPatience ? kEpsilon<T> * kEpsilon<T> : kEpsilon<T>;
    const int high = team.best(low, n, [&](int i) -> unsigned {
      return i + 1 == n || fabs(beside[i]) <= fma(fabs(diagonal[i]) + fabs(diagonal[i + 1]),
                                                  kEpsilon<T> / 2, floor);
    });
    if (high == low || steps == kMostSteps) {
      if (high != low) team.refuse(Defect::diverges);
      ++low;
      steps = 0;
      continue;
    }
    ++steps;
    team.sync();
    if (team.thread() == team.threads() - 1) {
      chase(diagonal, beside, low, high, cosines(1 - which), sines(1 - which));
    }
    rotate_rows();
    team.sync();
    which = 1 - which;
    first = low;
    last = high;
  }
  rotate_rows();
  team.sync();
  sort_columns<true>(team, diagonal, n, q, rows);
  team.each(0, n, [&](int i) { team.template result<R>(0, n)[i] = diagonal[i] / scale; });
  if (rows > 0) team.store(1, q, n, n);
}

/// A warp rotates two columns, `height` long, so that their first `rows` are orthogonal. Returns
/// whether they were not.
template <class Team, class T>
__forceinline__ bool orthogonalize(const Team& team, T* __restrict__ x, T* __restrict__ y, int rows,
                                   int height, Real<T> tolerance) {
  using R = Real<T>;
  constexpr R kNegligible = kEpsilon<T> * kEpsilon<T> * kEpsilon<T> * kEpsilon<T>;
  R xx = 0;
  R yy = 0;
  T xy = 0;
  for (int i = team.lane(); i < rows; i += Team::kLanes) {
    xx = add_square(x[i], xx);
    yy = add_square(y[i], yy);
    xy = mad(conj(x[i]), y[i], xy);
  }
  xx = team.sum(xx);
  yy = team.sum(yy);
  xy = team.sum(xy);
  const R overlap = modulus(xy);
  if (fmin(xx, yy) < kNegligible || overlap * inverse_root(xx) * inverse_root(yy) <= tolerance) {
    return false;
  }
  // The angle is at most 45 degrees. The cosine less 1 keeps the digits of a small one.
  const R gap = yy - xx;
  const R scale = unit_scale(max(peak(gap), peak(overlap)));
  const R across = 2 * overlap * scale;
  const R along = fabs(gap) * scale;
  const R inverse = inverse_root(fma(across, across, along * along));
  const R cosine_squared = fma(along * inverse, R(0.5), R(0.5));
  const R secant = inverse_root(cosine_squared);
  const T sine = xy * copysign(scale * inverse * secant, gap);
  const T shrink = -add_square(sine, R(0)) / fma(cosine_squared, secant, R(1));
  for (int i = team.lane(); i < height; i += Team::kLanes) {
    const T first = x[i];
    const T second = y[i];
    x[i] = first + mad(-conj(sine), second, shrink * first);
    y[i] = second + mad(sine, first, shrink * second);
  }
  return true;
}

/// One-sided Jacobi, on the transpose of a wide matrix. The product of the rotations stands below
/// the matrix. The QR factors of the orthogonal columns give the other vectors, whatever the rank.
template <class Team, class T = Team::T>
__forceinline__ void svd(const Team& team) {
  using R = Real<T>;
  constexpr int kMostSweeps = 60;
  const bool wide = team.batch.m < team.batch.n;
  const int rows = max(team.batch.m, team.batch.n);
  const int n = min(team.batch.m, team.batch.n);
  const int vectors = team.batch.vectors;
  const int height = vectors > 0 ? rows + n : rows;
  const View<T> a = team.by_columns();
  const View<T> w = a.from(rows, 0);
  T* const taus = team.list(0);
  R* const values = team.template list<R>(1);

  team.load(wide ? a.transposed() : a);
  team.each_cell(n, height - rows, [&](int j, int i) { w(i, j) = T(i == j); });
  const R scale = normalize(team, a.transposed(), n, rows);

  // A tournament, in which the last player stays and the others go round.
  const int rounds = (n - 1) | 1;
  const R tolerance = kEpsilon<T> * fmin(fmax(sqrt(R(rows)), R(2)), R(16));
  bool turned = n > 1;
  for (int sweep = 0; turned && sweep < kMostSweeps; ++sweep) {
    turned = false;
    for (int round = 0; round < rounds; ++round) {
      for (int pair = team.warp() + n % 2; 2 * pair < rounds; pair += team.warps()) {
        const int i = round + pair - (round + pair >= rounds ? rounds : 0);
        const int j = pair == 0 ? rounds : round - pair + (round < pair ? rounds : 0);
        turned |= orthogonalize(team, &a(0, i), &a(0, j), rows, height, tolerance);
      }
      team.sync();
    }
    turned = team.any(turned);
  }
  if (turned) team.refuse(Defect::diverges);

  for (int j = team.warp(); j < n; j += team.warps()) {
    R squares = 0;
    for (int i = team.lane(); i < rows; i += Team::kLanes) squares = add_square(a(i, j), squares);
    squares = team.sum(squares);
    if (team.lane() == 0) values[j] = sqrt(squares) / scale;
  }
  team.sync();
  sort_columns<false>(team, values, n, a, vectors > 0 ? height : 0);
  team.each(0, n, [&](int j) { team.template result<R>(0, n)[j] = values[j]; });
  if (vectors == 0) return;

  team.sync();
  triangularize(team, a, rows, n, taus, values);
  accumulate(team, a, rows, vectors, n, taus);
  team.each_cell(n, n, [&](int j, int i) { w(i, j) = conj(w(i, j)) * copysign(R(1), values[j]); });
  team.sync();
  if (wide) {
    team.store(1, w, n, n);
    team.store(2, a.transposed(), vectors, rows);
  } else {
    team.store(1, a, rows, vectors);
    team.store(2, w.transposed(), n, n);
  }
}

}  // namespace wootz::cuda::factoring
