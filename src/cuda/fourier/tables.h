#pragma once

#include <string>

#include "wootz/array.h"

// The numbers behind a kernel of device/fourier.cuh.
namespace wootz::cuda::fourier {

using Radices = SmallVector<int, 4>;

/// The fewest passes and then the least radices, largest first. Empty if a prime is too large.
Radices choose_radices(int points);

/// A fast number of points for the convolution that transforms `length` of them.
int convolved_points(int length);

/// The kernel's `twiddles`, as the elements of an array of float2.
std::string twiddle_text(int length, int points, const Radices& radices);

}  // namespace wootz::cuda::fourier
