// The row kernel compiles, and few variants of it serve every length. None of this needs a GPU.
#include <gtest/gtest.h>

#include "core/threads.h"
#include "cuda/compiler.h"
#include "cuda/dry_launcher.h"
#include "cuda/stages.h"
#include "stages.h"

namespace wootz::testing {
namespace {

// Divides each row by its sum.
Stage normalise(Dtype dtype, int64_t rows, int64_t length) {
  using Source = RowStage::Source;
  const Shape shape{rows, length};
  const Operand values = dense(dtype, shape);
  Program divide;
  const uint16_t dividend = emit(divide, Op::Load, dtype, 0);
  divide.results = {emit(divide, Op::Divide, dtype, dividend, emit(divide, Op::Load, dtype, 1))};
  RowStage work{.values = {{dtype, true}, {dtype, false, 0}}};
  work.passes.push_back({sum_of({values}, size_of(dtype) < 4 ? float32 : dtype),
                         Reduce{Op::Add, false},
                         false,
                         shape,
                         {values},
                         {{Source::input, 0}},
                         {strided(dtype, {1, 0})},
                         0});
  work.passes.push_back({divide,
                         {},
                         false,
                         shape,
                         {values, strided(dtype, {1, 0})},
                         {{Source::input, 0}, {Source::value, 0}},
                         {values},
                         1});
  return {work, Device::gpu, shape, {values}, {values}};
}

void expect_compiles(const cuda::DryLauncher& launcher, int architecture) {
  const std::vector<std::string>& sources = launcher.sources();
  ASSERT_FALSE(sources.empty());
  parallel_for(std::ssize(sources), [&](int64_t i, int /*thread*/) {
    EXPECT_TRUE(cuda::compile(sources[i], architecture).starts_with("\177ELF"));
  });
}

TEST(RowKernel, CompilesForEveryGpu) {
  for (const auto& [dtype, architecture] :
       {std::pair(complex64, 75), std::pair(bfloat16, 90), std::pair(float32, 120)}) {
    cuda::DryLauncher launcher;
    cuda::run(launcher, normalise(dtype, 999, 7));
    cuda::run(launcher, normalise(dtype, int64_t{1} << 32, 100));
    cuda::run(launcher, normalise(dtype, 3, 151'936));
    cuda::run(launcher,
              scan_stage(Op::LogAddExp, architecture == 90 ? float32 : float64, {3, 999, 1}));
    EXPECT_EQ(launcher.sources().size(), 4);
    expect_compiles(launcher, architecture);
  }
}

TEST(RowKernel, HasFewVariants) {
  cuda::DryLauncher launcher;
  for (int64_t length = 2; length < 500'000; length += 1 + length / 50) {
    cuda::run(launcher, normalise(float32, 32, length));
  }
  EXPECT_LE(launcher.sources().size(), 12);
}

TEST(RowKernel, GivesWayToPassesIfTheGpuCannotHoldARow) {
  cuda::DryLauncher launcher({14, size_t{64} << 10, size_t{4} << 20});
  cuda::run(launcher, normalise(float32, 3, 151'936));
  ASSERT_EQ(launcher.sources().size(), 2);
  EXPECT_NE(launcher.sources()[1].find("map.cuh"), std::string::npos);
}

}  // namespace
}  // namespace wootz::testing
