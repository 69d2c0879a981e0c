// The back end on a real GPU. These are skipped without one.
#include <gtest/gtest.h>

#include <cstring>
#include <numeric>

#include "cuda/context.h"
#include "cuda/gpu.h"
#include "stages.h"

namespace wootz::testing {
namespace {

TEST(Gpus, OpeningGivesGpusOrAReason) {
  std::vector<Backend*> backends;
  std::string problem;
  wootz_open_gpus(backends, problem);
  EXPECT_NE(backends.empty(), problem.empty());
}

class GpuBackend : public ::testing::Test {
 protected:
  void SetUp() override {
    if (cuda::usable_gpus().empty()) GTEST_SKIP() << "There is no GPU.";
    gpu = cuda::usable_gpus().back();
  }

  // Looks `index` up in a table of ten. The memory is dropped while the kernel may still run.
  void look_up(Submission& submission, int32_t index, int number) {
    Stage stage = gather_stage(int32, int32, 10, 1, 1);
    const Memory memory = gpu->allocate(64);
    gpu->upload(memory.data(), reinterpret_cast<std::byte*>(&index), sizeof(index));
    stage.inputs[0].data = memory.data();
    stage.inputs[1].data = memory.data();
    stage.outputs[0].data = memory.data() + 48;
    submission.run(stage, number);
  }

  Backend* gpu = nullptr;
};

TEST_F(GpuBackend, CopiesOfAnySizeComeBack) {
  for (const size_t count : {0, 1, 70'001, 9'000'001}) {
    std::vector<int32_t> sent(count);
    std::iota(sent.begin(), sent.end(), 7);
    std::vector<int32_t> received = sent;
    const size_t bytes = count * sizeof(int32_t);
    const Memory memory = gpu->allocate(bytes);
    gpu->upload(memory.data(), reinterpret_cast<std::byte*>(received.data()), bytes);
    std::ranges::fill(received, 0);
    gpu->synchronize();
    gpu->download(reinterpret_cast<std::byte*>(received.data()), memory.data(), bytes);
    EXPECT_TRUE(received == sent) << count;
  }
}

TEST_F(GpuBackend, BlocksAreAlignedAndReused) {
  const std::byte* first = gpu->allocate(1000).data();
  const Memory second = gpu->allocate(999);
  EXPECT_EQ(second.data(), first);
  EXPECT_NE(gpu->allocate(999).data(), first);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % 256, 0);
}

TEST_F(GpuBackend, RunningOutOfMemoryIsHarmless) {
  const size_t capacity = std::get<size_t>(gpu->info().at("memory_size"));
  const auto free_bytes = [this] {
    const cuda::ContextScope scope(static_cast<cuda::Gpu*>(gpu)->queue().context);
    size_t free = 0;
    size_t total = 0;
    cuda::check(cudaMemGetInfo(&free, &total), "Reading the free memory");
    return free;
  };
  const size_t before = free_bytes();
  EXPECT_THROW(gpu->allocate(size_t{1} << 62), OutOfMemory);
  EXPECT_THROW(gpu->allocate(capacity - (4 << 20)), OutOfMemory);
  EXPECT_GT(free_bytes(), before / 2) << "Other processes need the device too.";
  EXPECT_NE(gpu->allocate(1 << 20).data(), nullptr);
}

TEST_F(GpuBackend, ABadIndexIsReportedUnderItsOwnStage) {
  const auto submission = gpu->begin({});
  look_up(*submission, -10, 0);
  look_up(*submission, -11, 1);
  look_up(*submission, 9, 2);
  submission->mark();
  const std::vector<Submission::Failure> bad = submission->wait();
  ASSERT_EQ(bad.size(), 1);
  EXPECT_EQ(bad[0].stage, 1);
  try {
    std::rethrow_exception(bad[0].error);
  } catch (const std::out_of_range& error) {
    EXPECT_STREQ(error.what(), "[take] Index -11 is out of range for an axis of size 10.");
  }
}

TEST_F(GpuBackend, AnAbandonedSubmissionSpoilsNoOther) {
  for (int round = 0; round < 200; ++round) {
    look_up(*gpu->begin({}), 10, 0);
    const auto submission = gpu->begin({});
    look_up(*submission, 3, 0);
    submission->mark();
    ASSERT_TRUE(submission->wait().empty());
  }
}

using GpuBackendDeathTest = GpuBackend;

TEST_F(GpuBackendDeathTest, AForkedChildIsToldWhy) {
  Memory memory = gpu->allocate(1);
  const auto in_child = [&] {
    memory = {};
    try {
      gpu->allocate(1);
    } catch (const std::runtime_error& error) {
      std::fputs(error.what(), stderr);
      std::_Exit(0);
    }
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(0), "forked process");
}

}  // namespace
}  // namespace wootz::testing
