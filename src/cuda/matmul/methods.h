#pragma once

#include <absl/functional/function_ref.h>

#include "cuda/device/matmul_arguments.cuh"
#include "cuda/launcher.h"
#include "wootz/dtype.h"

// The ways to multiply, among which gemm.cpp chooses. All but stacks need factors whose rows or
// columns are dense.
namespace wootz::cuda {

/// For a batch of small matrices that `fits_stacks`, with no picks or segments.
void multiply_stacks(Launcher& launcher, Dtype dtype, const Gemm& gemm);
bool fits_stacks(const Gemm& gemm);
inline constexpr int kMaxStackedSide = 48;

/// For up to `kMaxVectors` rows, with no segments.
void multiply_vectors(Launcher& launcher, Dtype dtype, Gemm gemm);
inline constexpr int kMaxVectors = 4;

/// For any product.
void multiply_tiles(Launcher& launcher, Dtype dtype, const Gemm& gemm);

/// For picks of up to `kGroupingThreads` matrices of `b`, fewer than 2^31 rows in all, dense rows
/// in `a`, a dense `c` and no addend. The rows that meet one matrix share tiles.
void multiply_groups(Launcher& launcher, Dtype dtype, const Gemm& gemm);

/// For a batch of at most one axis, with no picks or segments. It copies what the library cannot
/// take, such as a `c` whose rows are not dense.
void multiply_with_cublas(Launcher& launcher, Dtype dtype, const Gemm& gemm);

/// The size of what products of `dtype` are summed in.
inline int64_t sum_bytes(Dtype dtype) { return std::max<int64_t>(4, size_of(dtype)); }

/// Cuts k into at most `most_parts` parts, each a multiple of `step`. It calls `launch` with them
/// and the grid for `blocks` blocks to a part, and then merges their sums.
void launch_in_parts(Launcher& launcher, Dtype dtype, const Gemm& gemm, int64_t blocks,
                     int64_t most_parts, int64_t step, absl::FunctionRef<void(Parts, dim3)> launch);

}  // namespace wootz::cuda
