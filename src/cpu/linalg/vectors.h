#pragma once

#include "cpu/linalg/view.h"

// The vector loops under the factorisations, for float and double.
namespace wootz::cpu::factoring {

/// One pass over a matrix with dense columns, for either product with a vector, or both.
template <class T>
struct Sweep {
  View<T> a;
  T* y = nullptr;  ///< If not null, y += a weights.
  const T* weights = nullptr;
  T* dots = nullptr;  ///< If not null, dots += transpose(a) x.
  const T* x = nullptr;
  /// Only with both products: `y` takes the diagonal and what is below it, and `dots` what is
  /// below. They may then be the same vector.
  bool lower = false;
};

template <class T>
struct VectorLoops {
  void (*sweep)(const Sweep<T>& sweep);
  /// a += alpha x transpose(y) for dense columns and a dense x, or only in the lower triangle.
  void (*add_outer)(const View<T>& a, T alpha, const T* x, const View<T>& y, bool lower);
  /// Turns each dense column j with column j + 1 in turn: (x, y) becomes (c x + s y, c y - s x).
  /// With a `step` of -1, the cosines and sines are read backward, and the sines are negated.
  void (*rotate)(const View<T>& a, const T* cosines, const T* sines, int64_t step);
  void (*divide)(T* x, int64_t count, T divisor);
  /// The position of the first element of the greatest magnitude. With NaN, any position.
  int64_t (*largest)(const T* x, int64_t count);
};

template <class T>
const VectorLoops<T>& vector_loops();

}  // namespace wootz::cpu::factoring
