#pragma once

#include <vector>

#include "cpu/convolution/problem.h"

namespace wootz::cpu::convolution {

/// Replaces `offsets` by those of a box of pixels that are `steps` apart, in row-major order.
void list_pixels(std::vector<int64_t>& offsets, const Index& count, const Index& steps);

/// The input that a box of outputs reads, as lanes with the padding in place, so that no kernel
/// knows of borders or of 16-bit floats. Tap t of the box's pixel p is at `dot(p, steps) +
/// runs[t]`.
class Window {
 public:
  struct Options {
    bool borrow = false;  ///< Whether it may be the input itself, where that needs no padding.
    bool merge = false;   ///< Whether taps that are adjacent in memory become one run.
    bool packed = false;  ///< Whether neighbouring outputs must read neighbouring pixels.
  };

  /// Reads `channels` channels from `first`. A copy is followed by kSlack bytes of zeros.
  void read(const Problem& problem, const Box& box, int64_t first, int64_t channels,
            Options options);

  static constexpr int64_t kSlack = 1024;

  /// `data`, if it is a copy.
  std::byte* copy() { return copy_.reserve(0); }

  const std::byte* data = nullptr;
  Index steps{};
  std::vector<int64_t> runs;
  int64_t run_length = 0;  ///< The problem's channels, times the taps that were merged.
  int64_t pixels = 0;      ///< In a copy, where they are dense.

 private:
  Scratch copy_;
};

}  // namespace wootz::cpu::convolution
