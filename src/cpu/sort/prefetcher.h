#pragma once

#include <algorithm>
#include <cstddef>

#include "wootz/small_vector.h"

namespace wootz::cpu::sorting {

/// Memory that the next tile will touch. A sorting network works in cache and leaves the memory
/// bus idle, so it fetches a little of this between its passes.
class Prefetcher {
 public:
  static constexpr size_t kLine = 64;
  /// About as much as a core can have in flight. Asking for more at once stalls it.
  static constexpr size_t kBurst = 24 * kLine;

  void clear() {
    ranges_.clear();
    current_ = 0;
  }

  void add(const std::byte* data, size_t bytes) { ranges_.push_back({data, bytes, 0}); }

  /// Starts to fetch the next `bytes`, in whole cache lines.
  void advance(size_t bytes) {
    while (bytes > 0 && current_ < ranges_.size()) {
      Range& range = ranges_[current_];
      const size_t step = std::min(bytes, range.bytes - range.done);
      size_t done = range.done;
      for (const size_t end = done + step; done < end; done += kLine) {
        __builtin_prefetch(range.data + done, 0, 2);
      }
      range.done = done;
      if (done >= range.bytes) ++current_;
      bytes -= step;
    }
  }

 private:
  struct Range {
    const std::byte* data;
    size_t bytes;
    size_t done;
  };

  SmallVector<Range, 2> ranges_;
  size_t current_ = 0;
};

}  // namespace wootz::cpu::sorting
