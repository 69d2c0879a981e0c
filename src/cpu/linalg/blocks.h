#pragma once

#include "cpu/linalg/view.h"

// Copies and products of views, for float, double and complex64_t. Large ones use the pool, and are
// split by shape alone.
namespace wootz::cpu::factoring {

enum class Triangle : uint8_t { lower, upper };

template <class T>
struct Blocks {
  static void copy(View<T> to, View<T> from);
  /// A factor of 0 stores zeros, whatever was there.
  static void scale(View<T> a, T factor);
  static void set_identity(View<T> a);
  /// Zeroes what lies outside the triangle and the diagonal.
  static void keep(Triangle triangle, View<T> a);
  static void conjugate_all(View<T> a);
  static bool is_finite(View<T> a);

  /// y += a weights, and dots += adjoint(a) x. The vectors and the columns of `a` are dense.
  static void add_columns(T* y, View<T> a, const T* weights);
  static void add_dots(T* dots, View<T> a, const T* x);
  /// y += a x for the Hermitian matrix whose lower triangle is in `a`.
  static void add_hermitian(T* y, View<T> a, const T* x);

  /// c = alpha a b + beta c.
  static void multiply(View<T> c, T alpha, View<T> a, View<T> b, T beta);
  /// c += alpha a b in the lower triangle of a square `c`. The rest of it is left undefined.
  static void add_lower(View<T> c, T alpha, View<T> a, View<T> b);
};

/// The conjugate of a view: a copy if it is complex and `wanted`, and otherwise the view itself.
template <class T>
class Conjugate : public View<T> {
 public:
  explicit Conjugate(View<T> a, bool wanted = true) : View<T>(a) {
    if (!kComplex<T> || !wanted) return;
    memory_ = allocate_host(a.rows * a.columns * sizeof(T));
    View<T>& self = *this;
    self = a.column_stride == 1 ? row_major(memory_.data<T>(), a.rows, a.columns)
                                : row_major(memory_.data<T>(), a.columns, a.rows).transposed();
    Blocks<T>::copy(self, a);
    Blocks<T>::conjugate_all(self);
  }

 private:
  Memory memory_;
};

}  // namespace wootz::cpu::factoring
