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
  void (*divide)(T* x, int64_t count, T divisor);
  /// The position of the first element of the greatest magnitude. With NaN, any position.
  int64_t (*largest)(const T* x, int64_t count);
};

template <class T>
const VectorLoops<T>& vector_loops();

}  // namespace wootz::cpu::factoring
