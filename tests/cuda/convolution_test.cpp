// Each kind of layer gets its kernel, which compiles and fits the GPU. None of this needs a GPU.
#include "core/routines/convolution.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/threads.h"
#include "cuda/compiler.h"
#include "cuda/dry_launcher.h"
#include "cuda/stages.h"
#include "stages.h"

namespace wootz::testing {
namespace {

constexpr cuda::Launcher::Limits kHopper{132, size_t{227} << 10, size_t{50} << 20};
constexpr cuda::Launcher::Limits kOldest{40, size_t{64} << 10, size_t{4} << 20};

// The sources of the kernels of a convolution with no padding, but for those that copy.
std::vector<std::string> kernels(Dtype dtype, const Shape& input, const Shape& weight,
                                 const Convolution::Axis& axis = {},
                                 const cuda::Launcher::Limits& limits = kHopper) {
  Convolution work{.groups = input.back() / weight.back()};
  Shape shape{input.front()};
  for (size_t i = 1; i + 1 < input.size(); ++i) {
    work.axes.push_back(axis);
    shape.push_back(((input[i] - 1) * axis.input_dilation + 1 - weight[i]) / axis.stride + 1);
  }
  shape.push_back(weight.front());
  const Stage stage{RoutineStage{{}, {input, weight}},
                    Device::gpu,
                    shape,
                    {dense(dtype, input), dense(dtype, weight)},
                    {dense(dtype, shape)}};
  cuda::DryLauncher launcher(limits);
  cuda::run(launcher, stage, std::get<RoutineStage>(stage.work), work);
  std::vector<std::string> sources = launcher.sources();
  std::erase_if(sources, [](const std::string& s) { return s.find("convolution") == s.npos; });
  return sources;
}

void expect_kernel(const std::string& call, const std::vector<std::string>& sources,
                   int architecture = 90) {
  EXPECT_TRUE(std::ranges::any_of(sources, [&](const std::string& source) {
    return source.find("convolution::" + call) != source.npos;
  })) << call;
  parallel_for(std::ssize(sources), [&](int64_t i, int /*thread*/) {
    EXPECT_TRUE(cuda::compile(sources[i], architecture).starts_with("\177ELF"));
  });
}

TEST(ConvolutionKernels, CompileForHopper) {
  expect_kernel("winograd",
                kernels(float32, {64, 56, 56, 64}, {64, 4, 4, 64}, {.input_dilation = 2}));
  expect_kernel("strips", kernels(bfloat16, {8, 56, 56, 64}, {64, 3, 3, 1}));
  expect_kernel("signal", kernels(float32, {1, 100'000, 1}, {1, 2'000, 1}));
}

TEST(ConvolutionKernels, CompileForTheOldestGpu) {
  expect_kernel("products", kernels(float32, {8, 58, 58, 128}, {128, 3, 3, 128}, {}, kOldest), 75);
  expect_kernel("signal", kernels(float64, {1, 100'000, 1}, {1, 9, 1}, {}, kOldest), 75);
}

TEST(ConvolutionKernels, CompileForTheNewestGpu) {
  expect_kernel("products", kernels(float32, {2, 32, 32, 3}, {256, 7, 7, 3}), 120);
  expect_kernel("strips", kernels(float64, {8, 56, 56, 64}, {3, 3, 3, 64}, {.stride = 2}), 120);
}

TEST(ConvolutionKernels, TakeLittleAndHugeProblemsByTheDefinition) {
  expect_kernel("dots<int", kernels(float16, {1, 5, 5, 8}, {8, 3, 3, 8}));
  expect_kernel("dots<long long", kernels(float16, {1, int64_t{5} << 30, 1}, {1, 3, 1}));
}

}  // namespace
}  // namespace wootz::testing
