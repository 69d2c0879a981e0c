#include "cpu/convolution/problem.h"

#include "core/threads.h"

namespace wootz::cpu::convolution {

Boxes::Boxes(const Index& extents, int64_t most, int64_t width) : extents_(extents) {
  for (int axis = kLast; axis >= 0; --axis) {
    const int64_t limit = std::max<int64_t>(1, axis == kLast ? std::min(most, width) : most);
    box_[axis] = ceil_div(extents[axis], ceil_div(extents[axis], limit));
    counts_[axis] = ceil_div(extents[axis], box_[axis]);
    most /= box_[axis];
  }
}

Box Boxes::operator[](int64_t i) const {
  Box box{};
  for (int axis = kLast; axis >= 0; i /= counts_[axis--]) {
    box.first[axis] = i % counts_[axis] * box_[axis];
    box.count[axis] = std::min(box_[axis], extents_[axis] - box.first[axis]);
  }
  return box;
}

Rows<const std::byte> read_filters(const Problem& problem, int64_t first, int64_t count,
                                   Scratch& scratch) {
  const int64_t size = size_of(problem.dtype);
  const int64_t depth = problem.depth();
  const Index steps = dense_steps(problem.taps, problem.channels);
  bool dense = true;
  for (int axis = 0; axis < kAxes; ++axis) {
    dense &= problem.taps[axis] == 1 || problem.weight_steps[axis] == steps[axis];
  }
  const Rows<const std::byte> weight{problem.weight + first * problem.filter_step * size,
                                     problem.filter_step, problem.dtype};
  if (dense && problem.dtype == problem.lane()) return weight;
  std::byte* filters = scratch.reserve(count * depth * problem.lane_size());
  if (dense) {
    copy_rows({filters, depth, problem.lane()}, weight, count, depth);
    return {filters, depth, problem.lane()};
  }
  // Each copy runs over the filters or over a line of taps, whichever has more.
  const bool by_tap = count > problem.taps[kLast];
  for_each_line(problem.taps, [&](const Index& line) {
    std::byte* to = filters + dot(line, steps) * problem.lane_size();
    const std::byte* from = weight.data + dot(line, problem.weight_steps) * size;
    const std::array<int64_t, 2> counts = {count, problem.taps[kLast]};
    const std::array<int64_t, 2> to_steps = {depth, problem.channels};
    const std::array<int64_t, 2> from_steps = {weight.step, problem.weight_steps[kLast]};
    for (int64_t i = 0; i < counts[by_tap]; ++i) {
      copy_rows(
          {to + i * to_steps[by_tap] * problem.lane_size(), to_steps[!by_tap], problem.lane()},
          {from + i * from_steps[by_tap] * size, from_steps[!by_tap], problem.dtype},
          counts[!by_tap], problem.channels);
    }
  });
  return {filters, depth, problem.lane()};
}

void write_sums(const Problem& problem, const Box& box, int64_t first, int64_t count,
                const std::byte* sums, const Index& steps) {
  std::byte* output = output_at(problem, box, first);
  for_each_line(box.count, [&](const Index& line) {
    copy_rows({output + dot(line, problem.output_steps) * size_of(problem.output_dtype),
               problem.output_steps[kLast], problem.output_dtype},
              {sums + dot(line, steps) * problem.lane_size(), steps[kLast], problem.lane()},
              box.count[kLast], count);
  });
}

}  // namespace wootz::cpu::convolution
