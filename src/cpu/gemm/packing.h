#pragma once

#include "cpu/gemm/gemm.h"

// The dense blocks that kernels work on.
namespace wootz::cpu {

/// The dtype of the kernels' lanes. A complex number takes two.
constexpr Dtype lane_dtype(Dtype dtype) { return dtype == float64 ? float64 : float32; }

/// Memory that each thread keeps for one purpose. It is valid until the thread's next request.
enum class Scratch : uint8_t { left, right, sums, padded, gathered, widened, count };
std::byte* scratch(Scratch purpose, int64_t bytes);

/// Copies `b` to panels of `panel` lanes by `depth` rows, one after another. A complex x + iy
/// becomes the square [x, y; -y, x], so that a real product of interleaved parts is the complex
/// one.
void pack_panels(Dtype dtype, void* to, Matrix b, int64_t depth, int64_t columns, int64_t panel);

/// The same for the kernels of `pair_products`, with the depth rounded up to be even. Returns the
/// least biased exponent of the values that are not 0.
int pack_paired_panels(void* to, Matrix b, int64_t depth, int64_t columns);

}  // namespace wootz::cpu
