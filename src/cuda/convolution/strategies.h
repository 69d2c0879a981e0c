#pragma once

#include "cuda/convolution/problem.h"

// The ways to a convolution. One that returns false has declined, and written nothing. Only the
// first takes a problem that does not fit an int.
namespace wootz::cuda::convolution {

/// Any problem, but slowly: nothing is reused. Given `spoiled`, a flag on the device, it only
/// replaces the outputs that are not finite, and only if the flag is set.
void by_dots(Launcher& launcher, const Problem& problem, const int* spoiled = nullptr);

/// One filter over signals of one channel, with no stride or dilation.
void by_signal(Launcher& launcher, const Problem& problem);

/// Few filters in each group. Declines long sums that would leave the GPU idle.
bool by_strips(Launcher& launcher, const Problem& problem);

/// An implicit matrix product. Declines where its tiles would be nearly empty.
bool by_products(Launcher& launcher, const Problem& problem);

/// Products with up to half the multiplications, for large float32 layers of stride 1.
bool by_winograd(Launcher& launcher, const Problem& problem);

/// On tensor cores, so float32 is rounded to TF32. Declines where cuDNN is missing or has no
/// engine.
bool by_cudnn(Launcher& launcher, const Problem& problem);

}  // namespace wootz::cuda::convolution
