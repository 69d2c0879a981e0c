#pragma once

#include "wootz/dtype.h"

namespace wootz::cpu::scatter {

/// How many entries after the last row of a list must be readable. They are fetched ahead.
inline constexpr int64_t kRowsAhead = 8;

/// Sets `total` to the sum of `count` dense rows, added in order. Sums of 16-bit floats are float32
/// and the others float64. It is one pass, where the kernels of an op need a cast and an add.
using SumRows = void (*)(void* total, const std::byte* const* rows, int64_t count, int64_t columns);

/// For a real floating-point dtype.
SumRows row_sum_for(Dtype dtype);

}  // namespace wootz::cpu::scatter
