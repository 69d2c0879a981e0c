#pragma once

#include "cuda/device/factor_spectra.cuh"

// General eigenvalues, for a team. Francis's double shifts leave blocks of one or two rows on the
// diagonal, in real arithmetic for a real matrix, whose pairs are therefore exact conjugates.
namespace wootz::cuda::factoring {

/// Evens out each row with its column by a similarity, whose diagonal of powers of two is `scales`.
template <class Team, class T>
__forceinline__ void balance(const Team& team, View<T> a, int n, Real<T>* scales) {
  using R = Real<T>;
  constexpr int kMostPasses = 16;
  team.each(0, n, [&](int i) { scales[i] = 1; });
  bool changed = true;
  for (int pass = 0; changed && pass < kMostPasses; ++pass) {
    changed = false;
    for (int k = 0; k < n; ++k) {
      R row = 0;
      R column = 0;
      for (int i = team.lane(); i < n; i += Team::kLanes) {
        row += size_of(a(k, i));
        column += size_of(a(i, k));
      }
      row = team.sum(row);
      column = team.sum(column);
      if (fmin(row, column) == 0 || fmax(row, column) < 8 * fmin(row, column)) continue;
      const R factor = unit_scale(bits(sqrt(column) / sqrt(row)));
      team.sync();
      team.each(0, n, [&](int i) {
        if (i == k) scales[k] *= factor;
        a(i, k) = a(i, k) * factor;
        a(k, i) = a(k, i) / factor;
      });
      team.sync();
      changed = true;
    }
  }
}

/// Chases the bulge (x, y, z) from row `low` to row `high` of a Hessenberg matrix. If `q` has rows,
/// it gathers the reflections and the whole matrix is kept up.
template <class Team, class T>
__forceinline__ void chase_bulge(const Team& team, View<T> a, int low, int high, T x, T y, T z,
                                 View<T> q, int rows) {
  using R = Real<T>;
  for (int k = low; k < high; ++k) {
    const bool three = k + 2 <= high;
    if (k > low) {
      x = a(k, k - 1);
      y = a(k + 1, k - 1);
      z = three ? a(k + 2, k - 1) : T(0);
    }
    const Bits<T> tail = max(peak(y), peak(z));
    if (tail == 0) continue;
    const R scale = unit_scale(max(tail, peak(x)));
    x = x * scale;
    y = y * scale;
    z = z * scale;
    const R squares = add_square(x, add_square(y, add_square(z, R(0))));
    const R inverse = copysign(inverse_root(squares), real(x));
    const T gap = x + T(squares * inverse);
    const T tau = gap * inverse;
    const T factor = T(1) / gap;
    y = y * factor;
    z = z * factor;
    // Multiplies a row of three by I - tau u u^H, for u = (1, second, third).
    const auto turn = [&](View<T> line, T tau, T second, T third) {
      const T cells[] = {line(0, 0), line(0, 1), three ? line(0, 2) : T(0)};
      const T sum = -tau * mad(cells[2], third, mad(cells[1], second, cells[0]));
      line(0, 0) = cells[0] + sum;
      line(0, 1) = mad(sum, conj(second), cells[1]);
      if (three) line(0, 2) = mad(sum, conj(third), cells[2]);
    };
    team.each(k, rows > 0 ? rows : high + 1,
              [&](int j) { turn(a.from(k, j).transposed(), conj(tau), conj(y), conj(z)); });
    team.sync();
    team.each(rows > 0 ? 0 : low, min(k + 3, high) + 1,
              [&](int i) { turn(a.from(i, k), tau, y, z); });
    team.each(0, rows, [&](int i) { turn(q.from(i, k), tau, y, z); });
    if (k > low && team.thread() == team.threads() - 1) {
      a(k, k - 1) = -squares * inverse / scale;
      a(k + 1, k - 1) = 0;
      if (three) a(k + 2, k - 1) = 0;
    }
    team.sync();
  }
}

/// Iterates until no two neighbours on the subdiagonal are both nonzero.
template <class Team, class T>
__forceinline__ void split_blocks(const Team& team, View<T> a, int n, View<T> q, int rows) {
  using R = Real<T>;
  constexpr int kPatience = 30;
  constexpr int kMostSteps = 300;
  for (int high = n - 1, steps = 0; high > 0;) {
    const R floor = steps < kPatience ? kEpsilon<T> * kEpsilon<T> : kEpsilon<T>;
    const int low = high - team.best(0, high + 1, [&](int back) -> unsigned {
      const int i = high - back;
      return i == 0 || size_of(a(i, i - 1)) <=
                           fma(size_of(a(i - 1, i - 1)) + size_of(a(i, i)), kEpsilon<T>, floor);
    });
    team.sync();
    if (low > 0 && team.thread() == 0) a(low, low - 1) = 0;
    if (high - low < 2 || steps == kMostSteps) {
      if (high - low >= 2) team.refuse(Defect::diverges);
      high = low - 1;
      steps = 0;
      continue;
    }
    // The shifts are the values of the last block, or now and then others that break a cycle.
    T first = a(high - 1, high - 1);
    T last = a(high, high);
    T coupling = a(high - 1, high) * a(high, high - 1);
    if (++steps % 10 == 0) {
      const R size = size_of(a(high, high - 1)) + size_of(a(high - 1, high - 2));
      first = last = last + T(R(0.75) * size);
      coupling = R(-0.4375) * size * size;
    }
    const T below = a(low + 1, low);
    const T gap = a(low, low) - first;
    const T x = mad(a(low, low + 1), below, mad(gap, a(low, low) - last, -coupling));
    const T y = below * (gap + (a(low + 1, low + 1) - last));
    const T z = below * a(low + 2, low + 1);
    team.sync();
    chase_bulge(team, a, low, high, x, y, z, q, rows);
  }
  team.sync();
}

/// The value for `row` of the 2 by 2 `block`. Of a conjugate pair, the first is above the axis.
template <class T, class Z = Complex<Real<T>>>
Z block_value(View<T> block, int row) {
  using R = Real<T>;
  const T half = (block(0, 0) - block(1, 1)) * R(0.5);
  const T coupling = block(0, 1) * block(1, 0);
  const T square = mad(half, half, coupling);
  if (!kComplex<T> && real(square) < 0) {
    return {real(block(1, 1) + half), (row == 0 ? 1 : -1) * sqrt(-real(square))};
  }
  const R larger = sqrt((modulus(square) + fabs(real(square))) / 2);
  const R smaller = larger == 0 ? 0 : imag(square) / (2 * larger);
  const Z root = real(square) >= 0 ? Z(larger, smaller) : Z(smaller, larger);
  // The sum that does not cancel gives one value, and the product gives the other.
  const Z far = real(conj(root) * Z(half)) >= 0 ? Z(half) + root : Z(half) - root;
  const Z shift = far == Z(0) ? far : Z(coupling) / far;
  return row == 0 ? Z(block(0, 0)) + shift : Z(block(1, 1)) - shift;
}

/// A complex column. Among real elements, its imaginary parts are `n` rows further down.
template <class T, class Z = Complex<Real<T>>>
struct ComplexColumn {
  Z operator[](int i) const {
    if constexpr (kComplex<T>) {
      return cells(i, 0);
    } else {
      return {cells(i, 0), cells(n + i, 0)};
    }
  }
  void set(int i, Z value) const {
    if constexpr (kComplex<T>) {
      cells(i, 0) = value;
    } else {
      cells(i, 0) = value.re;
      cells(n + i, 0) = value.im;
    }
  }

  View<T> cells;
  int n;
};

/// One thread finds the vector for `value`, whose block is the rows from `top` up to `end`.
template <class T, class Z>
__forceinline__ void substitute_back(View<T> a, int top, int end, Z value, ComplexColumn<T> x) {
  using R = Real<T>;
  constexpr R kHuge = 1e10;
  const R least = kEpsilon<T> * fmax(size_of(value), kEpsilon<T> * kEpsilon<T>);
  const auto shifted = [&](int i, int j) { return i == j ? Z(a(i, j)) - value : Z(a(i, j)); };
  const auto safe = [&](Z pivot) { return size_of(pivot) < least ? Z(least) : pivot; };
  const auto rest = [&](int i, int from) {
    Z sum = 0;
    for (int j = from; j < end; ++j) sum = mad(Z(-a(i, j)), x[j], sum);
    return sum;
  };
  const auto weight = [&](int i) {
    return size_of(shifted(i, top)) + size_of(shifted(i, top + 1));
  };
  if (end - top == 1) {
    x.set(top, 1);
  } else {
    const int i = weight(top) > weight(top + 1) ? top : top + 1;
    x.set(top, shifted(i, top + 1) / weight(i));
    x.set(top + 1, -shifted(i, top) / weight(i));
  }
  for (int done = top; done > 0; done = top) {
    const int last = done - 1;
    top = last > 0 && a(last, last - 1) != T(0) ? last - 1 : last;
    if (top == last) {
      x.set(last, rest(last, done) / safe(shifted(last, last)));
    } else {
      int row = top;
      int column = top;
      for (int cell = 1; cell < 4; ++cell) {
        if (size_of(shifted(top + cell / 2, top + cell % 2)) > size_of(shifted(row, column))) {
          row = top + cell / 2;
          column = top + cell % 2;
        }
      }
      const int other_row = top + last - row;
      const int other_column = top + last - column;
      const Z pivot = safe(shifted(row, column));
      const Z factor = shifted(other_row, column) / pivot;
      const Z beside = shifted(row, other_column);
      const Z side = rest(row, done);
      const Z other = (rest(other_row, done) - factor * side) /
                      safe(shifted(other_row, other_column) - factor * beside);
      x.set(other_column, other);
      x.set(column, (side - beside * other) / pivot);
    }
    const R size = fmax(size_of(x[top]), size_of(x[last]));
    if (size > kHuge) {
      for (int j = top; j < end; ++j) x.set(j, x[j] / size);
    }
  }
}

/// Stores q x, unbalanced, with norm 1. A complex vector's greatest element is real.
template <class T, class Z = Complex<Real<T>>>
__forceinline__ void store_vector(View<T> q, const Real<T>* scales, ComplexColumn<T> x, int end,
                                  Complex<float>* vector) {
  using Wide = Complex<double>;
  const auto element = [&](int i) {
    Z sum = 0;
    for (int j = 0; j < end; ++j) sum = mad(Z(q(i, j)), x[j], sum);
    return Wide(sum) * static_cast<double>(scales[i]);
  };
  double squares = 0;
  Wide greatest = 0;
  for (int i = 0; i < x.n; ++i) {
    const Wide next = element(i);
    squares = add_square(next, squares);
    if (add_square(next, 0.0) > add_square(greatest, 0.0)) greatest = next;
  }
  const Wide factor = conj(greatest) / (modulus(greatest) * sqrt(squares));
  for (int i = 0; i < x.n; ++i) {
    const Wide next = element(i);
    const Wide unit = next * factor;
    vector[i * x.n] = Complex<float>(unit.re, next == greatest ? 0 : unit.im);
  }
}

template <class Team, class T = Team::T>
__forceinline__ void eig(const Team& team) {
  using R = Real<T>;
  using Z = Complex<R>;
  const int n = team.batch.n;
  const int rows = team.batch.vectors;
  const View<T> a = team.by_rows();
  const View<T> q = a.from(n, 0);
  T* const taus = team.list(0);
  R* const betas = team.template list<R>(1);
  R* const scales = team.template list<R>(2);

  team.load(a);
  const R first_scale = normalize(team, a, n, n);
  balance(team, a, n, scales);
  team.sync();
  const R second_scale = normalize(team, a, n, n);
  reduce_similarly<false>(team, a, n, taus, betas);
  team.each_cell(n, n, [&](int i, int j) {
    if (i > j && rows > 0) q(i, j + 1) = a(i, j);
    if (i > j) a(i, j) = i == j + 1 ? betas[j] : 0;
  });
  team.sync();
  if (rows > 0) accumulate_similarity(team, q, n, taus);
  split_blocks(team, a, n, q, rows);

  team.each(0, n, [&](int j) {
    const int top = j > 0 && a(j, j - 1) != T(0) ? j - 1 : j;
    const int end = top + 1 < n && a(top + 1, top) != T(0) ? top + 2 : top + 1;
    const Z value = end - top == 1 ? Z(a(j, j)) : block_value(a.from(top, top), j - top);
    team.template result<Complex<float>>(0, n)[j] =
        Complex<float>(value / second_scale / first_scale);
    if (rows == 0) return;
    const ComplexColumn<T> x{a.from(2 * n, j), n};
    substitute_back(a, top, end, value, x);
    store_vector(q, scales, x, end, team.template result<Complex<float>>(1, n * n) + j);
  });
}

}  // namespace wootz::cuda::factoring
