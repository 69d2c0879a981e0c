#pragma once

#include <limits>

#include "cuda/scatter/problem.h"

// Each strategy has a cost, which is roughly its time in units of one update read from memory, and
// is kUnfit where the strategy does not apply. Costs depend on the shape and the GPU alone.
namespace wootz::cuda::scatter {

inline constexpr double kUnfit = std::numeric_limits<double>::infinity();
inline constexpr double kLaunchCost = 1.4e6;

/// Bins in shared memory, filled straight from the operands.
double windows_cost(const Problem& problem);
void scatter_by_windows(const Problem& problem);

/// Bins in shared memory, after a partition of the updates by range of the target.
double buckets_cost(const Problem& problem);
void scatter_by_buckets(const Problem& problem);

/// A stable sort of the indices, then a fold of each slot's updates. It serves every problem.
double segments_cost(const Problem& problem);
void scatter_by_segments(const Problem& problem);

}  // namespace wootz::cuda::scatter
