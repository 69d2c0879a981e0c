#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/memory.h"
#include "cpu/matrices.h"
#include "wootz/dtype.h"

// The one form of correlation that the strategies solve, and what they all do with it.
namespace wootz::cpu::convolution {

/// The batch, which has one tap, then three spatial axes. A pixel is a position on all four.
inline constexpr int kAxes = 4;
inline constexpr int kLast = kAxes - 1;
using Index = std::array<int64_t, kAxes>;
inline constexpr Index kOnes = {1, 1, 1, 1};

inline int64_t volume(const Index& a) { return a[0] * a[1] * a[2] * a[3]; }
inline int64_t dot(const Index& a, const Index& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}

/// The steps of row-major pixels of `pitch` elements.
inline Index dense_steps(const Index& count, int64_t pitch) {
  return {count[1] * count[2] * count[3] * pitch, count[2] * count[3] * pitch, count[3] * pitch,
          pitch};
}

/// Calls `f(index)` at the start of each line along the last axis, in row-major order.
template <class F>
void for_each_line(const Index& count, F f) {
  for (Index at{}; at[0] < count[0]; ++at[0]) {
    for (at[1] = 0; at[1] < count[1]; ++at[1]) {
      for (at[2] = 0; at[2] < count[2]; ++at[2]) f(at);
    }
  }
}

struct Box {
  Index first;
  Index count;
};

/// Along each axis, tap t of output o reads the input at `start + o * stride + t * dilation`, or
/// zero outside [0, size). Steps count elements. Channels and the filters of an output are dense.
struct Problem {
  Index size = kOnes;
  Index outputs = kOnes;
  Index taps = kOnes;
  Index start{};
  Index stride = kOnes;
  Index dilation = kOnes;
  int64_t groups = 1;
  int64_t channels = 1;  ///< In a group.
  int64_t filters = 1;   ///< In a group.

  Dtype dtype = float32;  ///< Of the input and the weight.
  Dtype output_dtype = float32;
  const std::byte* input = nullptr;
  const std::byte* weight = nullptr;
  std::byte* output = nullptr;
  Index input_steps{};
  Index weight_steps{};
  Index output_steps{};
  int64_t filter_step = 0;

  /// What is summed in, and its size.
  Dtype lane() const { return dtype == float64 ? float64 : float32; }
  int64_t lane_size() const { return size_of(lane()); }
  /// The number of terms in each sum.
  int64_t depth() const { return volume(taps) * channels; }
  /// The first position that a box of outputs reads along an axis, and how far on the last is.
  int64_t origin(const Box& box, int axis) const {
    return start[axis] + box.first[axis] * stride[axis];
  }
  int64_t reach(const Box& box, int axis) const {
    return (box.count[axis] - 1) * stride[axis] + (taps[axis] - 1) * dilation[axis];
  }
};

/// Cuts `extents` into even boxes of at most `most` points, and at most `width` along the last
/// axis.
class Boxes {
 public:
  Boxes(const Index& extents, int64_t most, int64_t width = INT64_MAX);
  int64_t size() const { return volume(counts_); }
  Box operator[](int64_t i) const;

 private:
  Index extents_;
  Index box_{};
  Index counts_{};
};

/// Memory that is reused, and loses its contents when it has to grow.
class Scratch {
 public:
  std::byte* reserve(int64_t bytes) {
    if (bytes > bytes_) memory_ = allocate_host(bytes_ = bytes);
    return memory_.data();
  }

 private:
  Memory memory_;
  int64_t bytes_ = 0;
};

/// Rows that are `step` elements apart.
template <class Byte>
struct Rows {
  Byte* data;
  int64_t step;
  Dtype dtype;
};

/// Copies `rows` rows of `length` elements, converting them.
inline void copy_rows(Rows<std::byte> to, Rows<const std::byte> from, int64_t rows,
                      int64_t length) {
  cast_matrix(to.dtype, {to.data, to.step}, from.dtype, {from.data, from.step}, rows, length);
}

/// A row of [taps, channels] lanes for each of `count` filters from `first`. They are the weight
/// itself if it has that form, and otherwise in `scratch`.
Rows<const std::byte> read_filters(const Problem& problem, int64_t first, int64_t count,
                                   Scratch& scratch);

/// Where filter `filter` of the box's first pixel goes.
inline std::byte* output_at(const Problem& problem, const Box& box, int64_t filter) {
  return problem.output +
         (dot(box.first, problem.output_steps) + filter) * size_of(problem.output_dtype);
}

/// Stores the sums of `count` filters from `first`, for a box of pixels that are `steps` apart.
void write_sums(const Problem& problem, const Box& box, int64_t first, int64_t count,
                const std::byte* sums, const Index& steps);

}  // namespace wootz::cpu::convolution
