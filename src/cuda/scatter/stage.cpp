#include <algorithm>

#include "cuda/scatter/strategies.h"
#include "cuda/stages.h"

namespace wootz::cuda {
namespace scatter {
namespace {

// Atomics serve where the order does not matter and a hot slot cannot make a loop retry for long.
bool fits_atomics(const Problem& problem) {
  switch (problem.combine) {
    case Combine::assign:
      return problem.operands.update_strides[1] == 0;  // Duplicates bring the same value.
    case Combine::add:
      return problem.dtype == uint32 || problem.dtype == uint64;
    case Combine::multiply:
      return false;
    default:
      return problem.dtype != complex64;
  }
}

double direct_cost(const Problem& problem) {
  if (!fits_atomics(problem)) return kUnfit;
  const auto updates = static_cast<double>(problem.positions());
  const auto bytes = static_cast<double>(problem.slots() * size_of(problem.dtype));
  const double missed =
      std::max(0.0, 1 - static_cast<double>(problem.launcher.limits().l2_bytes) / 2 / bytes);
  const double scattered = (4 + 18 * missed) / std::min<double>(problem.row_length(), 8);
  // Updates of one cache line wait for each other, and longer if they compare and exchange.
  const bool native = is_integer(problem.dtype) && size_of(problem.dtype) >= 4;
  const bool loops = problem.combine != Combine::assign && !native;
  const double contention = (loops ? 4000 : 500) / std::max(bytes / 128, 1.0);
  return kLaunchCost + updates * std::max({1.0, scattered * (loops ? 1.3 : 1), contention});
}

void scatter_directly(const Problem& problem) {
  const int64_t blocks = ceil_div(problem.positions(), kDirectThreads * kDirectItems);
  problem.launch({"direct", "direct", blocks, kDirectThreads}, NoArguments());
}

struct Strategy {
  double cost;
  void (*run)(const Problem&);
};

}  // namespace
}  // namespace scatter

void run(Launcher& launcher, const Stage& stage, const ScatterStage& work) {
  using namespace scatter;
  const Problem problem(launcher, stage, work);
  const Strategy strategies[] = {{direct_cost(problem), scatter_directly},
                                 {windows_cost(problem), scatter_by_windows},
                                 {buckets_cost(problem), scatter_by_buckets},
                                 {segments_cost(problem), scatter_by_segments}};
  std::ranges::min(strategies, {}, &Strategy::cost).run(problem);
}

}  // namespace wootz::cuda
