#pragma once

#include "cuda/device/matmul_arguments.cuh"
#include "cuda/launcher.h"
#include "wootz/dtype.h"

namespace wootz::cuda {

/// The most items in one call, which a grid's third axis bounds.
inline constexpr int64_t kMaxCublasBatch = 65535;

/// What cuBLASLt adds to a product.
enum class Addend { none, bias, matrix };

/// One call of cuBLASLt. The lines of each matrix are dense and follow each other without overlap.
/// Those of `c` and of the addend are rows, and a bias is one aligned row, with `beta` 1. Returns
/// false, having done nothing, if the library has no algorithm for it.
[[nodiscard]] bool call_cublas(Launcher& launcher, Dtype dtype, const Gemm& gemm, Addend addend);

}  // namespace wootz::cuda
