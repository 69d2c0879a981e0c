#pragma once

#include <algorithm>
#include <cstddef>

#include "wootz/small_vector.h"

namespace wootz::cpu::sorting {

/// Starts to fetch a line for this core alone. After a plain prefetch, which is all that compilers
/// emit for baseline x86, a store still waits for other cores to give up their copies.
inline void prefetch_for_store(const void* address) {
#ifdef __x86_64__
  asm("prefetchw %a0" : : "p"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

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

  void add_input(const std::byte* data, size_t bytes) {
    ranges_.push_back({data, bytes, 0, false});
  }
  void add_output(const std::byte* data, size_t bytes) {
    ranges_.push_back({data, bytes, 0, true});
  }

  /// Starts to fetch the next `bytes`, in whole cache lines.
  void advance(size_t bytes) {
    while (bytes > 0 && current_ < ranges_.size()) {
      Range& range = ranges_[current_];
      const size_t step = std::min(bytes, range.bytes - range.done);
      const std::byte* line = range.data + range.done;
      const std::byte* end = line + step;
      if (range.is_output) {
        for (; line < end; line += kLine) prefetch_for_store(line);
      } else {
        for (; line < end; line += kLine) __builtin_prefetch(line, 0, 2);
      }
      range.done = line - range.data;
      if (range.done >= range.bytes) ++current_;
      bytes -= step;
    }
  }

 private:
  struct Range {
    const std::byte* data;
    size_t bytes;
    size_t done;
    bool is_output;
  };

  SmallVector<Range, 2> ranges_;
  size_t current_ = 0;
};

}  // namespace wootz::cpu::sorting
