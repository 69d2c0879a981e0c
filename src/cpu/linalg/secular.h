#pragma once

#include <cstdint>

// The equation that divide and conquer solves at each merge, for float and double.
namespace wootz::cpu::factoring {

/// 1 / rho + the sum over j of z[j]^2 / (d[j] - x) = 0, where `rho` is positive, `z` has length 1
/// and no 0, and the `n` poles `d`, at least 3, increase. For singular values, `d` and x are
/// squared.
template <class T>
struct Secular {
  int64_t n;
  const T* d;
  const T* z;
  T rho;
  bool squares;
};

/// A root as its nearest pole plus an offset, which keeps its distance from every pole accurate.
template <class T>
struct Root {
  T pole;
  T offset;
  bool found;  ///< Whether the residual came within its rounding error.
};

/// Fills `roots` in increasing order, on the pool if there are many.
template <class T>
void find_roots(const Secular<T>& equation, Root<T>* roots);

}  // namespace wootz::cpu::factoring
