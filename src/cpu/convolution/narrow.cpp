// The strategies for problems too narrow for a matrix product.

#include <cmath>
#include <cstring>

#include "cpu/convolution/loops.h"
#include "cpu/convolution/strategies.h"
#include "cpu/convolution/task.h"
#include "cpu/matrices.h"

namespace wootz::cpu::convolution {
namespace {

constexpr int64_t kWindowBytes = 128 << 10;
constexpr int64_t kDotFilters = 24;

// Boxes that are about square have the least halo.
int64_t square_width(const Problem& problem, int64_t pixels) {
  return problem.taps[kLast - 1] == 1 ? pixels : std::llround(3 * std::sqrt(pixels));
}

// Boxes for a loop that memory bounds. If few outputs read padding, those get boxes of their own,
// and the others read the input where it lies.
std::vector<Box> boxes_within_borders(const Problem& problem, bool borrow, int64_t pixels) {
  Box inner{};
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto before = [&](int64_t position) {
      const int64_t distance = std::max<int64_t>(0, position - problem.start[axis]);
      return std::min(problem.outputs[axis], ceil_div(distance, problem.stride[axis]));
    };
    const int64_t reach = (problem.taps[axis] - 1) * problem.dilation[axis];
    inner.first[axis] = before(0);
    inner.count[axis] = std::max<int64_t>(0, before(problem.size[axis] - reach) - before(0));
  }
  std::vector<Box> found;
  const auto add = [&](const Box& region, bool square) {
    if (volume(region.count) == 0) return;
    const Boxes boxes(region.count, pixels, square ? square_width(problem, pixels) : INT64_MAX);
    for (int64_t i = 0; i < boxes.size(); ++i) {
      Box& box = found.emplace_back(boxes[i]);
      for (int axis = 0; axis < kAxes; ++axis) box.first[axis] += region.first[axis];
    }
  };
  Box rest{{}, problem.outputs};
  const bool apart =
      borrow && problem.dtype == problem.lane() && 8 * volume(inner.count) > 7 * volume(rest.count);
  for (int axis = 0; apart && axis < kAxes; ++axis) {
    Box border = rest;
    border.count[axis] = inner.first[axis];
    add(border, false);
    border.first[axis] = inner.first[axis] + inner.count[axis];
    border.count[axis] = problem.outputs[axis] - border.first[axis];
    add(border, false);
    rest.first[axis] = inner.first[axis];
    rest.count[axis] = inner.count[axis];
  }
  add(rest, true);
  return found;
}

// Calls `loop(sums, steps of the output's pixels)` for a box's sums of `count` filters from
// `first`, so that they end in the output. The workspace lists the pixels of the box's corner
// `listed`.
template <class Loop>
void sum_box(const Problem& problem, const Box& box, const Index& listed, int64_t first,
             int64_t count, Rows<const std::byte> weights, Workspace& space, const Loop& loop) {
  const bool direct = problem.output_dtype == problem.lane();
  const Index steps = direct ? problem.output_steps : dense_steps(box.count, count);
  std::byte* sums = direct ? output_at(problem, box, first)
                           : space.sums.reserve(volume(box.count) * count * problem.lane_size());
  list_pixels(space.pixels, listed, space.window.steps);
  list_pixels(space.targets, listed, steps);
  loop(Sums{space.window.data, space.window.runs, weights.data, weights.step, sums, count,
            &space.upcoming},
       steps);
  if (!direct) write_sums(problem, box, first, count, sums, steps);
}

}  // namespace

void by_channels(const Problem& problem) {
  const Loops& loops = loops_for(problem.lane());
  const int64_t size = problem.lane_size();
  const int64_t taps = problem.depth();
  // Slices start on whole vectors, and the last takes the rest.
  const int64_t vectors = problem.groups / loops.lanes;
  // Memory bounds a small kernel. A large one over many channels gains from a narrow copy, which
  // stays in the cache.
  const bool small = taps <= 9 || problem.groups <= 128;
  const int64_t slices = ceil_div(vectors * loops.lanes, small ? 256 : 64);
  const int64_t width = ceil_div(problem.groups, slices);
  const auto slice_start = [&](int64_t slice) {
    return slice == slices ? problem.groups : vectors * slice / slices * loops.lanes;
  };
  const std::vector<Box> boxes =
      boxes_within_borders(problem, small,
                           box_pixels(problem, slices, width * (taps + 16), 4 * taps,
                                      pixels_within(problem, width, kWindowBytes)));
  Scratch read;
  const auto filters = read_filters(problem, 0, problem.groups, read);
  const int64_t pitch = odd_pitch(problem.groups, size);
  const Memory weights = allocate_host(taps * pitch * size);
  copy_matrix(size, {weights.data(), pitch}, {filters.data, 1, filters.step}, taps, problem.groups);

  const auto run = [&](int64_t task, Workspace& space) {
    const Box box = boxes[task / slices];
    const int64_t first = slice_start(task % slices);
    const int64_t count = slice_start(task % slices + 1) - first;
    space.window.read(problem, box, first, count, {.borrow = small});
    const int64_t length = box.count[kLast];
    const bool lines = length >= kLinePixels && problem.taps[kLast] > 1 &&
                       problem.stride[kLast] == 1 && problem.dilation[kLast] == 1;
    Index listed = box.count;
    if (lines) listed[kLast] = 1;
    if (const int64_t next = task + 1; next < std::ssize(boxes) * slices) {
      const int64_t start = slice_start(next % slices);
      space.upcoming.expect(problem, boxes[next / slices], start,
                            slice_start(next % slices + 1) - start,
                            volume(box.count) / kLinePixels * ceil_div(count, loops.lanes));
    }
    const auto loop = [&](const Sums& sums, const Index& steps) {
      if (!lines) return loops.over_filters(sums, space.pixels, space.targets.data());
      loops.over_filters_in_lines(
          sums, space.pixels, space.targets.data(),
          {length, problem.taps[kLast], space.window.steps[kLast], steps[kLast]});
    };
    sum_box(problem, box, listed, first, count, {weights.data() + first * size, pitch}, space,
            loop);
  };
  const int64_t work = volume(problem.outputs) * problem.groups * (taps + 16);
  run_tasks(std::ssize(boxes) * slices, work, run);
}

void by_dots(const Problem& problem) {
  const Loops& loops = loops_for(problem.lane());
  const int64_t step = std::min(problem.filters, kDotFilters);
  const int64_t cuts = ceil_div(problem.filters, step);
  const int64_t slices = problem.groups * cuts;
  const int64_t work = 2 * problem.depth() * step;
  const Boxes boxes(problem.outputs,
                    box_pixels(problem, slices, work, 16,
                               pixels_within(problem, problem.channels, 2 * kWindowBytes)));
  const auto run = [&](int64_t task, Workspace& space) {
    const int64_t window = task / cuts;
    const Box box = boxes[window / problem.groups];
    const int64_t group = window % problem.groups;
    if (std::exchange(space.window_task, window) != window) {
      space.window.read(problem, box, group * problem.channels, problem.channels,
                        {.borrow = problem.groups == 1, .merge = true});
    }
    const int64_t first = group * problem.filters + task % cuts * step;
    const int64_t count = std::min(step, (group + 1) * problem.filters - first);
    sum_box(problem, box, box.count, first, count, read_filters(problem, first, count, space.spare),
            space, [&](const Sums& sums, const Index& /*steps*/) {
              loops.over_terms(sums, space.pixels, space.targets.data(), space.window.run_length);
            });
  };
  run_tasks(boxes.size() * slices, std::max<int64_t>(4, volume(problem.outputs)) * slices * work,
            run);
}

// A plane is summed as one line, halo and all, so that short rows fill vectors too.
void by_planes(const Problem& problem) {
  const Loops& loops = loops_for(problem.lane());
  const int64_t size = problem.lane_size();
  const int64_t tile = kPixelVectors * loops.lanes;
  const int64_t widest = std::max(problem.channels, problem.filters);
  const int64_t step = std::min(problem.groups, ceil_div(32, widest));
  const int64_t slices = ceil_div(problem.groups, step);
  const int64_t work = step * (problem.depth() * problem.filters + 32 * widest);
  const int64_t pixels = box_pixels(problem, slices, work, 2 * tile,
                                    pixels_within(problem, step * widest, kWindowBytes));
  const Boxes boxes(problem.outputs, pixels, square_width(problem, pixels));
  Scratch read;
  const auto filters = read_filters(problem, 0, problem.groups * problem.filters, read);

  const auto run = [&](int64_t task, Workspace& space) {
    const Box box = boxes[task / slices];
    const int64_t group = task % slices * step;
    const int64_t groups = std::min(step, problem.groups - group);
    const int64_t channels = groups * problem.channels;
    const int64_t count = groups * problem.filters;
    Window& window = space.window;
    window.read(problem, box, group * problem.channels, channels, {.packed = true});

    Index steps = window.steps;
    int64_t line = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      steps[axis] /= channels;
      line += (box.count[axis] - 1) * steps[axis];
    }
    const int64_t plane = odd_pitch(window.pixels + tile, size);
    const int64_t sums_plane = ceil_div(line, tile) * tile + 16;
    std::byte* spare = space.spare.reserve(std::max(channels * plane, count * line) * size);
    const std::byte* planes = window.data;
    if (channels > 1) {
      for (int64_t& offset : window.runs) offset /= channels;
      copy_matrix(size, {spare, plane}, {window.data, 1, channels}, channels, window.pixels);
      for (int64_t channel = 0; channel < channels; ++channel) {
        std::memset(spare + (channel * plane + window.pixels) * size, 0, tile * size);
      }
      planes = spare;
    }
    std::byte* sums = space.sums.reserve(count * sums_plane * size);
    for (int64_t i = 0; i < groups; ++i) {
      loops.over_pixels(
          {planes + i * problem.channels * plane * size, window.runs,
           filters.data + (group + i) * problem.filters * filters.step * size, filters.step,
           sums + i * problem.filters * sums_plane * size, problem.filters},
          line, problem.channels, plane, sums_plane);
    }
    if (count > 1) copy_matrix(size, {spare, count}, {sums, 1, sums_plane}, line, count);
    for (int64_t& pixel_step : steps) pixel_step *= count;
    write_sums(problem, box, group * problem.filters, count, count > 1 ? spare : sums, steps);
  };
  run_tasks(boxes.size() * slices, volume(problem.outputs) * slices * work, run);
}

}  // namespace wootz::cpu::convolution
