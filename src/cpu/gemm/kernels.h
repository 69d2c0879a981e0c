#pragma once

#include <cstdint>

#include "cpu/gemm/gemm.h"

// The inner loops of matrix products, for real dtypes.
namespace wootz::cpu {

/// The rows of a result that one pass keeps in registers.
inline constexpr int64_t kStripRows = 6;
inline constexpr int64_t kTallRows = 12;

/// The most rows that `Products::dots` takes.
inline constexpr int64_t kFewRows = 16;

/// c = alpha * a @ b + beta * addend, for 1 to kStripRows rows. All but `b` are of the sums' dtype,
/// and their rows are dense. No element outside the operands is touched.
struct Strip {
  int64_t rows;
  int64_t columns;
  int64_t depth;         ///< The length of a piece.
  int64_t pieces;        ///< Only 1 for `Products::dots`.
  const void* const* a;  ///< Piece p of row i is at `a[i * a_stride + p]`.
  int64_t a_stride;
  const void* b;
  int64_t b_stride;
  int64_t panel_stride;  ///< From one panel of `b` to the next.
  void* c;
  int64_t c_stride;
  const void* addend;  ///< May be null.
  int64_t addend_stride;
  double alpha;
  double beta;
  /// Rows of a later `b` to fetch into the cache meanwhile, with the same strides. Not for `dots`.
  const void* ahead = nullptr;
  int64_t ahead_rows = 0;
};

/// The kernels for a `b` of one dtype.
struct Products {
  int64_t panel;  ///< The columns of a result that one pass keeps in registers.
  int64_t lanes;  ///< Those of one vector.

  /// Each row of a panel of `b` is dense. An element's terms are summed in order, so its bits do
  /// not depend on its place in the strip.
  void (*panels)(const Strip& strip);

  /// The same bits sooner, for exactly kTallRows rows and at most `lanes` columns.
  void (*tall)(const Strip& strip);

  /// Each column of `b` is dense, and `b_stride` from the last. It takes up to kFewRows rows.
  void (*dots)(const Strip& strip);

  /// Fills `sums` with the products of a series of dense vectors.
  void (*dot_series)(const Gemm& first, const Series& series, void* sums);
};

const Products& products(Dtype dtype);

/// For CPUs that multiply two bfloat16 in a lane faster than one float32. The kernel gives the bits
/// of float32's, unless a term or a sum is subnormal. So the functions that fill its lanes return
/// the least biased exponent of the values that are not 0.
struct PairProducts {
  /// Its `a` and `b` are pairs, and its depth counts them.
  Products products;
  /// Makes `count` pairs of neighbours, in place, in a block from `allocate_host`.
  int (*pair_neighbours)(uint32_t* pairs, int64_t count);
  /// Makes `count` rows of a panel, each from two.
  int (*pair_rows)(uint32_t* to, const uint16_t* from, int64_t count);
};

/// Whether values with these least exponents give no subnormal. Then each term is a multiple of the
/// least normal float32, and so is any sum.
constexpr bool pairs_are_exact(int a, int b) {
  return a > 0 && b > 0 && a + b >= 2 * (127 + 7) - 126;
}

/// Null on other CPUs.
const PairProducts* pair_products();

}  // namespace wootz::cpu
