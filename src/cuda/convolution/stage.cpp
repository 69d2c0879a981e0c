#include <numeric>
#include <optional>

#include "core/routines/convolution.h"
#include "cuda/convolution/strategies.h"
#include "cuda/precision.h"
#include "cuda/stages.h"

namespace wootz::cuda {
namespace convolution {
namespace {

// Less work than this takes less time than the launch that packs a weight.
constexpr double kLittleWork = 1 << 22;

Problem describe(const Stage& stage, const RoutineStage& call, const Convolution& work) {
  const Shape& input = call.shapes[0];
  const Shape& weight = call.shapes[1];
  Problem problem{{.batch = input.front(),
                   .groups = work.groups,
                   .channels = weight.back(),
                   .filters = weight.front() / work.groups},
                  stage.inputs[0].dtype,
                  work.flip,
                  stage.inputs[0].data,
                  stage.inputs[1].data,
                  stage.outputs[0].data};
  for (size_t i = 0; i < work.axes.size(); ++i) {
    const auto [stride, padding, kernel_dilation, spread] = work.axes[i];
    const int64_t dilation = weight[i + 1] > 1 ? kernel_dilation : 1;
    problem.axes[kAxes - work.axes.size() + i] = {
        .size = input[i + 1],
        .outputs = stage.shape[i + 1],
        .taps = weight[i + 1],
        .start = -padding,
        .stride = stride,
        .dilation = dilation,
        .spread = spread,
        .period = spread / std::gcd(spread, stride),
        .tap_period = spread / std::gcd(spread, dilation)};
  }
  return problem;
}

bool is_signal(const Problem& problem) {
  const Axis& axis = problem.axes[kLast];
  for (int i = 0; i < kLast; ++i) {
    const Axis& outer = problem.axes[i];
    if (outer.size * outer.outputs * outer.taps > 1 || outer.start != 0) return false;
  }
  return problem.groups * problem.channels * problem.filters == 1 && axis.outputs >= 1024 &&
         axis.stride == 1 && axis.dilation == 1 && axis.spread == 1 && problem.fits_int();
}

bool by_fastest(Launcher& launcher, const Problem& problem) {
  const bool narrow = problem.filters <= 4 || (problem.groups > 1 && problem.filters <= 16);
  const bool tensor_cores = problem.dtype != float32 || allows_tf32();
  const bool for_cudnn =
      tensor_cores && problem.filters > 4 && (problem.groups == 1 || problem.channels >= 8);
  return (for_cudnn && by_cudnn(launcher, problem)) || (narrow && by_strips(launcher, problem)) ||
         by_winograd(launcher, problem) || by_products(launcher, problem);
}

}  // namespace
}  // namespace convolution

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call,
         const Convolution& work) {
  using namespace convolution;
  Problem problem = describe(stage, call, work);
  if (is_signal(problem)) return by_signal(launcher, problem);

  // With a copy of a misaligned view, the strategy and so the bits follow from the shapes alone.
  std::optional<Temporary> aligned[2];
  for (int i = 0; i < 2; ++i) {
    std::byte*& data = i == 0 ? problem.input : problem.weight;
    if (reinterpret_cast<uintptr_t>(data) % 16 == 0) continue;
    const Operand& copied = aligned[i].emplace(launcher, call.shapes[i], problem.dtype).operand;
    copy(launcher, call.shapes[i], stage.inputs[i], copied);
    data = copied.data;
  }
  const bool little = problem.outputs() * static_cast<double>(problem.depth()) < kLittleWork;
  if (little || !problem.fits_int() || !by_fastest(launcher, problem)) by_dots(launcher, problem);
}

}  // namespace wootz::cuda
