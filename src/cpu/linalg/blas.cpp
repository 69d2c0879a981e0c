// The BLAS routines in which LAPACK spends its time, on our kernels and our pool. LAPACK is linked
// privately, so nothing else calls these; it takes the other routines from the reference BLAS.

#include <absl/container/fixed_array.h>

#include <cmath>
#include <limits>

#include "core/error.h"
#include "cpu/linalg/blocks.h"
#include "cpu/linalg/fortran.h"
#include "cpu/linalg/vectors.h"

namespace wootz::cpu::factoring {
namespace {

void require(bool supported, const char* routine) {
  if (!supported)
    fail<std::logic_error>("linalg", "LAPACK needs a form of {} that we lack.", routine);
}

// A matrix of that shape, which is stored as it is ('N'), transposed ('T') or as its adjoint ('C').
template <class T>
Conjugate<T> operand(Flag form, T* data, int rows, int columns, int pitch) {
  return Conjugate<T>(is(form, 'N') ? matrix(data, rows, columns, pitch)
                                    : matrix(data, columns, rows, pitch).transposed(),
                      is(form, 'C'));
}

template <class T>
void gemv(Flag form, int m, int n, T alpha, T* a, int pitch, T* x, int x_step, T beta, T* y,
          int y_step) {
  if (m == 0 || n == 0) return;
  const View<T> stored = matrix(a, m, n, pitch);
  const View<T> used = is(form, 'N') ? stored : stored.transposed();
  const View<T> result = vector(y, used.rows, y_step);
  // Conjugating the vectors spares a copy of the matrix.
  const bool adjoint = kComplex<T> && is(form, 'C');
  if (adjoint) Blocks<T>::conjugate_all(result);
  Blocks<T>::multiply(result, adjoint ? conjugate(alpha) : alpha, used,
                      Conjugate(vector(x, used.columns, x_step), adjoint),
                      adjoint ? conjugate(beta) : beta);
  if (adjoint) Blocks<T>::conjugate_all(result);
}

// a += alpha x adjoint(y), or only in the lower triangle.
template <class T>
void add_outer(const View<T>& a, T alpha, const View<T>& x, const View<T>& y, bool lower = false) {
  absl::FixedArray<T> dense(x.row_stride == 1 ? 0 : x.rows);
  for (size_t i = 0; i < dense.size(); ++i) dense[i] = x(i, 0);
  const View<T> column = dense.empty() ? x : vector(dense.data(), x.rows, 1);
  if constexpr (kComplex<T>) {
    for (int64_t j = 0; j < a.columns; ++j) {
      const int64_t first = lower ? j : 0;
      const T weight = alpha * conjugate(y(j, 0));
      Blocks<T>::add_columns(&a(first, j), column.from(first, 0), &weight);
    }
  } else {
    vector_loops<T>().add_outer(a, alpha, column.data, y, lower);
  }
}

template <class T>
void hemv(Flag triangle, int n, T alpha, T* a, int pitch, T* x, int x_step, T beta, T* y,
          int y_step) {
  require(is(triangle, 'L') && x_step == 1 && y_step == 1 && beta == T{0}, "symv");
  std::fill_n(y, n, T{0});
  Blocks<T>::add_hermitian(y, matrix(a, n, n, pitch), x);
  Blocks<T>::scale(vector(y, n, 1), alpha);
}

// Both terms are one product of twice the depth. It overwrites part of the upper triangle, which
// the eigensolver's copy of the matrix does not use.
template <class T>
void her2k(Flag triangle, Flag form, T alpha, const View<T>& a, const View<T>& b, Real<T> beta,
           const View<T>& c) {
  require(is(triangle, 'L') && is(form, 'N') && std::imag(alpha) == 0 && beta == 1, "syr2k");
  const int64_t depth = a.columns;
  const Scratch<T> aba(a.rows, 3 * depth);
  for (int64_t i = 0; i < 3; ++i) {
    Blocks<T>::copy(aba.block(0, i * depth, a.rows, depth), i == 1 ? b : a);
  }
  Blocks<T>::add_lower(c, alpha, aba.block(0, 0, a.rows, 2 * depth),
                       Conjugate(aba.from(0, depth).transposed()));
}

// LAPACK's triangles are small, so a product with the whole square wastes little.
template <class T>
void trmm(Flag side, Flag triangle, Flag form, Flag diagonal, T alpha, T* a, int pitch,
          const View<T>& b) {
  const bool left = is(side, 'L');
  const int n = left ? b.rows : b.columns;
  const Scratch<T> square(n, n);
  Blocks<T>::copy(square, matrix(a, n, n, pitch));
  Blocks<T>::keep(is(triangle, 'L') ? Triangle::lower : Triangle::upper, square);
  for (int i = 0; i < n && is(diagonal, 'U'); ++i) square(i, i) = 1;
  const Conjugate<T> factor = operand(form, square.data, n, n, square.column_stride);
  const Scratch<T> old(b.rows, b.columns);
  Blocks<T>::copy(old, b);
  if (left) return Blocks<T>::multiply(b, alpha, factor, old, T{0});
  Blocks<T>::multiply(b, alpha, old, factor, T{0});
}

template <class T>
T dot(const View<T>& x, const View<T>& y) {
  T sum = 0;
  if (x.rows > 8 && x.row_stride == 1 && y.row_stride == 1) {
    Blocks<T>::add_dots(&sum, x, y.data);
  } else {
    for (int64_t i = 0; i < x.rows; ++i) sum += x(i, 0) * y(i, 0);
  }
  return sum;
}

// Squares that overflow or lose digits are summed again in a type of wider range.
template <class T>
T nrm2(const View<T>& x) {
  using Limits = std::numeric_limits<T>;
  const T sum = dot(x, x);
  if (sum < Limits::max() && sum > x.rows * Limits::min() / Limits::epsilon())
    return std::sqrt(sum);
  long double wide = 0;
  for (int64_t i = 0; i < x.rows; ++i) wide += static_cast<long double>(x(i, 0)) * x(i, 0);
  return static_cast<T>(std::sqrt(wide));
}

template <class T>
void axpy(T alpha, const View<T>& x, const View<T>& y) {
  if (x.row_stride == 1 && y.row_stride == 1) return Blocks<T>::add_columns(y.data, x, &alpha);
  for (int64_t i = 0; i < x.rows; ++i) y(i, 0) += alpha * x(i, 0);
}

template <class T>
void copy(const View<T>& x, const View<T>& y) {
  if (x.rows > 8 && x.row_stride == 1 && y.row_stride == 1) {
    std::copy_n(x.data, x.rows, y.data);
  } else {
    for (int64_t i = 0; i < x.rows; ++i) y(i, 0) = x(i, 0);
  }
}

}  // namespace

#define WOOTZ_BLAS(T, GEMM, GEMV, GER, SYMV, SYR2, SYR2K, TRMM)                                 \
  void GEMM(Flag a_form, Flag b_form, Int m, Int n, Int k, const T& alpha, T* a, Int a_pitch,   \
            T* b, Int b_pitch, const T& beta, T* c, Int c_pitch) {                              \
    Blocks<T>::multiply(matrix(c, m, n, c_pitch), alpha, operand(a_form, a, m, k, a_pitch),     \
                        operand(b_form, b, k, n, b_pitch), beta);                               \
  }                                                                                             \
  void GEMV(Flag form, Int m, Int n, const T& alpha, T* a, Int pitch, T* x, Int x_step,         \
            const T& beta, T* y, Int y_step) {                                                  \
    gemv(form, m, n, alpha, a, pitch, x, x_step, beta, y, y_step);                              \
  }                                                                                             \
  void GER(Int m, Int n, const T& alpha, T* x, Int x_step, T* y, Int y_step, T* a, Int pitch) { \
    add_outer(matrix(a, m, n, pitch), alpha, vector(x, m, x_step), vector(y, n, y_step));       \
  }                                                                                             \
  void SYMV(Flag triangle, Int n, const T& alpha, T* a, Int pitch, T* x, Int x_step,            \
            const T& beta, T* y, Int y_step) {                                                  \
    hemv(triangle, n, alpha, a, pitch, x, x_step, beta, y, y_step);                             \
  }                                                                                             \
  void SYR2(Flag triangle, Int n, const T& alpha, T* x, Int x_step, T* y, Int y_step, T* a,     \
            Int pitch) {                                                                        \
    require(is(triangle, 'L'), "syr2");                                                         \
    const View<T> sums = matrix(a, n, n, pitch);                                                \
    add_outer(sums, alpha, vector(x, n, x_step), vector(y, n, y_step), true);                   \
    add_outer(sums, conjugate(alpha), vector(y, n, y_step), vector(x, n, x_step), true);        \
  }                                                                                             \
  void SYR2K(Flag triangle, Flag form, Int n, Int k, const T& alpha, T* a, Int a_pitch, T* b,   \
             Int b_pitch, const Real<T>& beta, T* c, Int c_pitch) {                             \
    her2k(triangle, form, alpha, matrix(a, n, k, a_pitch), matrix(b, n, k, b_pitch), beta,      \
          matrix(c, n, n, c_pitch));                                                            \
  }                                                                                             \
  void TRMM(Flag side, Flag triangle, Flag form, Flag diagonal, Int m, Int n, const T& alpha,   \
            T* a, Int a_pitch, T* b, Int b_pitch) {                                             \
    trmm(side, triangle, form, diagonal, alpha, a, a_pitch, matrix(b, m, n, b_pitch));          \
  }

#define WOOTZ_REAL_BLAS(T, DOT, NRM2, AXPY, COPY, SCAL)                  \
  void COPY(Int n, T* x, Int x_step, T* y, Int y_step) {                 \
    copy(vector(x, n, x_step), vector(y, n, y_step));                    \
  }                                                                      \
  void SCAL(Int n, const T& alpha, T* x, Int step) {                     \
    if (n > 0) Blocks<T>::scale(vector(x, n, step), alpha);              \
  }                                                                      \
  T DOT(Int n, T* x, Int x_step, T* y, Int y_step) {                     \
    return dot(vector(x, n, x_step), vector(y, n, y_step));              \
  }                                                                      \
  T NRM2(Int n, T* x, Int step) { return nrm2(vector(x, n, step)); }     \
  void AXPY(Int n, const T& alpha, T* x, Int x_step, T* y, Int y_step) { \
    if (n > 0) axpy(alpha, vector(x, n, x_step), vector(y, n, y_step));  \
  }

#pragma GCC visibility push(hidden)
extern "C" {

WOOTZ_BLAS(float, sgemm_, sgemv_, sger_, ssymv_, ssyr2_, ssyr2k_, strmm_)
WOOTZ_BLAS(double, dgemm_, dgemv_, dger_, dsymv_, dsyr2_, dsyr2k_, dtrmm_)
WOOTZ_BLAS(complex64_t, cgemm_, cgemv_, cgerc_, chemv_, cher2_, cher2k_, ctrmm_)
WOOTZ_REAL_BLAS(float, sdot_, snrm2_, saxpy_, scopy_, sscal_)
WOOTZ_REAL_BLAS(double, ddot_, dnrm2_, daxpy_, dcopy_, dscal_)

int lsame_(Flag a, Flag b) { return is(a, b & ~0x20); }

// All that these routines use of Fortran's run-time library, which the program then need not load.
void _gfortran_concat_string(size_t length, char* joined, size_t first_length, const char* first,
                             size_t second_length, const char* second) {
  for (size_t i = 0; i < length; ++i) {
    const size_t j = i - first_length;
    joined[i] = i < first_length ? first[i] : j < second_length ? second[j] : ' ';
  }
}

// LAPACK's own handler of a bad argument ends the process.
void xerbla_(const char* routine, Int argument, size_t length) {
  fail<std::runtime_error>("linalg", "LAPACK's {} refused its argument {}.",
                           std::string_view(routine, length), argument);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace wootz::cpu::factoring
