#pragma once

#include "cpu/linalg/view.h"

// The factorisations by reflections and rotations, from LAPACK. They leave `a` as it is. A view of
// vectors with no data asks for none, and those that iterate say whether they converged.
namespace wootz::cpu::factoring {

template <class T>
struct Lapack {
  static void qr(View<T> a, View<T> q, View<T> r);
  /// The shapes of `u` and `vt` say whether they are thin.
  static bool svd(View<T> a, Real<T>* values, View<T> u, View<T> vt);
  /// Reads the lower triangle.
  static bool eigh(View<T> a, Real<T>* values, View<T> vectors);
  static bool eig(View<T> a, complex64_t* values, View<complex64_t> vectors);
};

}  // namespace wootz::cpu::factoring
