#include "cpu/convolution/window.h"

#include <cstring>
#include <numeric>

#include "core/threads.h"

namespace wootz::cpu::convolution {
namespace {

// How a window holds one axis: as `pieces` sequences of `length` pixels, `step` apart in the input.
// Piece i starts at tap i. Tap t is in piece t % pieces, at (t / pieces) * shift. One piece of step
// 1 is a plain span of the input; several split a stride into phases or skip a dilation's gaps.
struct Layout {
  Index pieces = kOnes;
  Index step = kOnes;
  Index shift{};
  Index length{};
};

Layout choose_layout(const Problem& problem, const Index& count, bool packed) {
  Layout layout;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int64_t taps = problem.taps[axis];
    const int64_t stride = problem.stride[axis];
    const int64_t dilation = problem.dilation[axis];
    const auto length = [&](int64_t pieces, int64_t step) {
      return (count[axis] - 1) * (stride / step) +
             (taps - 1) / pieces * (pieces * dilation / step) + 1;
    };
    int64_t pieces = packed ? std::min(taps, stride / std::gcd(stride, dilation)) : 1;
    int64_t step = packed ? stride : 1;
    const bool adjacent = !packed && dilation == 1 && taps > 1;
    if (!adjacent && taps * count[axis] < pieces * length(pieces, step)) {
      pieces = taps;
      step = stride;
    }
    layout.pieces[axis] = pieces;
    layout.step[axis] = step;
    layout.shift[axis] = pieces * dilation / step;
    layout.length[axis] = length(pieces, step);
  }
  return layout;
}

// Copies the piece that starts at `origin` of the input, whose first channel is at `input`.
void copy_piece(const Problem& problem, const Layout& layout, const Index& origin,
                const std::byte* input, int64_t channels, std::byte* to) {
  const int64_t bytes = channels * problem.lane_size();
  const int64_t length = layout.length[kLast];
  const auto before = [&](int64_t position) {
    const int64_t distance = std::max<int64_t>(0, position - origin[kLast]);
    return std::min(length, ceil_div(distance, layout.step[kLast]));
  };
  const int64_t begin = before(0);
  const int64_t end = before(problem.size[kLast]);
  for_each_line(layout.length, [&](Index at) {
    std::byte* line = std::exchange(to, to + length * bytes);
    at[kLast] = begin;
    bool inside = begin < end;
    for (int axis = 0; axis < kAxes; ++axis) {
      at[axis] = origin[axis] + at[axis] * layout.step[axis];
      inside &= at[axis] >= 0 && at[axis] < problem.size[axis];
    }
    if (!inside) return static_cast<void>(std::memset(line, 0, length * bytes));
    std::memset(line, 0, begin * bytes);
    copy_rows({line + begin * bytes, channels, problem.lane()},
              {input + dot(at, problem.input_steps) * size_of(problem.dtype),
               problem.input_steps[kLast] * layout.step[kLast], problem.dtype},
              end - begin, channels);
    std::memset(line + end * bytes, 0, (length - end) * bytes);
  });
}

}  // namespace

void list_pixels(std::vector<int64_t>& offsets, const Index& count, const Index& steps) {
  offsets.resize(volume(count));
  int64_t* next = offsets.data();
  for_each_line(count, [&](const Index& line) {
    const int64_t first = dot(line, steps);
    const int64_t step = steps[kLast];
    for (int64_t i = 0, end = count[kLast]; i < end; ++i) *next++ = first + i * step;
  });
}

void Window::read(const Problem& problem, const Box& box, int64_t first, int64_t channels,
                  Options options) {
  Index origin{};
  bool borrow = options.borrow && problem.dtype == problem.lane();
  for (int axis = 0; axis < kAxes; ++axis) {
    origin[axis] = problem.origin(box, axis);
    borrow &= origin[axis] >= 0 && origin[axis] + problem.reach(box, axis) < problem.size[axis];
  }
  const int64_t pitch = borrow ? problem.input_steps[kLast] : channels;
  Index taps = problem.taps;
  run_length = problem.channels;
  if (options.merge && pitch == problem.channels && problem.dilation[kLast] == 1) {
    run_length *= std::exchange(taps[kLast], 1);
  }

  const std::byte* input = problem.input + first * size_of(problem.dtype);
  if (borrow) {
    data = input + dot(origin, problem.input_steps) * problem.lane_size();
    Index tap_steps{};
    for (int axis = 0; axis < kAxes; ++axis) {
      steps[axis] = problem.input_steps[axis] * problem.stride[axis];
      tap_steps[axis] = problem.input_steps[axis] * problem.dilation[axis];
    }
    return list_pixels(runs, taps, tap_steps);
  }

  const Layout layout = choose_layout(problem, box.count, options.packed);
  const Index within = dense_steps(layout.length, channels);
  const Index between = dense_steps(layout.pieces, volume(layout.length) * channels);
  pixels = volume(layout.pieces) * volume(layout.length);
  const int64_t bytes = pixels * channels * problem.lane_size();
  data = copy_.reserve(bytes + kSlack);
  std::memset(copy() + bytes, 0, kSlack);
  for_each_line(layout.pieces, [&](Index piece) {
    for (; piece[kLast] < layout.pieces[kLast]; ++piece[kLast]) {
      Index start = origin;
      for (int axis = 0; axis < kAxes; ++axis) start[axis] += piece[axis] * problem.dilation[axis];
      copy_piece(problem, layout, start, input, channels,
                 copy() + dot(piece, between) * problem.lane_size());
    }
  });

  for (int axis = 0; axis < kAxes; ++axis) {
    steps[axis] = within[axis] * (problem.stride[axis] / layout.step[axis]);
  }
  const auto offset = [&](int axis, int64_t tap) {
    const int64_t pieces = layout.pieces[axis];
    const int64_t shift = layout.shift[axis] * within[axis];
    return pieces == 1 ? tap * shift : tap % pieces * between[axis] + tap / pieces * shift;
  };
  runs.resize(volume(taps));
  int64_t* next = runs.data();
  for_each_line(taps, [&](const Index& line) {
    const int64_t start = offset(1, line[1]) + offset(2, line[2]);
    for (int64_t tap = 0; tap < taps[kLast]; ++tap) *next++ = start + offset(kLast, tap);
  });
}

}  // namespace wootz::cpu::convolution
