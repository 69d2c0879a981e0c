// Chooses between a kernel for each axis and cuFFT.

#include <bit>
#include <optional>
#include <vector>

#include "core/shape.h"
#include "cuda/copy.h"
#include "cuda/fourier/passes.h"
#include "cuda/fourier/sweep.h"
#include "cuda/stages.h"

namespace wootz::cuda {
namespace fourier {
namespace {

// Each length has a kernel of its own, which a smaller problem would not repay.
constexpr int64_t kLeastElements = 1 << 16;
// Longer columns lose more than the pass that cuFFT would add.
constexpr int64_t kLongestInner = 1024;

// The axes before the last, innermost first, merged where their strides allow. At least two.
SmallVector<Axis, 4> line_axes(const Shape& shape, const Strides& strides) {
  SmallVector<Axis, 4> axes;
  for (size_t axis = shape.size() - 1; axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!axes.empty() && strides[axis] == axes.back().extent * axes.back().stride) {
      axes.back().extent *= shape[axis];
    } else {
      axes.push_back({shape[axis], strides[axis]});
    }
  }
  while (axes.size() < 2) axes.push_back({});
  return axes;
}

bool sweep_one_axis(Launcher& launcher, const Problem& problem) {
  const auto axes = line_axes(problem.input_shape, problem.input.strides);
  const int64_t step = problem.input.strides.back();
  if (axes.size() > 2 || (step != 1 && axes[0].stride != 1)) return false;
  const Sweep sweep(problem.work, problem.input.dtype,
                    step == 1 ? LineLayout::rows : LineLayout::columns,
                    {axes[0].extent, step == 1 ? axes[0].stride : step}, axes[1]);
  if (!sweep.suits(launcher.limits())) return false;
  sweep.run(launcher, problem.input.data, problem.taper, problem.output.data);
  return true;
}

// The rows come first, or last in a real inverse. The other axes work in place on the spectrum.
bool sweep_axes(Launcher& launcher, const Problem& problem) {
  const Fourier& work = problem.work;
  const Shape& from = problem.input_shape;
  if (!is_row_major(from, problem.input.strides)) return false;
  const bool rows_last = work.real && work.inverse;
  const Shape& shape = rows_last ? from : problem.output_shape;
  const size_t last = shape.size() - 1;
  std::vector<Sweep> sweeps;
  for (size_t axis = shape.size() - work.rank; axis < last; ++axis) {
    if (shape[axis] > kLongestInner) return false;
    const int64_t inner = extent_product(shape, axis + 1, shape.size());
    sweeps.emplace_back(Fourier{0, shape[axis], false, work.inverse, 1}, complex64,
                        LineLayout::inner, Axis{inner, inner},
                        Axis{extent_product(shape, 0, axis), shape[axis] * inner});
  }
  sweeps.emplace(rows_last ? sweeps.end() : sweeps.begin(), work, problem.input.dtype,
                 LineLayout::rows, Axis{extent_product(shape, 0, last), from[last]}, Axis{});
  const auto suits = [&](const Sweep& sweep) { return sweep.suits(launcher.limits()); };
  if (!std::ranges::all_of(sweeps, suits)) return false;

  std::optional<Temporary> temporary;
  std::byte* spectrum =
      rows_last ? temporary.emplace(launcher, shape, complex64).operand.data : problem.output.data;
  for (const Sweep& sweep : sweeps) {
    sweep.run(launcher, &sweep == &sweeps.front() ? problem.input.data : spectrum, nullptr,
              &sweep == &sweeps.back() ? problem.output.data : spectrum);
  }
  return true;
}

// It takes no more passes over these than sweeps do, and needs no kernel compiled.
bool cufft_is_as_fast(const Problem& problem) {
  constexpr int64_t kShortLine = 32;
  const Fourier& work = problem.work;
  if (work.scale != 1 || !cufft_can_read(problem)) return false;
  if (std::has_single_bit<uint64_t>(work.length)) return true;
  int64_t rest = work.length;
  for (const int prime : {2, 3, 5, 7}) {
    while (rest % prime == 0) rest /= prime;
  }
  return !work.real && (work.rank > 1 || (rest == 1 && work.length > kShortLine));
}

bool run_sweeps(Launcher& launcher, const Problem& problem) {
  const Fourier& work = problem.work;
  const Shape& shape = problem.output_shape;
  if (extent_product(shape, 0, shape.size() - 1) * work.length < kLeastElements) return false;
  if (cufft_is_as_fast(problem)) return false;
  return work.rank == 1 ? sweep_one_axis(launcher, problem) : sweep_axes(launcher, problem);
}

}  // namespace
}  // namespace fourier

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Fourier& work) {
  const Operand* taper = stage.inputs.size() > 1 ? &stage.inputs[1] : nullptr;
  const fourier::Problem problem{work,  call.routine.caller, call.shapes[0],  stage.inputs[0],
                                 taper, stage.shape,         stage.outputs[0]};
  if (!fourier::run_sweeps(launcher, problem)) fourier::run_with_cufft(launcher, problem);
}

}  // namespace wootz::cuda
