// The sort kernels compile and fit the GPU that they are planned for. None of this needs a GPU.
#include <gtest/gtest.h>

#include <algorithm>

#include "core/threads.h"
#include "cuda/compiler.h"
#include "cuda/dry_launcher.h"
#include "cuda/stages.h"
#include "stages.h"

namespace wootz::testing {
namespace {

using Mode = Sort::Mode;

void plan(cuda::Launcher& launcher, Dtype dtype, const Shape& shape, Sort sort) {
  const Dtype index = shape[1] > int64_t{1} << 32 ? uint64 : uint32;
  const Shape result{shape[0], sort.mode == Mode::top ? sort.k : shape[1]};
  cuda::run(launcher, {SortStage{sort},
                       Device::gpu,
                       shape,
                       {dense(dtype, shape)},
                       {dense(sort.indices ? index : dtype, result)}});
}

void plan_every_op(cuda::Launcher& launcher, Dtype dtype, const Shape& shape) {
  const int64_t k = std::min<int64_t>(shape[1] - 1, 39);
  for (const bool indices : {false, true}) {
    plan(launcher, dtype, shape, {Mode::full, indices, 0});
    plan(launcher, dtype, shape, {Mode::partition, indices, k});
  }
  plan(launcher, dtype, shape, {Mode::top, false, k + 1});
}

void expect_compiles(const cuda::DryLauncher& launcher, int architecture) {
  const std::vector<std::string>& sources = launcher.sources();
  ASSERT_FALSE(sources.empty());
  parallel_for(std::ssize(sources), [&](int64_t i, int /*thread*/) {
    EXPECT_TRUE(cuda::compile(sources[i], architecture).starts_with("\177ELF"));
  });
}

TEST(SortKernels, CompileForHopper) {
  cuda::DryLauncher launcher;
  plan_every_op(launcher, float32, {3, 151'936});
  plan_every_op(launcher, int8, {1, int64_t{5} << 30});
  expect_compiles(launcher, 90);
}

TEST(SortKernels, CompileForTheOldestGpu) {
  cuda::DryLauncher launcher({40, size_t{64} << 10, size_t{4} << 20});
  plan_every_op(launcher, complex64, {3, 151'936});
  expect_compiles(launcher, 75);
}

TEST(SortKernels, CompileForTheNewestGpu) {
  cuda::DryLauncher launcher({170, size_t{99} << 10, size_t{96} << 20});
  plan_every_op(launcher, bfloat16, {3, 151'936});
  expect_compiles(launcher, 120);
}

TEST(SortKernels, AreSharedByAllRowsThatFitABlock) {
  cuda::DryLauncher launcher;
  for (const int64_t length : {1, 2, 24, 33, 1'000, 1'025, 8'192}) {
    plan_every_op(launcher, float32, {7, length});
  }
  EXPECT_EQ(launcher.sources().size(), 2);  // One for values, and one for indices.
}

TEST(SortKernels, SelectFromALongRowWithoutSortingIt) {
  cuda::DryLauncher launcher;
  plan(launcher, float32, {1, 50'000'000}, {Mode::top, false, 40});
  plan(launcher, float32, {1, 50'000'000}, {Mode::partition, true, 25'000'000});
  for (const std::string& source : launcher.sources()) {
    EXPECT_EQ(source.find("CountDigits"), std::string::npos) << source;
  }
}

}  // namespace
}  // namespace wootz::testing
