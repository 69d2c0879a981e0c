#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/gemm/gemm.h"

// The inner loops of matrix products, for real dtypes.
namespace wootz::cpu {

/// The rows of a result that one pass keeps in registers.
inline constexpr int64_t kStripRows = 6;
inline constexpr int64_t kTallRows = 12;

inline constexpr int64_t kLineBytes = 64;

/// Memory that a kernel brings into the cache while it computes, so that a later one need not wait.
/// Once in each `period` terms of a panel, it fetches some cache lines and moves `advance` bytes
/// on.
struct Fetch {
  const void* first = nullptr;
  int64_t period = INT32_MAX;
  int64_t advance = 0;
  /// So many lines, `gap` bytes apart. With none, the lines are a row of a later `b`: each panel
  /// takes its own columns of it.
  int64_t lines = 0;
  int64_t gap = 0;
};

/// c = alpha * a @ b + beta * addend, for a few rows. All but `b` are of the sums' dtype, and their
/// rows are dense. No element outside the operands is touched.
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
  Fetch fetch;         ///< Not for `dots`, which knows what comes next.
  int a_exponent = 0;  ///< Only for the `dots` of `PairProducts::fast`.
};

/// The kernels for a `b` of one dtype.
struct Products {
  int64_t panel;  ///< The columns of a result that one pass keeps in registers.
  int64_t lanes;  ///< Those of one vector.

  /// For up to kStripRows rows. Each row of a panel of `b` is dense. An element's terms are summed
  /// in order, so its bits do not depend on its place in the strip.
  void (*panels)(const Strip& strip);

  /// The same bits sooner, for exactly kTallRows rows and at most `lanes` columns.
  void (*tall)(const Strip& strip);

  /// Each column of `b` is dense, and `b_stride` from the last. It takes any number of rows,
  /// and is fastest if they stay in the level 1 cache.
  void (*dots)(const Strip& strip);

  /// Fills `sums` with the products of a series of dense vectors.
  void (*dot_series)(const Gemm& first, const Series& series, void* sums);

  /// The rows of the next strip, when `left` remain. One or two have too few sums to hide their
  /// latency, so none is left with so few.
  int64_t strip_rows(int64_t left, int64_t columns) const {
    if (left >= kTallRows && columns <= lanes) return kTallRows;
    return left <= kStripRows ? left : left <= kStripRows + 2 ? 4 : kStripRows;
  }
  void multiply(const Strip& strip) const { (strip.rows == kTallRows ? tall : panels)(strip); }
};

const Products& products(Dtype dtype);

/// Fills two rows of a float32 panel from each dense row of complex numbers, which may be the first
/// of those two: x + iy becomes the square [x, y; -y, x].
void make_squares(void* panel, Matrix from, int64_t rows, int64_t columns);

/// The least biased exponent that the other factors may have, if these have `exponent`, so that no
/// factor, term or sum is subnormal. Each term is then a multiple of the least normal float32.
constexpr int least_partner(int exponent) {
  return exponent == 0 ? UINT8_MAX + 1 : std::max(1, 2 * (127 + 7) - 126 - exponent);
}

/// For CPUs that multiply two bfloat16 in a lane faster than one float32. Both `a` and `b` are
/// bfloat16. For `panels` and `tall` an element is a pair of neighbouring terms, and the depth
/// counts pairs.
struct PairProducts {
  /// Its instruction takes subnormals as 0. Its `dots` watches `b` for them itself.
  Products fast;
  /// The same bits, with subnormals kept.
  Products careful;

  /// The least biased exponent of the bfloat16 that are not 0, in dense rows.
  int (*least_exponent)(Matrix values, int64_t rows, int64_t columns);
  /// Makes `count` rows of a panel, each from two that are `stride` elements apart.
  void (*pair_rows)(uint32_t* to, const uint16_t* from, int64_t stride, int64_t count);

  const Products& for_exponents(int a, int b) const {
    return b >= least_partner(a) ? fast : careful;
  }
};

/// Null on other CPUs.
const PairProducts* pair_products();

}  // namespace wootz::cpu
