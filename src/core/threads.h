#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstdint>

namespace wootz {

/// The pool's size, the caller included: the CPUs that affinity and the container's quota allow,
/// or WOOTZ_NUM_THREADS. Results must never depend on it.
int thread_count();

/// Calls `body(task, thread)` once for each task in [0, tasks) and returns when all have ended.
/// They run in any order. `thread` is below thread_count(), and no two bodies of one call run with
/// the same value at once, so it can select scratch space. A call made while the pool is busy, or
/// from a body, runs on its caller alone. If bodies throw, the lowest task's exception is rethrown,
/// and higher tasks may be skipped.
void parallel_for(int64_t tasks, absl::FunctionRef<void(int64_t task, int thread)> body);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// `parallel_for` over consecutive ranges [begin, end) of `grain` items.
inline void parallel_ranges(int64_t count, int64_t grain,
                            absl::FunctionRef<void(int64_t begin, int64_t end, int thread)> body) {
  parallel_for(ceil_div(count, grain), [&](int64_t task, int thread) {
    body(task * grain, std::min(count, (task + 1) * grain), thread);
  });
}

}  // namespace wootz
