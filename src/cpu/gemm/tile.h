#pragma once

#include "cpu/gemm/gemm.h"

namespace wootz::cpu {

/// How the right operand reaches the kernels.
enum class Method : uint8_t {
  packed,    ///< In blocks that are copied to panels, which many rows then find in the cache.
  direct,    ///< Where it lies: its rows are dense, and it is small.
  streamed,  ///< Where it lies, a few dense rows at a time: too few rows use it to repay a copy.
  dots,      ///< The same, for dense columns.
};

/// The most rows of `Method::dots`.
inline constexpr int64_t kMostDotRows = 28;

/// The terms of a sum that are added in registers, in bytes of one row of `a`.
inline constexpr int64_t kDepthBytes = 2048;

/// Whether the product goes to the kernels of `pair_products`.
bool uses_pairs(const Gemm& product, Method method);

/// Computes a product on this thread, with scratch space in proportion to m * n, and to n. The
/// bits of an element do not depend on `n`, nor on `m` unless the method is streamed or dots. With
/// `wide`, `c` is of the sums' dtype. No extent is 0.
void multiply_tile(const Gemm& tile, Method method, bool wide = false);
void multiply_tiles(const Gemm& first, const Series& series, Method method);

}  // namespace wootz::cpu
