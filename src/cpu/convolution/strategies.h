#pragma once

#include "cpu/convolution/problem.h"

// Ways to solve a problem, on the pool if it is large enough. Each cuts the outputs into boxes by
// shape alone, and sums each output's terms on one thread.
namespace wootz::cpu::convolution {

/// For many filters in a group: a product of the windows' patches and the weights.
void by_products(const Problem& problem);

/// For one channel and one filter in each of at least a vector's worth of groups.
void by_channels(const Problem& problem);

/// For few filters or few pixels, and long runs of terms, at least a vector's worth:
/// `run_length(problem)`.
void by_dots(const Problem& problem);

/// For few filters and few channels: each channel becomes a plane, and vectors run along it.
void by_planes(const Problem& problem);

inline int64_t run_length(const Problem& problem) {
  return problem.channels * (problem.dilation[kLast] == 1 ? problem.taps[kLast] : 1);
}

}  // namespace wootz::cpu::convolution
