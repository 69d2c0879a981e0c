#pragma once

#include <algorithm>
#include <vector>

#include "core/threads.h"
#include "cpu/convolution/upcoming.h"
#include "cpu/convolution/window.h"

namespace wootz::cpu::convolution {

/// What a thread reuses from one task to the next.
struct alignas(64) Workspace {
  Window window;
  int64_t window_task = -1;  ///< Which box and group the window holds, where tasks share one.
  Upcoming upcoming;
  std::vector<int64_t> pixels;
  std::vector<int64_t> targets;
  Scratch sums;
  Scratch spare;
};

/// The multiply-adds that repay giving a task to another thread, and the tasks that keep many busy.
inline constexpr int64_t kTaskWork = int64_t{1} << 18;
inline constexpr int64_t kEnoughTasks = 32;

/// Calls `body(task, workspace)` for each task: on the pool, if they make enough `work` in all.
template <class Space = Workspace, class Body>
void run_tasks(int64_t tasks, int64_t work, const Body& body) {
  if (tasks == 1 || work < kTaskWork) {
    Space space;
    for (int64_t task = 0; task < tasks; ++task) body(task, space);
    return;
  }
  std::vector<Space> spaces(thread_count());
  parallel_for(tasks, [&](int64_t task, int thread) { body(task, spaces[thread]); });
}

/// The pixels of a box, if each costs `work` multiply-adds in each of `slices` tasks.
inline int64_t box_pixels(const Problem& problem, int64_t slices, int64_t work, int64_t least,
                          int64_t most) {
  const int64_t share = volume(problem.outputs) / ceil_div(kEnoughTasks, slices);
  return std::max(least, std::min(most, std::max(share, kTaskWork / work)));
}

/// The most pixels whose window of `channels` fits `bytes`, if the halo is left aside.
inline int64_t pixels_within(const Problem& problem, int64_t channels, int64_t bytes) {
  bytes /= channels * problem.lane_size();
  for (int axis = 0; axis < kAxes; ++axis) {
    bytes /= std::min(problem.stride[axis], problem.taps[axis]);
  }
  return bytes;
}

}  // namespace wootz::cpu::convolution
