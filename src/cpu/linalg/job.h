#pragma once

#include <algorithm>
#include <string_view>

#include "core/routines/defects.h"
#include "core/routines/factor.h"
#include "cpu/linalg/view.h"

namespace wootz::cpu::factoring {

using Kind = Factor::Kind;

/// A Factor routine's matrices, by their index in the batch.
template <class T>
struct Job {
  int64_t order() const { return std::min(m, n); }
  bool wants_vectors() const { return work.vectors != Factor::Vectors::none; }

  View<T> input(int64_t index) const { return row_major(a + index * m * n, m, n); }
  View<T> right_side(int64_t index) const { return row_major(b + index * n * sides, n, sides); }

  template <class U = T>
  View<U> result(int which, int64_t index, int64_t rows, int64_t columns = 1) const {
    U* const first = reinterpret_cast<U*>(output + work.offsets[which]);
    return row_major(first + index * rows * columns, rows, columns);
  }
  /// The two sets of singular vectors.
  View<T> u(int64_t index) const { return result(1, index, m, is_thin() ? order() : m); }
  View<T> vt(int64_t index) const { return result(2, index, is_thin() ? order() : n, n); }
  bool is_thin() const { return work.vectors == Factor::Vectors::thin; }

  /// Throws the error of a matrix that "is singular", for example.
  [[noreturn]] void refuse(int64_t index, std::string_view fault) const {
    fail_matrix(caller, count == 1, index, fault);
  }

  /// Throws for a Cholesky factor that ends in NaN, unless that came from the input.
  void check_definite(int64_t index, T last) const;

  /// Stores what follows from the swaps and from U's diagonal, whose elements are `step` apart.
  void store_determinant(int64_t index, const T* diagonal, int64_t step, bool odd_swaps) const;
  /// Stores where each row ends up, from the swaps among the results.
  void store_places(int64_t index) const;

  Factor work;
  const char* caller;
  int64_t count;
  int64_t m;
  int64_t n;
  int64_t sides;  ///< The columns of a solve's right side.
  T* a;
  T* b;
  std::byte* output;
};

}  // namespace wootz::cpu::factoring
