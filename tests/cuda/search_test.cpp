// The kernels of masks, searches and splices compile. None of this needs a GPU.
#include "core/routines/search.h"

#include <gtest/gtest.h>

#include "core/routines/compact.h"
#include "core/routines/splice.h"
#include "core/threads.h"
#include "cuda/compiler.h"
#include "cuda/dry_launcher.h"
#include "cuda/stages.h"
#include "stages.h"

namespace wootz::testing {
namespace {

using Answer = Search::Answer;
using Step = Compact::Step;

constexpr int64_t kHuge = int64_t{5} << 30;

void plan(cuda::Launcher& launcher, const Routine& work, Dtype input,
          const std::vector<Shape>& shapes, Dtype output, const Shape& shape) {
  Stage stage{RoutineStage{work, shapes}, Device::gpu, shape};
  for (const Shape& each : shapes) stage.inputs.push_back(dense(input, each));
  stage.outputs.push_back(dense(output, shape));
  cuda::run(launcher, stage);
}

void expect_compiles(const cuda::DryLauncher& launcher, size_t kernels) {
  constexpr int kArchitectures[] = {75, 90, 120};
  const std::vector<std::string>& sources = launcher.sources();
  ASSERT_EQ(sources.size(), kernels);
  parallel_for(std::ssize(sources), [&](int64_t i, int /*thread*/) {
    EXPECT_TRUE(cuda::compile(sources[i], kArchitectures[i % 3]).starts_with("\177ELF"));
  });
}

TEST(MaskKernels, CompileAndServeEverySize) {
  cuda::DryLauncher launcher;
  for (const int64_t count : {int64_t{9}, kHuge}) {
    plan(launcher, routine("test", Compact{Step::summarise, count}), bool_, {{count}}, uint64, {9});
    plan(launcher, routine("test", Compact{Step::positions, count}), uint64, {{9}}, int64, {9});
    plan(launcher, routine("test", Compact{Step::elements, count}), uint64, {{9}, {count}}, int8,
         {9});
    plan(launcher, routine("test", Compact{Step::place, count}), uint64, {{9}, {9}}, float32,
         {count});
  }
  expect_compiles(launcher, 4);
}

TEST(SearchKernels, Compile) {
  cuda::DryLauncher launcher;
  const Shape values{1'000'000};
  plan(launcher, routine("test", Search{Answer::left}), float32, {{99}, values}, uint32, values);
  plan(launcher, routine("test", Search{Answer::member}), complex64, {{99}, values}, bool_, values);
  plan(launcher, routine("test", Search{Answer::histogram}), float64, {{99}, values}, int32, {98});
  plan(launcher, routine("test", Search{Answer::histogram}), int32, {{50'000}, {kHuge}}, int64,
       {49'999});
  plan(launcher, routine("test", Search{Answer::right}), uint64, {{kHuge}, values}, uint64, values);
  expect_compiles(launcher, 7);
}

TEST(SpliceKernels, Compile) {
  cuda::DryLauncher launcher;
  const Splice::Pieces border{{-1, 1, 0}, {0, 9, 1}};
  const Splice::Pieces mirrors{{0, 9, 1}, {8, 9, -1}, {0, 9, 1}, {8, 9, -1}};
  plan(launcher, routine("test", Splice{Splice::Rebuild{{border, border}}}), int8, {{9, 9}}, int8,
       {10, 10});
  plan(launcher, routine("test", Splice{Splice::Rebuild{{border, mirrors}}}), float64,
       {{9, 9, kHuge}}, float64, {10, 36, kHuge});
  plan(launcher, routine("test", Splice{Splice::Join{1}}), float16, {{9, 1}, {9, 2}}, float16,
       {9, 3});
  plan(launcher, routine("test", Splice{Splice::Join{0}}), float64, {{kHuge}, {8}}, float64,
       {kHuge + 8});
  expect_compiles(launcher, 4);
}

}  // namespace
}  // namespace wootz::testing
