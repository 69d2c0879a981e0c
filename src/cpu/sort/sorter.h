#pragma once

#include "cpu/sort/prefetcher.h"
#include "cpu/sort/row.h"

namespace wootz::cpu::sorting {

/// Rows up to this long are sorted in batches, one to a lane.
inline constexpr size_t kMaxBatchLength = 256;
/// From this length, a row is worth several threads.
inline constexpr size_t kMinParallelLength = size_t{1} << 15;

/// Memory that grows to the largest size asked of it, and does not keep its contents.
class Scratch {
 public:
  std::byte* reserve(size_t bytes) {
    if (bytes > bytes_) {
      memory_ = allocate_host(bytes + bytes_ / 2);
      bytes_ = bytes + bytes_ / 2;
    }
    return memory_.data();
  }

 private:
  Memory memory_;
  size_t bytes_ = 0;
};

/// Sorts rows stably, one call after another, with the same scratch space.
class Sorter {
 public:
  /// Picks the strategy for a row. The result does not depend on `threads`.
  void sort(const Row& row, int threads = 1);

  /// Sorts each `length` elements of `batch` on their own. It has at most 2^20 / `length`.
  void sort_batch(const Row& batch, size_t length);

  /// What the next call will read and write.
  Prefetcher& ahead() { return ahead_; }

 private:
  Scratch scratch_;
  Prefetcher ahead_;
};

}  // namespace wootz::cpu::sorting
