#pragma once

#include "cpu/linalg/blocks.h"

// The factorisations that eliminate. Each halves its matrix until a block fits the cache, so that
// nearly all of the work is GEMM on the pool.
namespace wootz::cpu::factoring {

enum class Diagonal : uint8_t { stored, ones };

template <class T>
struct Elimination {
  /// Replaces `x` by the solution of `triangle(a) solution = x`.
  static void substitute(Triangle triangle, Diagonal diagonal, View<T> a, View<T> x);
  static void invert(Triangle triangle, Diagonal diagonal, View<T> a, View<T> inverse);

  /// LU with partial pivoting, in place, of a matrix with dense rows. Row i was swapped with row
  /// `swaps[i]`, for each i below both extents in turn. A column of zeros leaves a zero in U.
  static void lu(View<T> a, uint32_t* swaps);
  /// Repeats the swaps [first, last) on a matrix with dense rows.
  static void swap_rows(View<T> a, const uint32_t* swaps, int64_t first, int64_t last);

  /// The lower factor in place of the lower triangle, which leaves the upper one undefined. Its
  /// last element is NaN if the matrix is not definite.
  static void cholesky(View<T> a);
};

}  // namespace wootz::cpu::factoring
