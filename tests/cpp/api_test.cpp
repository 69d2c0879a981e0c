// What only C++ programs can reach. The ops' values are checked from Python, against NumPy.
#include <list>
#include <sstream>

#include "on_each_device.h"

namespace wootz {
namespace {

using Api = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Api, testing::ValuesIn(Api::devices()));

array grid(int rows, int columns) { return reshape(arange(rows * columns), {rows, columns}); }

TEST(SmallVector, KeepsItsElementsWhenItOutgrowsItsInlineStorage) {
  SmallVector<std::string, 2> words{"a long word that is on the heap", "b"};
  words.push_back(words[0]);
  words.insert(words.begin() + 1, "c");
  words.erase(words.begin());
  const SmallVector<std::string, 2> moved = std::move(words);
  EXPECT_EQ(moved, (SmallVector<std::string, 2>{"c", "b", "a long word that is on the heap"}));
}

TEST_P(Api, ConstructorsChooseDtypesAsMlxDoes) {
  EXPECT_EQ(array(1.5).dtype(), float32);
  EXPECT_EQ(array(0.1, float64).item<double>(), 0.1);
  EXPECT_EQ(array({true, false}).dtype(), bool_);
  EXPECT_EQ(array({1, 2, 3, 4}, {2, 2}).shape(), (Shape{2, 2}));
  const std::list<uint8_t> bytes{7, 8, 9};
  EXPECT_EQ(ints(array(bytes.begin(), {3}, int32)), (Ints{7, 8, 9}));
  EXPECT_THROW(array({1, 2, 3}, {2, 2}), std::invalid_argument);
}

TEST_P(Api, PlainNumbersKeepTheDtypeOfTheArrayBesideThem) {
  EXPECT_EQ((ones({2}, bfloat16) * 0.5).dtype(), bfloat16);
  EXPECT_EQ((3 + ones({2}, uint8)).dtype(), uint8);
  EXPECT_EQ((ones({2}, int16) * 0.5).dtype(), float32);
  EXPECT_EQ(ints(where(arange(4) % 2 == 1, -arange(4), 1 << arange(4))), (Ints{1, -1, 4, -3}));
}

TEST_P(Api, DataIsRowMajorForEveryLayout) {
  EXPECT_EQ(ints(transpose(grid(2, 3))), (Ints{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(ints(transpose(grid(2, 3)) + 1), (Ints{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(ints(broadcast_to(array({1, 2}), {2, 2})), (Ints{1, 2, 1, 2}));
  EXPECT_EQ(ints(index(grid(9, 2), {-1, Slice{.step = -1}})), (Ints{17, 16}));
  EXPECT_EQ(message_of<std::invalid_argument>([] { arange(3).data<float>(); }),
            "[data] The array holds int32, not float32.");
}

TEST_P(Api, PrintsAsMlxDoes) {
  std::ostringstream out;
  out << grid(2, 7);
  EXPECT_EQ(out.str(),
            "array([[0, 1, 2, ..., 4, 5, 6],\n       [7, 8, 9, ..., 11, 12, 13]], dtype=int32)");
}

TEST_P(Api, AnErrorNamesTheOpAndTheAxis) {
  EXPECT_EQ(message_of<std::invalid_argument>([] {
              add(zeros({3, 4}), zeros({5}));
            }),
            "[add] Shapes (3,4) and (5,) cannot be broadcast: axis -1 has 4 and 5.");
}

TEST_P(Api, GatherTakesSlices) {
  const array rows = gather(grid(3, 4), {array({2, 0})}, {0}, {1, 3});
  EXPECT_EQ(rows.shape(), (Shape{2, 1, 3}));
  EXPECT_EQ(ints(rows), (Ints{8, 9, 10, 0, 1, 2}));
  const array windows = gather(grid(3, 4), {array({1, 0}), array({-2, 1})}, {0, 1}, {2, 2});
  EXPECT_EQ(ints(windows), (Ints{6, 7, 10, 11, 1, 2, 5, 6}));
}

TEST_P(Api, AWindowThatSticksOutIsAnError) {
  EXPECT_THROW(gather(arange(5), {array({4})}, {0}, {2}).eval(), std::out_of_range);
  EXPECT_THROW(gather(arange(5), {array({-1})}, {0}, {2}).eval(), std::out_of_range);
  EXPECT_THROW(scatter(arange(5), array({4}), ones({1, 2}, int32), 0).eval(), std::out_of_range);
}

TEST_P(Api, EachScatterCombinesDuplicates) {
  const array target = full({3}, 4);
  const array slots({2, 0, 2});
  const array updates({3, 5, 2}, {3, 1});
  EXPECT_EQ(ints(scatter(target, slots, updates, 0)), (Ints{5, 4, 2}));
  EXPECT_EQ(ints(scatter_add(target, slots, updates, 0)), (Ints{9, 4, 9}));
  EXPECT_EQ(ints(scatter_prod(target, slots, updates, 0)), (Ints{20, 4, 24}));
  EXPECT_EQ(ints(scatter_min(target, slots, updates, 0)), (Ints{4, 4, 2}));
  EXPECT_EQ(ints(scatter_max(target, slots, updates, 0)), (Ints{5, 4, 4}));
}

TEST_P(Api, ScatterWorksAlongAnyAxes) {
  const array columns({1, 2, 3, 4}, {2, 2, 1});
  EXPECT_EQ(ints(scatter_add(zeros({2, 3}, int32), array({2, 0}), columns, 1)),
            (Ints{3, 0, 1, 4, 0, 2}));
  const array across({1, 2, 3, 4}, {2, 1, 2, 1});
  EXPECT_EQ(ints(scatter(zeros({2, 2, 2}, int32), {array({0, 1}), array({1, 0})}, across, {0, 2})),
            (Ints{0, 1, 0, 2, 3, 0, 4, 0}));
  const array overlapping = ones({2, 3}, int32);
  EXPECT_EQ(ints(scatter_add(zeros({5}, int32), array({0, 1}), overlapping, 0)),
            (Ints{1, 2, 2, 1, 0}));
  EXPECT_EQ(ints(scatter_add_axis(grid(2, 2), array({1, 1, 0, 1}, {2, 2}), array(10), 1)),
            (Ints{0, 21, 12, 13}));
}

TEST_P(Api, SliceUpdateFollowsPythonsBounds) {
  EXPECT_EQ(ints(slice_update(arange(6), array({7, 8}), {-1}, {1}, {-3})),
            (Ints{0, 1, 8, 3, 4, 7}));
  EXPECT_EQ(ints(slice(arange(6), {4}, {100})), (Ints{4, 5}));
}

TEST_P(Api, OpsSeeWhatIsWrittenThroughALoanAndSnapshotsDoNot) {
  array a = arange(4);
  const array before = slice(a, {0}, {2});
  const SharedMemory loan = lend(a, Device::cpu);
  static_cast<int32_t*>(loan.data)[0] = 5;
  const array during = copy(a);
  EXPECT_EQ(ints(a + 1), (Ints{6, 2, 3, 4}));
  static_cast<int32_t*>(loan.data)[0] = 9;
  EXPECT_EQ(ints(a + 1), (Ints{10, 2, 3, 4}));
  EXPECT_EQ(ints(before), (Ints{0, 1}));
  EXPECT_EQ(ints(during), (Ints{5, 1, 2, 3}));
}

TEST_P(Api, BorrowedMemoryIsNeverWritten) {
  const auto values = std::make_shared<Ints>(Ints{1, 2, 3});
  const array doubled = borrow({values->data(), int32, {3}, {1}, Device::cpu, values}) * 2;
  EXPECT_EQ(ints(doubled), (Ints{2, 4, 6}));
  EXPECT_EQ(*values, (Ints{1, 2, 3}));
  EXPECT_EQ(values.use_count(), 1);
}

}  // namespace
}  // namespace wootz
