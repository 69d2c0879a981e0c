#pragma once

#include "cpu/gemm/kernels.h"

namespace wootz::cpu::convolution {

/// A float32 kernel for so few filters that those of `matmul` would wait for their loads, or leave
/// half a vector idle. Each filter takes two lanes, for two neighbouring terms, so one broadcast
/// serves twice the vectors. The strip has one panel, whose elements are such twins, and an even
/// depth. `alpha` and `beta` count as 1.
using TwinKernel = void (*)(const Strip& strip);

/// Null unless it is the faster for so many filters.
TwinKernel twin_kernel(int64_t filters);

}  // namespace wootz::cpu::convolution
