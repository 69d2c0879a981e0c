// Textbook factorisations on matrices of vectors, with selections in place of branches.

#if defined(WOOTZ_CPU_LINALG_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_LINALG_LANES_INL_H
#undef WOOTZ_CPU_LINALG_LANES_INL_H
#else
#define WOOTZ_CPU_LINALG_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <limits>

#include "cpu/linalg/view.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::factoring::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Lanes {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Mask = hn::Mask<D>;
  using Matrix = View<V>;
  using Limits = std::numeric_limits<T>;

  // Jacobi's sweeps converge quadratically, in fewer than 15.
  static constexpr int kMostSweeps = 60;

  static HWY_INLINE V set(T value) { return hn::Set(D(), value); }

  static HWY_INLINE void swap_if(Mask mask, V& a, V& b) {
    const V old = a;
    a = hn::IfThenElse(mask, b, old);
    b = hn::IfThenElse(mask, old, b);
  }

  static HWY_INLINE void swap_rows_if(Mask mask, Matrix a, int64_t i, int64_t k) {
    for (int64_t j = 0; j < a.columns; ++j) swap_if(mask, a(i, j), a(k, j));
  }

  static void set_identity(Matrix a) {
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j < a.columns; ++j) a(i, j) = set(i == j ? 1 : 0);
    }
  }

  static void keep_lower(Matrix a) {
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = i + 1; j < a.columns; ++j) a(i, j) = set(0);
    }
  }

  static HWY_INLINE V dot(Matrix x, Matrix y) {
    V sum = set(0);
    for (int64_t i = 0; i < x.rows; ++i) sum = hn::MulAdd(x(i, 0), y(i, 0), sum);
    return sum;
  }

  /// y -= factor x, for columns.
  static HWY_INLINE void subtract(Matrix y, V factor, Matrix x) {
    for (int64_t i = 0; i < y.rows; ++i) y(i, 0) = hn::NegMulAdd(factor, x(i, 0), y(i, 0));
  }

  /// Divides by the power of two that brings the greatest magnitude to [1, 2), and returns it.
  static V normalize(Matrix a) {
    V top = set(Limits::min());
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j < a.columns; ++j) top = hn::Max(top, hn::Abs(a(i, j)));
    }
    const V power = hn::And(top, set(Limits::infinity()));
    const V factor = set(1) / power;
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j < a.columns; ++j) a(i, j) = a(i, j) * factor;
    }
    return power;
  }

  static void cholesky(Matrix a) {
    const Matrix t = a.transposed();
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j <= i; ++j) {
        const V rest = a(i, j) - dot(t.block(0, i, j, 1), t.block(0, j, j, 1));
        a(i, j) = i == j ? hn::Sqrt(rest) : rest / a(j, j);
      }
    }
    keep_lower(a);
  }

  /// As Elimination::lu. The rows of `x`, which may have no columns, are swapped and eliminated
  /// too.
  static void lu(Matrix a, V* swaps, Matrix x) {
    const Matrix rows = a.transposed();
    const Matrix sides = x.transposed();
    for (int64_t j = 0; j < std::min(a.rows, a.columns); ++j) {
      V top = hn::Abs(a(j, j));
      V pivot = set(j);
      for (int64_t i = j + 1; i < a.rows; ++i) {
        const V size = hn::Abs(a(i, j));
        const Mask greater = hn::Or(size > top, hn::IsNaN(size));
        top = hn::IfThenElse(greater, size, top);
        pivot = hn::IfThenElse(greater, set(i), pivot);
      }
      swaps[j] = pivot;
      for (int64_t i = j + 1; i < a.rows; ++i) {
        const Mask chosen = pivot == set(i);
        if (a.rows > 8 && hn::AllFalse(D(), chosen)) continue;
        swap_rows_if(chosen, a, j, i);
        swap_rows_if(chosen, x, j, i);
      }
      const V divisor = hn::IfThenElse(top == set(0), set(1), a(j, j));
      for (int64_t i = j + 1; i < a.rows; ++i) {
        const V factor = a(i, j) / divisor;
        a(i, j) = factor;
        subtract(rows.column(i).from(j + 1, 0), factor, rows.column(j).from(j + 1, 0));
        subtract(sides.column(i), factor, sides.column(j));
      }
    }
  }

  static void substitute(bool upper, Matrix a, Matrix x) {
    const int64_t n = a.rows;
    for (int64_t solved = 0; solved < n; ++solved) {
      const int64_t i = upper ? n - 1 - solved : solved;
      const int64_t first = upper ? i + 1 : 0;
      const Matrix weights = a.block(i, first, 1, solved).transposed();
      for (int64_t j = 0; j < x.columns; ++j) {
        x(i, j) = (x(i, j) - dot(weights, x.block(first, j, solved, 1))) / a(i, i);
      }
    }
  }

  /// Leaves R in the upper triangle of `a`, and fills `q`. The signs are those of LAPACK.
  static void qr(Matrix a, V* weights, Matrix q) {
    const int64_t order = std::min(a.rows, a.columns);
    // Reflection j is I - weights[j] v transpose(v), where v is 1 and then the rest of column j.
    const auto reflect = [&](int64_t j, Matrix x, int64_t first) HWY_ATTR {
      const Matrix v = a.column(j).from(j + 1, 0);
      for (int64_t k = first; k < x.columns; ++k) {
        const Matrix rest = x.column(k).from(j + 1, 0);
        const V factor = weights[j] * (x(j, k) + dot(v, rest));
        x(j, k) = x(j, k) - factor;
        subtract(rest, factor, v);
      }
    };
    for (int64_t j = 0; j < order; ++j) {
      const V scale = normalize(a.column(j).from(j, 0));
      const Matrix v = a.column(j).from(j + 1, 0);
      const V head = a(j, j);
      const V tail = dot(v, v);
      const Mask done = tail == set(0);
      const V image = hn::Neg(hn::CopySign(hn::Sqrt(hn::MulAdd(head, head, tail)), head));
      const V factor = hn::IfThenZeroElse(done, set(1) / (head - image));
      weights[j] = hn::IfThenZeroElse(done, (image - head) / image);
      a(j, j) = hn::IfThenElse(done, head, image) * scale;
      for (int64_t i = 0; i < v.rows; ++i) v(i, 0) = v(i, 0) * factor;
      reflect(j, a, j + 1);
    }
    set_identity(q);
    for (int64_t j = order - 1; j >= 0; --j) reflect(j, q, j);
  }

  /// The rotation that makes [[p, off], [off, q]] diagonal, or none where `off` is negligible.
  struct Rotation {
    static HWY_INLINE Mask is_needed(V p, V q, V off, T tolerance) {
      return off * off > hn::MulAdd(set(tolerance * tolerance), hn::Abs(p * q), set(Limits::min()));
    }

    HWY_INLINE Rotation(Mask needed, V p, V q, V off) {
      const V gap = (q - p) * set(0.5);
      const V root = hn::Sqrt(hn::MulAdd(gap, gap, off * off));
      tangent = hn::IfThenElseZero(needed, off / (gap + hn::CopySign(root, gap)));
      const V secant = hn::Sqrt(hn::MulAdd(tangent, tangent, set(1)));
      sine = tangent / secant;
      half_tangent = tangent / (secant + set(1));
    }

    // As a small change to each value, which rounds less than products with the cosine.
    HWY_INLINE void apply(V& x, V& y) const {
      const V old_x = x;
      const V old_y = y;
      x = hn::NegMulAdd(sine, hn::MulAdd(half_tangent, old_x, old_y), old_x);
      y = hn::MulAdd(sine, hn::NegMulAdd(half_tangent, old_y, old_x), old_y);
    }

    HWY_INLINE void apply(Matrix a, int64_t p, int64_t q) const {
      for (int64_t i = 0; i < a.rows; ++i) apply(a(i, p), a(i, q));
    }

    V tangent;
    V sine;
    V half_tangent;
  };

  /// Sorts `values`, and the columns of both matrices with them.
  static void sort(V* values, int64_t count, bool descending, Matrix a, Matrix b) {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = i + 1; j < count; ++j) {
        const Mask wrong = descending ? values[i] < values[j] : values[j] < values[i];
        swap_if(wrong, values[i], values[j]);
        swap_rows_if(wrong, a.transposed(), i, j);
        swap_rows_if(wrong, b.transposed(), i, j);
      }
    }
  }

  /// Calls `rotate(p, q)` for each p < q until none rotates. Successive pairs mostly share no
  /// index, so that the divisions and roots of one overlap those of the next.
  template <class Rotate>
  static HWY_INLINE bool sweep_pairs(int64_t n, Rotate rotate) {
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      bool rotated = false;
      for (int64_t sum = 1; sum <= 2 * n - 3; ++sum) {
        for (int64_t p = std::max<int64_t>(0, sum - n + 1); 2 * p < sum; ++p) {
          rotated |= rotate(p, sum - p);
        }
      }
      if (!rotated) return true;
    }
    return false;
  }

  /// Jacobi's method on the lower triangle, with zeros above it. `vectors` may have no rows.
  static bool eigh(Matrix a, V* values, Matrix vectors) {
    const int64_t n = a.rows;
    const V scale = normalize(a);
    set_identity(vectors);
    const bool converged = sweep_pairs(n, [=](int64_t p, int64_t q) HWY_ATTR {
      const V off = a(q, p);
      const Mask needed = Rotation::is_needed(a(p, p), a(q, q), off, Limits::epsilon() / 2);
      if (hn::AllFalse(D(), needed)) return false;
      const Rotation rotation(needed, a(p, p), a(q, q), off);
      a(p, p) = hn::NegMulAdd(rotation.tangent, off, a(p, p));
      a(q, q) = hn::MulAdd(rotation.tangent, off, a(q, q));
      a(q, p) = hn::IfThenZeroElse(needed, off);
      for (int64_t i = 0; i < p; ++i) rotation.apply(a(p, i), a(q, i));
      for (int64_t i = p + 1; i < q; ++i) rotation.apply(a(i, p), a(q, i));
      rotation.apply(a.from(q + 1, 0), p, q);
      rotation.apply(vectors, p, q);
      return true;
    });
    for (int64_t i = 0; i < n; ++i) values[i] = a(i, i) * scale;
    sort(values, n, false, vectors, {});
    return converged;
  }

  /// Rotates the columns of a tall or square `a` until they are orthogonal. U comes from their QR
  /// factors, so it is complete at any rank. `u` and `v` may have no rows.
  static bool svd(Matrix a, V* values, V* weights, Matrix u, Matrix v) {
    const int64_t n = a.columns;
    const V scale = normalize(a);
    const T tolerance = Limits::epsilon() * std::sqrt(T(a.rows));
    set_identity(v);
    const bool converged = sweep_pairs(n, [=](int64_t p, int64_t q) HWY_ATTR {
      V first = set(0);
      V second = set(0);
      V off = set(0);
      for (int64_t i = 0; i < a.rows; ++i) {
        first = hn::MulAdd(a(i, p), a(i, p), first);
        second = hn::MulAdd(a(i, q), a(i, q), second);
        off = hn::MulAdd(a(i, p), a(i, q), off);
      }
      const Mask needed = Rotation::is_needed(first, second, off, tolerance);
      if (hn::AllFalse(D(), needed)) return false;
      const Rotation rotation(needed, first, second, off);
      rotation.apply(a, p, q);
      rotation.apply(v, p, q);
      return true;
    });
    for (int64_t j = 0; j < n; ++j) {
      const V own = normalize(a.column(j));
      values[j] = hn::Sqrt(dot(a.column(j), a.column(j))) * own * scale;
    }
    sort(values, n, true, u.rows > 0 ? a : Matrix{}, v);
    if (u.rows == 0) return converged;
    qr(a, weights, u);
    for (int64_t j = 0; j < n; ++j) {
      const V sign = hn::And(a(j, j), set(-0.0));
      for (int64_t i = 0; i < u.rows; ++i) u(i, j) = hn::Xor(u(i, j), sign);
    }
    return converged;
  }
};

}  // namespace wootz::cpu::factoring::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
