#include <gtest/gtest.h>

#include <algorithm>
#include <string_view>

#include "cuda/compiler.h"
#include "cuda/dry_launcher.h"
#include "cuda/stages.h"

namespace wootz::cuda {
namespace {

struct Case {
  const char* name;
  Combine combine;
  Dtype dtype;
  int64_t count;
  int64_t inner;
  int64_t slots;
  std::string_view kernel;  // One that only the expected strategy launches.
};

constexpr int64_t kHuge = int64_t{1} << 33;
const Case kCases[] = {
    {"FewIntoAHugeTarget", Combine::maximum, float16, 100, 1, kHuge, "direct"},
    {"CrowdedSum", Combine::add, complex64, 10'000'000, 1, 50, "fold_windows"},
    {"CrowdedPast32Bits", Combine::assign, uint8, kHuge, 1, 50, "fold_windows"},
    {"SpreadSum", Combine::add, float32, 50'000'000, 1, 6'000'000, "fold_buckets"},
    {"SpreadRowsOfThree", Combine::add, int16, 20'000'000, 3, 1'000'000, "fold_buckets"},
    {"SparseSum", Combine::add, float64, 100, 1, kHuge, "fold_segments"},
    {"Rows", Combine::add, bfloat16, 100'000, 512, 30'000, "fold_segments"},
    {"Product", Combine::multiply, int8, 10'000'000, 1, 50, "fold_segments"},
};

std::vector<std::string> sources_of(const Case& test, DryLauncher launcher) {
  const ScatterStage scatter = {{test.combine, "scatter"}, test.slots};
  const Operand indices = {.strides = {0, 1, 0}, .dtype = int64};
  const Operand updates = {.strides = {0, test.inner, 1}, .dtype = test.dtype};
  const Shape shape = {1, test.count, test.inner};
  run(launcher, {scatter, Device::gpu, shape, {indices, updates}, {{.dtype = test.dtype}}},
      scatter);
  return launcher.sources();
}

class ScatterKernels : public ::testing::TestWithParam<Case> {};

TEST_P(ScatterKernels, SuitTheShape) {
  EXPECT_TRUE(std::ranges::any_of(sources_of(GetParam(), DryLauncher()), [](const auto& source) {
    return source.find(GetParam().kernel) != std::string::npos;
  }));
}

TEST_P(ScatterKernels, CompileForTheOldestGpu) {
  for (const std::string& source : sources_of(GetParam(), DryLauncher({40, 64 << 10, 4 << 20}))) {
    if (source.find("scatter") == std::string::npos) continue;
    EXPECT_FALSE(compile(source, 75).empty());
  }
}

INSTANTIATE_TEST_SUITE_P(EveryStrategy, ScatterKernels, ::testing::ValuesIn(kCases),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace wootz::cuda
