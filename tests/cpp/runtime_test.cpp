#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "on_each_device.h"

namespace wootz {
namespace {

using Runtime = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Runtime, testing::ValuesIn(Runtime::devices()));

array counted_up(array a, int times) {
  for (int i = 0; i < times; ++i) a = a + 1;
  return a;
}

TEST_P(Runtime, AChainOfAMillionOpsEvaluatesAndIsDroppedWithoutRecursion) {
  const array start({0, 5});
  EXPECT_EQ(counted_up(start, 1'000'000).size(), 2);
  const array end = counted_up(start, 1'000'000);
  EXPECT_EQ(ints(end), (Ints{1'000'000, 1'000'005}));
}

TEST_P(Runtime, AnUpdateOfAnArrayWithNoOtherOwnerMovesOnlyTheUpdate) {
  array cache = contiguous(reshape(arange(4000), {1000, 4}));
  const array row({1, 2, 3, 4});
  eval(cache, row);
  const Profile profile;
  cache = index_update(cache, {7}, row);
  cache = index_update(cache, {Slice{8, 9}}, row, Combine::add);
  cache.eval();
  int64_t bytes = 0;
  for (const StageRecord& stage : profile.stages()) bytes += stage.bytes_moved;
  EXPECT_LT(bytes, 200);
  EXPECT_EQ(ints(index(cache, {Slice{7, 9}})), (Ints{1, 2, 3, 4, 33, 35, 37, 39}));
}

TEST_P(Runtime, ABadIndexSpoilsItsDependantsAndNothingElse) {
  const array good = arange(3) * 2;
  const array bad = take(good, array({1, 7}));
  const array dependant = sum(bad) + 1;
  const array sibling = take(good, array({2}));
  const std::string expected = "[take] Index 7 is out of range for an axis of size 3.";
  EXPECT_EQ(message_of<std::out_of_range>([&] { eval(dependant, sibling); }), expected);
  EXPECT_EQ(message_of<std::out_of_range>([&] { (bad * 2).eval(); }), expected);
  EXPECT_EQ(ints(sibling), Ints{4});
  EXPECT_EQ(ints(good), (Ints{0, 2, 4}));
}

TEST_P(Runtime, AnErrorOfAsyncEvalComesAtTheReadOfADependant) {
  array value = take(arange(3), array({7}));
  for (int i = 0; i < 20; ++i) async_eval(value = value + 1);
  synchronize();
  EXPECT_THROW(value.eval(), std::out_of_range);
}

TEST_P(Runtime, RunningOutOfMemoryIsAnErrorAndTheNextEvalWorks) {
  EXPECT_THROW(arange(1e15, int64).eval(), std::bad_alloc);
  EXPECT_EQ(ints(arange(2) + 1), (Ints{1, 2}));
}

TEST_P(Runtime, ThreadsThatShareAPendingArrayAgree) {
  for (int round = 0; round < 20; ++round) {
    const array shared = cumsum(ones({50'000}, int32) + round, 0);
    std::vector<int64_t> totals(8);
    std::vector<std::thread> threads;
    threads.reserve(8);
    for (int i = 0; i < 8; ++i) {
      threads.emplace_back([&, i, device = GetParam()] {
        const StreamContext context(new_stream(device));
        const array mine = max(shared + i);
        if (i % 2 == 0) async_eval(mine);
        totals[i] = mine.item<int64_t>();
      });
    }
    for (std::thread& thread : threads) thread.join();
    for (int i = 0; i < 8; ++i) EXPECT_EQ(totals[i], 50'000 * (round + 1) + i);
  }
}

TEST(Fork, TheChildHasWorkInFlightAndThreadsOfItsOwn) {
  const StreamContext context{Device::cpu};
  const array in_flight = arange(1'000'000) % 2;
  async_eval(in_flight);
  const pid_t child = fork();
  if (child == 0) {
    const array total = sum(in_flight + 1);
    async_eval(total);
    _exit(total.item<int>() == 1'500'000 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace wootz
