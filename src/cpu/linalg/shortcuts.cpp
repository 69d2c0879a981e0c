// Faster forms of the inner routines of LAPACK that are scalar or serial. The linker sends LAPACK's
// calls of `name` to `__wrap_name`, and `__real_name` is LAPACK's own, for the remaining cases.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "cpu/linalg/blocks.h"
#include "cpu/linalg/fortran.h"
#include "cpu/linalg/secular.h"
#include "cpu/linalg/vectors.h"

namespace wootz::cpu::factoring {
namespace {

// Up to this order, reducing a matrix to three diagonals is faster without blocks.
constexpr int kUnblocked = 128;

// larfg, where no square overflows or vanishes. `tail` is the sum of the squares of x.
template <class T>
bool make_reflection(T& head, const View<T>& x, T tail, T& weight) {
  using Limits = std::numeric_limits<T>;
  const T sum = head * head + tail;
  if (!(tail > x.rows * Limits::min() / Limits::epsilon() && sum < Limits::max())) return false;
  const T image = -std::copysign(std::sqrt(sum), head);
  const T factor = 1 / (head - image);
  weight = (image - head) / image;
  head = image;
  if (x.rows > 8 && x.row_stride == 1) {
    Blocks<T>::scale(x, factor);
  } else {
    for (int64_t i = 0; i < x.rows; ++i) x(i, 0) *= factor;
  }
  return true;
}

// lasr between neighbouring columns. Backward is forward on the reversed matrix, by opposite
// angles.
template <class T>
void rotate_columns(const View<T>& a, const T* cosines, const T* sines, bool forward) {
  const auto rotate = vector_loops<T>().rotate;
  if (forward) return rotate(a, cosines, sines, 1);
  const int64_t last = a.columns - 1;
  rotate({&a(0, last), a.rows, a.columns, 1, -a.column_stride}, cosines + last - 1,
         sines + last - 1, -1);
}

template <class T>
void rotate(const View<T>& a, bool rows, const T* cosines, const T* sines, bool forward) {
  if (!rows) return rotate_columns(a, cosines, sines, forward);
  const Scratch<T> turned(a.columns, a.rows);
  Blocks<T>::copy(turned, a.transposed());
  rotate_columns<T>(turned, cosines, sines, forward);
  Blocks<T>::copy(a.transposed(), turned);
}

// The greatest magnitude in a finite matrix, or in its lower triangle.
template <class T>
T greatest(const View<T>& a, bool lower) {
  T top = 0;
  for (int64_t j = 0; j < a.columns && a.rows > 0; ++j) {
    const View<T> column = a.column(j).from(lower ? j : 0, 0);
    top = std::max(top, std::abs(column(vector_loops<T>().largest(column.data, column.rows), 0)));
  }
  return top;
}

// Divide and conquer asks for roots 1 to n of one secular equation in turn. So the first call finds
// them all, and each collects its own, with its distance from each pole and their sums if wanted.
// Returns false if the root is left to LAPACK.
template <class T>
bool collect_root(const Secular<T>& equation, int i, T& root, T* distances, T* sums, int& info) {
  if (equation.n < 3) return false;
  thread_local std::vector<Root<T>> roots;
  if (i == 1) {
    roots.resize(equation.n);
    find_roots(equation, roots.data());
  }
  const T pole = roots[i - 1].pole;
  const T offset = roots[i - 1].offset;
  if (!roots[i - 1].found) return false;
  const T* const d = equation.d;
#pragma omp simd
  for (int64_t j = 0; j < equation.n; ++j) distances[j] = (d[j] - pole) - offset;
  if (equation.squares) {
#pragma omp simd
    for (int64_t j = 0; j < equation.n; ++j) sums[j] = (d[j] + pole) + offset;
  }
  root = pole + offset;
  info = 0;
  return true;
}

}  // namespace

#define WOOTZ_WRAP(Result, name, ...) \
  Result __real_##name(__VA_ARGS__);  \
  Result __wrap_##name(__VA_ARGS__)

#define WOOTZ_SHORTCUTS(T, p)                                                                    \
  T p##dot_(Int n, T* x, Int x_step, T* y, Int y_step);                                          \
  WOOTZ_WRAP(void, p##larfg_, Int n, T& head, T* x, Int step, T& weight) {                       \
    if (n > 1 &&                                                                                 \
        make_reflection(head, vector(x, n - 1, step), p##dot_(n - 1, x, step, x, step), weight)) \
      return;                                                                                    \
    __real_##p##larfg_(n, head, x, step, weight);                                                \
  }                                                                                              \
  WOOTZ_WRAP(void, p##lasr_, Flag side, Flag pivot, Flag direction, Int m, Int n,                \
             const T* cosines, const T* sines, T* a, Int pitch, size_t, size_t, size_t) {        \
    if (is(pivot, 'V') && m > 3 && n > 1) {                                                      \
      return rotate(matrix(a, m, n, pitch), is(side, 'L'), cosines, sines, is(direction, 'F'));  \
    }                                                                                            \
    __real_##p##lasr_(side, pivot, direction, m, n, cosines, sines, a, pitch, 1, 1, 1);          \
  }                                                                                              \
  WOOTZ_WRAP(T, p##lange_, Flag norm, Int m, Int n, T* a, Int pitch, T* work, size_t) {          \
    if (is(norm, 'M')) return greatest(matrix(a, m, n, pitch), false);                           \
    return __real_##p##lange_(norm, m, n, a, pitch, work, 1);                                    \
  }                                                                                              \
  WOOTZ_WRAP(T, p##lansy_, Flag norm, Flag triangle, Int n, T* a, Int pitch, T* work, size_t,    \
             size_t) {                                                                           \
    if (is(norm, 'M') && is(triangle, 'L')) return greatest(matrix(a, n, n, pitch), true);       \
    return __real_##p##lansy_(norm, triangle, n, a, pitch, work, 1, 1);                          \
  }                                                                                              \
  void p##sytd2_(Flag triangle, Int n, T* a, Int pitch, T* d, T* e, T* weights, int& info,       \
                 size_t);                                                                        \
  WOOTZ_WRAP(void, p##sytrd_, Flag triangle, Int n, T* a, Int pitch, T* d, T* e, T* weights,     \
             T* work, Int size, int& info, size_t) {                                             \
    if (n <= kUnblocked) return p##sytd2_(triangle, n, a, pitch, d, e, weights, info, 1);        \
    __real_##p##sytrd_(triangle, n, a, pitch, d, e, weights, work, size, info, 1);               \
  }                                                                                              \
  WOOTZ_WRAP(void, p##laed4_, Int n, Int i, T* d, T* z, T* distances, const T& rho, T& root,     \
             int& info) {                                                                        \
    if (collect_root<T>({n, d, z, rho, false}, i, root, distances, nullptr, info)) return;       \
    __real_##p##laed4_(n, i, d, z, distances, rho, root, info);                                  \
  }                                                                                              \
  WOOTZ_WRAP(void, p##lasd4_, Int n, Int i, T* d, T* z, T* distances, const T& rho, T& root,     \
             T* sums, int& info) {                                                               \
    if (collect_root<T>({n, d, z, rho, true}, i, root, distances, sums, info)) return;           \
    __real_##p##lasd4_(n, i, d, z, distances, rho, root, sums, info);                            \
  }

#pragma GCC visibility push(hidden)
extern "C" {
WOOTZ_SHORTCUTS(float, s)
WOOTZ_SHORTCUTS(double, d)
}
#pragma GCC visibility pop

}  // namespace wootz::cpu::factoring
