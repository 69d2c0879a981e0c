// Reduces a convolution to problems with no dilation of the input and no huge kernel, and picks a
// strategy for each.

#include <cstring>
#include <numeric>

#include "core/routines/convolution.h"
#include "core/shape.h"
#include "cpu/convolution/loops.h"
#include "cpu/convolution/strategies.h"
#include "cpu/convolution/task.h"
#include "cpu/kernels.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace convolution {
namespace {

// A kernel with this many terms and more taps than outputs is cut into slabs.
constexpr int64_t kHugeDepth = 8192;
constexpr int64_t kSlabDepth = 2048;
constexpr int64_t kMostPartials = 16;
constexpr int64_t kPartialElements = int64_t{1} << 21;

// The pixels that `by_planes` sums, with the halos between its rows.
double plane_pixels(const Problem& problem) {
  double pixels = 1;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int64_t halo = (problem.taps[axis] - 1) *
                         std::min(problem.dilation[axis], problem.outputs[axis]) /
                         problem.stride[axis];
    pixels *= problem.outputs[axis] + (pixels > 1 ? halo : 0);
  }
  return pixels;
}

// Costs are rough times for one group, in vector multiply-adds.
void solve_whole(const Problem& problem) {
  const int64_t lanes = loops_for(problem.lane()).lanes;
  const int64_t filters = problem.filters;
  const bool depthwise = problem.channels == 1 && filters == 1;
  if (depthwise && problem.groups >= lanes) return by_channels(problem);
  const int64_t run = run_length(problem);
  // So few pixels do not repay packing the weights.
  if (volume(problem.outputs) <= 8 && run >= 4 * lanes) return by_dots(problem);
  if (filters >= std::max<int64_t>(lanes, 8)) return by_products(problem);

  const double pixels = volume(problem.outputs);
  const double depth = problem.depth();
  const double loads = filters == 1 ? 2 : 1.2;
  const double moves = 12.0 * (problem.channels + filters);
  const double planes = std::max<double>(plane_pixels(problem) / lanes, kPixelVectors) *
                        (depth * filters * loads + moves);
  const double dots = pixels * filters * (depth / run * (ceil_div(run, lanes) + 1) * loads + 10);
  const double products = pixels * (1.5 * depth + 16) + 8 * depth;
  if (run >= lanes && dots < std::min(planes, products)) return by_dots(problem);
  (planes <= products ? by_planes : by_products)(problem);
}

// A weight's gradient has few outputs to share among threads, and a kernel too large for the cache.
// So each task totals the results of a few slabs of the kernel, and the totals are added in order.
void solve_in_slabs(const Problem& problem) {
  const Boxes slabs(problem.taps, kSlabDepth / problem.channels);
  const int64_t filters = problem.groups * problem.filters;
  const int64_t count = volume(problem.outputs) * filters;
  const int64_t bytes = ceil_div(count * problem.lane_size(), 64) * 64;
  const int64_t parts =
      std::clamp<int64_t>(kPartialElements / count, 1, std::min(kMostPartials, slabs.size()));
  const Memory totals = allocate_host(parts * bytes);
  const auto add = [&](std::byte* total, const std::byte* term) {
    const void* operands[] = {total, term};
    kernel_for(Op::Add, problem.lane())(total, operands, 0, count);
  };
  const Index steps = dense_steps(problem.outputs, filters);
  run_tasks<Scratch>(parts, kTaskWork, [&](int64_t part, Scratch& scratch) {
    std::byte* total = totals.data() + part * bytes;
    const int64_t first = slabs.size() * part / parts;
    for (int64_t i = first; i < slabs.size() * (part + 1) / parts; ++i) {
      const Box taps = slabs[i];
      Problem slab = problem;
      slab.taps = taps.count;
      for (int axis = 0; axis < kAxes; ++axis) {
        slab.start[axis] += taps.first[axis] * problem.dilation[axis];
      }
      slab.weight +=
          dot(taps.first, problem.weight_steps) * static_cast<int64_t>(size_of(problem.dtype));
      slab.output = i == first ? total : scratch.reserve(bytes);
      slab.output_dtype = problem.lane();
      slab.output_steps = steps;
      solve_whole(slab);
      if (i != first) add(total, slab.output);
    }
  });
  for (int64_t part = 1; part < parts; ++part) add(totals.data(), totals.data() + part * bytes);
  write_sums(problem, {{}, problem.outputs}, 0, filters, totals.data(), steps);
}

void solve(const Problem& problem) {
  const bool huge = problem.depth() >= kHugeDepth &&
                    volume(problem.taps) > volume(problem.outputs) / problem.outputs[0];
  (huge ? solve_in_slabs : solve_whole)(problem);
}

// With zeros between the input's elements, the outputs that are a period apart meet the input at
// the same taps. Each such phase is a plain problem, of those taps alone.
class Phases {
 public:
  Phases(const Problem& problem, const Index& spread) : problem_(problem), spread_(spread) {
    for (int axis = 0; axis < kAxes; ++axis) {
      const int64_t stride = problem.stride[axis];
      const int64_t dilation = problem.dilation[axis];
      const int64_t phases = std::min(problem.outputs[axis], period(axis, stride));
      const int64_t taps = std::min(problem.taps[axis], period(axis, dilation));
      for (int64_t output = 0; output < phases; ++output) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          const int64_t position = problem.start[axis] + output * stride + tap * dilation;
          if (position % spread[axis] == 0)
            phases_[axis].push_back({output, tap, position / spread[axis]});
        }
      }
      has_gaps_ |= std::ssize(phases_[axis]) < phases;
      size_ *= std::ssize(phases_[axis]);
    }
  }

  /// Whether some outputs meet only zeros, and are in no phase.
  bool has_gaps() const { return has_gaps_; }
  int64_t size() const { return size_; }

  Problem operator[](int64_t i) const {
    Problem plain = problem_;
    for (int axis = kLast; axis >= 0; i /= std::ssize(phases_[axis--])) {
      const Phase& phase = phases_[axis][i % std::ssize(phases_[axis])];
      const int64_t outputs_apart = period(axis, plain.stride[axis]);
      const int64_t taps_apart = period(axis, plain.dilation[axis]);
      plain.start[axis] = phase.start;
      plain.outputs[axis] = ceil_div(plain.outputs[axis] - phase.output, outputs_apart);
      plain.taps[axis] = ceil_div(plain.taps[axis] - phase.tap, taps_apart);
      plain.stride[axis] = plain.stride[axis] * outputs_apart / spread_[axis];
      plain.dilation[axis] = plain.dilation[axis] * taps_apart / spread_[axis];
      const auto size = static_cast<int64_t>(size_of(plain.dtype));
      plain.output += phase.output * plain.output_steps[axis] * size;
      plain.weight += phase.tap * plain.weight_steps[axis] * size;
      plain.output_steps[axis] *= outputs_apart;
      plain.weight_steps[axis] *= taps_apart;
    }
    return plain;
  }

 private:
  struct Phase {
    int64_t output;
    int64_t tap;
    int64_t start;
  };

  int64_t period(int axis, int64_t step) const {
    return spread_[axis] / std::gcd(spread_[axis], step);
  }

  const Problem& problem_;
  Index spread_;
  std::array<SmallVector<Phase, 4>, kAxes> phases_;
  bool has_gaps_ = false;
  int64_t size_ = 1;
};

// The stage as it would be with no dilation of the input, which goes to `spread`.
Problem describe(const Stage& stage, const RoutineStage& call, const Convolution& work,
                 Index& spread) {
  const Shape& input = call.shapes[0];
  const Shape& weight = call.shapes[1];
  Problem problem{.groups = work.groups,
                  .channels = weight.back(),
                  .filters = weight.front() / work.groups,
                  .dtype = stage.inputs[0].dtype,
                  .output_dtype = stage.inputs[0].dtype,
                  .input = stage.inputs[0].data,
                  .weight = stage.inputs[1].data,
                  .output = stage.outputs[0].data};
  problem.size[0] = problem.outputs[0] = input.front();
  for (size_t i = 0; i < work.axes.size(); ++i) {
    const size_t axis = kAxes - work.axes.size() + i;
    problem.size[axis] = input[i + 1];
    problem.outputs[axis] = stage.shape[i + 1];
    problem.taps[axis] = weight[i + 1];
    problem.start[axis] = -work.axes[i].padding;
    problem.stride[axis] = work.axes[i].stride;
    problem.dilation[axis] = weight[i + 1] > 1 ? work.axes[i].kernel_dilation : 1;
    spread[axis] = work.axes[i].input_dilation;
  }
  problem.input_steps = dense_steps(problem.size, input.back());
  problem.output_steps = dense_steps(problem.outputs, weight.front());
  problem.weight_steps = dense_steps(problem.taps, problem.channels);
  problem.filter_step = problem.depth();
  if (work.flip) {
    problem.weight += (problem.depth() - problem.channels) * size_of(problem.dtype);
    for (int64_t& step : problem.weight_steps) step = -step;
  }
  return problem;
}

}  // namespace
}  // namespace convolution

void run(const Stage& stage, const RoutineStage& call, const Convolution& work) {
  using namespace convolution;
  Index spread = kOnes;
  const Problem problem = describe(stage, call, work, spread);
  if (spread == kOnes) return solve(problem);
  const Phases phases(problem, spread);
  const int64_t outputs = extent_product(stage.shape, 0, stage.shape.size());
  if (phases.has_gaps()) std::memset(problem.output, 0, outputs * size_of(problem.dtype));
  if (phases.size() >= kEnoughTasks) {
    return parallel_for(phases.size(), [&](int64_t i, int /*thread*/) { solve(phases[i]); });
  }
  for (int64_t i = 0; i < phases.size(); ++i) solve(phases[i]);
}

}  // namespace wootz::cpu
