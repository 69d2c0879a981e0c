// The kernels of the Factor routine compile. None of this needs a GPU.
#include <gtest/gtest.h>

#include "core/threads.h"
#include "cuda/compiler.h"
#include "cuda/dry_launcher.h"
#include "cuda/linalg/job.h"

namespace wootz::testing {
namespace {

using cuda::factoring::Element;
using Kind = Factor::Kind;

constexpr cuda::Launcher::Limits kTuring{40, size_t{64} << 10, size_t{4} << 20};

// Returns whether teams take the job.
bool plan(cuda::Launcher& launcher, Kind kind, Dtype dtype, int64_t count, int64_t m, int64_t n) {
  const cuda::factoring::Job job{.launcher = launcher,
                                 .work = {.kind = kind, .vectors = Factor::Vectors::full},
                                 .caller = "linalg",
                                 .element = Element::of(dtype),
                                 .count = count,
                                 .m = m,
                                 .n = n,
                                 .sides = kind == Kind::inverse ? n : 0};
  if (run_in_teams(job)) return true;
  run_large(job);
  return false;
}

void expect_compiles(const cuda::DryLauncher& launcher, int architecture) {
  const std::vector<std::string>& sources = launcher.sources();
  ASSERT_FALSE(sources.empty());
  parallel_for(std::ssize(sources), [&](int64_t i, int /*thread*/) {
    EXPECT_TRUE(cuda::compile(sources[i], architecture).starts_with("\177ELF"));
  });
}

TEST(LinalgKernels, TeamsCompileForTheOldestGpu) {
  cuda::DryLauncher launcher(kTuring);
  EXPECT_TRUE(plan(launcher, Kind::cholesky, complex64, 1000, 3, 3));
  EXPECT_TRUE(plan(launcher, Kind::inverse, float64, 1000, 300, 300));
  for (const Kind kind : {Kind::svd, Kind::eigh, Kind::eig}) {
    EXPECT_TRUE(plan(launcher, kind, float32, 1, 20, 20));
  }
  expect_compiles(launcher, 75);
}

TEST(LinalgKernels, LargeMatricesCompileForHopper) {
  cuda::DryLauncher launcher;
  for (const Kind kind : {Kind::cholesky, Kind::inverse}) {
    EXPECT_FALSE(plan(launcher, kind, float32, 1, 300, 300));
  }
  EXPECT_FALSE(plan(launcher, Kind::qr, float64, 1, 2000, 16));
  expect_compiles(launcher, 90);
}

TEST(LinalgKernels, AGpuWithoutClustersLeavesPanelsToTheLibrary) {
  cuda::DryLauncher launcher(kTuring);
  plan(launcher, Kind::lu, float32, 1, 600, 600);
  plan(launcher, Kind::qr, float32, 1, 600, 600);
  for (const std::string& source : launcher.sources()) {
    EXPECT_EQ(source.find("factor_panels"), std::string::npos);
  }
}

}  // namespace
}  // namespace wootz::testing
