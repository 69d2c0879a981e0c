// Faster forms of the inner routines of LAPACK that are scalar or serial. The linker sends LAPACK's
// calls of `name` to `__wrap_name`, and `__real_name` is LAPACK's own, for the remaining cases.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "core/threads.h"
#include "cpu/linalg/blocks.h"
#include "cpu/linalg/fortran.h"
#include "cpu/linalg/vectors.h"

namespace wootz::cpu::factoring {
namespace {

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

// Divide and conquer asks for roots 1 to n of one secular equation in turn, and each is
// independent. So the first call of each run finds the whole run on the pool, and the others
// collect from it. `find(i, root, distances, sums, info)` is LAPACK's; `sums` is null for
// eigenvalues.
template <class T, class Find>
void secular_root(int n, int i, T& root, T* distances, T* sums, int& info, Find find) {
  constexpr int kRun = 256;
  if (n < 24) return find(i, root, distances, sums, info);
  struct Run {
    Scratch<T> columns;  // For each root: the root, its distances and its sums.
    std::vector<int> infos;
  };
  thread_local std::optional<Run> run;
  const int slot = (i - 1) % kRun;
  if (slot == 0) {
    const int count = std::min(kRun, n - i + 1);
    Run& next = run.emplace(Run{{2 * n + 1, count}, std::vector<int>(count)});
    parallel_ranges(count, 4, [&](int64_t begin, int64_t end, int) {
      for (int j = begin; j < end; ++j) {
        T* const column = &next.columns(0, j);
        find(i + j, *column, column + 1, column + 1 + n, next.infos[j]);
      }
    });
  }
  const Run& found = run.value();  // NOLINT(bugprone-unchecked-optional-access)
  const T* const column = &found.columns(0, slot);
  root = *column;
  std::copy_n(column + 1, n, distances);
  if (sums != nullptr) std::copy_n(column + 1 + n, n, sums);
  info = found.infos[slot];
  if (i == n || info != 0) run.reset();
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
  WOOTZ_WRAP(void, p##laed4_, Int n, Int i, T* d, T* z, T* distances, T* rho, T& root,           \
             int& info) {                                                                        \
    secular_root<T>(n, i, root, distances, nullptr, info,                                        \
                    [&](int j, T& x, T* gaps, T*, int& status) {                                 \
                      __real_##p##laed4_(n, j, d, z, gaps, rho, x, status);                      \
                    });                                                                          \
  }                                                                                              \
  WOOTZ_WRAP(void, p##lasd4_, Int n, Int i, T* d, T* z, T* distances, T* rho, T& root, T* sums,  \
             int& info) {                                                                        \
    secular_root<T>(n, i, root, distances, sums, info,                                           \
                    [&](int j, T& x, T* gaps, T* totals, int& status) {                          \
                      __real_##p##lasd4_(n, j, d, z, gaps, rho, x, totals, status);              \
                    });                                                                          \
  }

#pragma GCC visibility push(hidden)
extern "C" {
WOOTZ_SHORTCUTS(float, s)
WOOTZ_SHORTCUTS(double, d)
}
#pragma GCC visibility pop

}  // namespace wootz::cpu::factoring
