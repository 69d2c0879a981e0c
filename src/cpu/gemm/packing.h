#pragma once

#include "cpu/gemm/gemm.h"

// Copies between strided matrices and the dense blocks that kernels work on.
namespace wootz::cpu {

/// The dtype of the kernels' lanes. A complex number takes two.
constexpr Dtype lane_dtype(Dtype dtype) { return dtype == float64 ? float64 : float32; }

/// Memory that each thread keeps for one purpose. It is valid until the thread's next request.
enum class Scratch : uint8_t { left, reordered, right, sums, narrow, gathered, count };
std::byte* scratch(Scratch purpose, int64_t bytes);

/// Copies a matrix to dense rows of the same dtype.
void copy_rows(Dtype dtype, void* to, Matrix from, int64_t rows, int64_t columns);

/// Copies a matrix to dense rows of `sum_dtype(dtype)`, and back.
void pack_rows(Dtype dtype, void* to, Matrix from, int64_t rows, int64_t columns);
void unpack_rows(Dtype dtype, Matrix to, const void* from, int64_t rows, int64_t columns);

/// Copies `b` to panels of `panel` lanes by `depth` rows, one after another. A complex x + iy
/// becomes the square [x, y; -y, x], so that a real product of interleaved parts is the complex
/// one.
void pack_panels(Dtype dtype, void* to, Matrix b, int64_t depth, int64_t columns, int64_t panel);

/// `pack_rows` and `pack_panels` for the kernel of `pair_products`, with the depth rounded up to be
/// even. Each returns the least biased exponent of the values that are not 0.
int pack_paired_rows(void* to, Matrix from, int64_t rows, int64_t depth);
int pack_paired_panels(void* to, Matrix b, int64_t depth, int64_t columns);

}  // namespace wootz::cpu
