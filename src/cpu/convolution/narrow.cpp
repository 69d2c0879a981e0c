// The strategies for groups with too few filters to fill a vector.

#include <cmath>
#include <cstring>

#include "cpu/convolution/loops.h"
#include "cpu/convolution/strategies.h"
#include "cpu/convolution/task.h"
#include "cpu/moves.h"

namespace wootz::cpu::convolution {
namespace {

constexpr int64_t kWindowBytes = 128 << 10;

// `to[j * pitch + i] = from[i * step + j]`, for i < count and j < length.
void transpose(const Problem& problem, std::byte* to, int64_t pitch, const std::byte* from,
               int64_t step, int64_t count, int64_t length) {
  constexpr int64_t kBatch = 128;
  const int64_t size = problem.lane_size();
  int64_t offsets[kBatch];
  for (int64_t i = 0; i < std::min(kBatch, count); ++i) offsets[i] = i * step;
  for (int64_t i = 0; i < count; i += kBatch) {
    moves().transpose(size, to + i * size, pitch, from + i * step * size, offsets,
                      std::min(kBatch, count - i), length);
  }
}

// Boxes that are about square have the least halo.
Boxes square_boxes(const Problem& problem, int64_t pixels) {
  if (problem.taps[kLast - 1] == 1) return {problem.outputs, pixels};
  return {problem.outputs, pixels, std::llround(3 * std::sqrt(pixels))};
}

// Calls `loop(sums, pixels, targets)` for a box's sums of `count` filters from `first`, so that
// they end in the output.
template <class Loop>
void sum_box(const Problem& problem, const Box& box, int64_t first, int64_t count,
             Rows<const std::byte> weights, Workspace& space, const Loop& loop) {
  const bool direct = problem.output_dtype == problem.lane();
  const Index steps = direct ? problem.output_steps : dense_steps(box.count, count);
  std::byte* sums = direct ? output_at(problem, box, first)
                           : space.sums.reserve(volume(box.count) * count * problem.lane_size());
  list_pixels(space.pixels, box.count, space.window.steps);
  list_pixels(space.targets, box.count, steps);
  loop(Sums{space.window.data, space.window.runs, weights.data, weights.step, sums, count},
       space.pixels, space.targets.data());
  if (!direct) write_sums(problem, box, first, count, sums, steps);
}

}  // namespace

void by_channels(const Problem& problem) {
  const Loops& loops = loops_for(problem.lane());
  const int64_t size = problem.lane_size();
  const int64_t taps = problem.depth();
  // Slices start on whole vectors, and the last takes the rest.
  const int64_t vectors = problem.groups / loops.lanes;
  const int64_t slices = ceil_div(vectors * loops.lanes, 256);
  const int64_t width = ceil_div(problem.groups, slices);
  const auto slice_start = [&](int64_t slice) {
    return slice == slices ? problem.groups : vectors * slice / slices * loops.lanes;
  };
  const Boxes boxes =
      square_boxes(problem, box_pixels(problem, slices, width * (taps + 16), 8,
                                       pixels_within(problem, width, kWindowBytes)));
  Scratch read;
  const auto filters = read_filters(problem, 0, problem.groups, read);
  // An odd number of cache lines keeps the taps' rows from evicting each other.
  const int64_t pitch = (ceil_div(problem.groups, 16) | 1) * 16;
  const Memory weights = allocate_host(taps * pitch * size);
  transpose(problem, weights.data(), pitch, filters.data, filters.step, problem.groups, taps);

  const auto run = [&](int64_t task, Workspace& space) {
    const Box box = boxes[task / slices];
    const int64_t first = slice_start(task % slices);
    const int64_t count = slice_start(task % slices + 1) - first;
    space.window.read(problem, box, first, count, {.borrow = true});
    sum_box(problem, box, first, count, {weights.data() + first * size, pitch}, space,
            loops.over_filters);
  };
  const int64_t work = volume(problem.outputs) * problem.groups * (taps + 16);
  run_tasks(boxes.size() * slices, work, run);
}

void by_dots(const Problem& problem) {
  const Loops& loops = loops_for(problem.lane());
  const int64_t work = 2 * problem.depth() * problem.filters;
  const Boxes boxes(problem.outputs,
                    box_pixels(problem, problem.groups, work, 16,
                               pixels_within(problem, problem.channels, 2 * kWindowBytes)));
  Scratch read;
  const auto filters = read_filters(problem, 0, problem.groups * problem.filters, read);
  const auto run = [&](int64_t task, Workspace& space) {
    const Box box = boxes[task / problem.groups];
    const int64_t group = task % problem.groups;
    const int64_t first = group * problem.filters;
    space.window.read(problem, box, group * problem.channels, problem.channels,
                      {.borrow = problem.groups == 1, .merge = true});
    const std::byte* weights = filters.data + first * filters.step * problem.lane_size();
    sum_box(problem, box, first, problem.filters, {weights, filters.step}, space,
            [&](const Sums& sums, std::span<const int64_t> pixels, const int64_t* targets) {
              loops.over_terms(sums, pixels, targets, space.window.run_length);
            });
  };
  run_tasks(boxes.size() * problem.groups, volume(problem.outputs) * problem.groups * work, run);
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
  const Boxes boxes =
      square_boxes(problem, box_pixels(problem, slices, work, 2 * tile,
                                       pixels_within(problem, step * widest, kWindowBytes)));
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
    // An odd number of cache lines keeps the planes from evicting each other.
    const int64_t plane = (ceil_div(window.pixels + tile, 16) | 1) * 16;
    const int64_t sums_plane = ceil_div(line, tile) * tile + 16;
    std::byte* spare = space.spare.reserve(std::max(channels * plane, count * line) * size);
    const std::byte* planes = window.data;
    if (channels > 1) {
      for (int64_t& offset : window.runs) offset /= channels;
      transpose(problem, spare, plane, window.data, channels, window.pixels, channels);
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
    if (count > 1) transpose(problem, spare, count, sums, sums_plane, count, line);
    for (int64_t& pixel_step : steps) pixel_step *= count;
    write_sums(problem, box, group * problem.filters, count, count > 1 ? spare : sums, steps);
  };
  run_tasks(boxes.size() * slices, volume(problem.outputs) * slices * work, run);
}

}  // namespace wootz::cpu::convolution
