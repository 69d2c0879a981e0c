#pragma once

#include "cuda/device/divisor.cuh"

// For host C++ and NVRTC alike.
namespace wootz::cuda {

/// How the input's lines lie.
enum class LineLayout {
  rows,     ///< A line's elements are adjacent.
  pairs,    ///< The same, and they are reals that can be read two at a time, as the taper's can.
  columns,  ///< The lines are adjacent.
  inner,    ///< The same, and they are complex, and the output's lie as they do and not as rows.
};

/// Groups of `count` lines, each of which a block takes a chunk of. Strides are in elements.
struct FourierLines {
  const void* input;
  void* output;
  const float* taper;
  long long count;
  long long group_stride;
  long long stride;  ///< Between rows, or along a column.
  Divisor chunks;    ///< In a group.
  float scale;
};

/// A line in shared memory is `radix` runs of its points. Odd pitches spread them over the banks.
constexpr int run_pitch(int points, int radix) { return points / radix | 1; }
constexpr int line_pitch(int points, int radix) { return radix * run_pitch(points, radix) | 1; }

}  // namespace wootz::cuda
