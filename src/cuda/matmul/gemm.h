#pragma once

#include "cuda/device/matmul_arguments.cuh"
#include "cuda/launcher.h"
#include "wootz/dtype.h"

namespace wootz::cuda {

/// Computes products of an inexact dtype, in any layout, by the method that suits their shape. No
/// extent is 0. It serves a dry launcher too.
void multiply(Launcher& launcher, Dtype dtype, Gemm gemm);

}  // namespace wootz::cuda
