#include "cuda/convolution/problem.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/threads.h"
#include "cuda/emitter.h"
#include "cuda/type_name.h"

namespace wootz::cuda::convolution {

int64_t Problem::places(int axis) const { return ceil_div(axes[axis].outputs, axes[axis].period); }

int64_t Problem::phase_taps(int axis) const {
  return ceil_div(axes[axis].taps, axes[axis].tap_period);
}

int64_t Problem::terms() const {
  int64_t count = depth();
  for (const Axis& axis : axes) count = ceil_div(count, axis.spread);
  return count;
}

bool Problem::fits_int() const {
  constexpr double kLimit = 1 << 30;
  double input_pixels = static_cast<double>(batch);
  for (const Axis& axis : axes) {
    // A strip or a tile reaches a little past the last output and the last tap.
    const double reach = 1.0 * std::abs(axis.start) +
                         (axis.outputs + 8.0 * axis.period) * axis.stride +
                         (axis.taps + 8.0 * axis.tap_period) * axis.dilation;
    if (reach >= kLimit) return false;
    input_pixels *= static_cast<double>(axis.size);
  }
  const double widest_pixel = 4.0 * groups * std::max(channels, filters);
  return std::max({widest_pixel, input_pixels, 1.0 * pixels(), 1.0 * groups * filters * depth()}) <
         kLimit;
}

int Problem::vector_of(int64_t count) const {
  return static_cast<int>(std::gcd(count, dtype == float64 ? 2 : 4));
}

Operand weight_by_taps(const Problem& problem) {
  const int64_t step = problem.flip ? -problem.channels : problem.channels;
  const int64_t row = step * problem.axes[2].taps;
  const int64_t last = (problem.depth() - problem.channels) * size_of(problem.dtype);
  return {
      .strides = {row * problem.axes[1].taps, row, step, problem.filters * problem.depth(),
                  problem.depth(), 1},
      .dtype = problem.dtype,
      .data = problem.flip && problem.weight != nullptr ? problem.weight + last : problem.weight};
}

void launch(Launcher& launcher, const Problem& problem, Call call, int64_t parts) {
  std::byte* input = problem.input;
  std::byte* weight = call.packed != nullptr ? call.packed->data : problem.weight;
  std::byte* output = problem.output;
  std::byte* sums = output;
  Memory partial;
  if (parts > 1) {
    partial = launcher.scratch(parts * problem.outputs() * size_of(problem.sum_dtype()));
    sums = partial.data();
    call.grid.blocks.y = parts;
  }
  const std::string_view type = type_name(problem.dtype);
  const std::string header = fmt::format("convolution_{}.cuh", call.name);
  void* arguments[] = {call.arguments, &input, &weight, &sums};
  launch(launcher,
         {.header = header,
          .declarations = fmt::format(
              "using P = convolution::{};\nusing T = {};\nusing W = {};\nusing Y = {};\n",
              call.parameters, type, call.packed != nullptr ? type_name(call.packed->dtype) : type,
              parts > 1 ? type_name(problem.sum_dtype()) : type),
          .parameters = "const __grid_constant__ P p, const T* x, const W* w, Y* y",
          .call = fmt::format("convolution::{}<{}>(p, x, w, y)", call.name, call.options),
          .resident_threads = call.resident_blocks * static_cast<int>(call.grid.threads.x)},
         call.grid, arguments);
  if (parts == 1) return;

  auto count = static_cast<int>(problem.outputs());
  auto terms = static_cast<int>(parts);
  void* merged[] = {&sums, &output, &count, &terms};
  launch(launcher,
         {.header = "convolution_dots.cuh",
          .declarations = fmt::format("using T = {};\n", type),
          .parameters = "const convolution::Sum<T>* partial, T* y, int count, int parts",
          .call = "convolution::merge(partial, y, count, parts)"},
         {dim3(ceil_div(count, kThreads)), dim3(kThreads)}, merged);
}

}  // namespace wootz::cuda::convolution
