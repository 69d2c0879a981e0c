#pragma once

#include <algorithm>
#include <vector>

#include "cpu/convolution/problem.h"

namespace wootz::cpu::convolution {

/// The input of the task that a thread is likely to take next. Fetching it a little at a time,
/// between sums, hides the wait for memory.
class Upcoming {
 public:
  /// Lists the cache lines that `box` reads in `channels` channels from `first`, to be fetched in
  /// so many `turns`.
  void expect(const Problem& problem, const Box& box, int64_t first, int64_t channels,
              int64_t turns);

  void fetch() {
    const std::byte* const* lines = lines_.data();
    const int64_t end = std::min(count_, next_ + share_);
    for (int64_t i = next_; i < end; ++i) __builtin_prefetch(lines[i], 0, 2);
    next_ = end;
  }

 private:
  std::vector<const std::byte*> lines_;
  int64_t count_ = 0;
  int64_t next_ = 0;
  int64_t share_ = 0;
};

}  // namespace wootz::cpu::convolution
