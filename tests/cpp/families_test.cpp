// Each family's header serves a C++ program. Their values are checked in depth from Python.
#include <unistd.h>

#include <filesystem>

#include "on_each_device.h"

namespace wootz {
namespace {

class Families : public OnEachDevice {
 protected:
  static bool close(const array& a, const array& b) { return allclose(a, b, 0, 1e-5).item<bool>(); }

  const array matrix_ = array({2.0, 1.0, 1.0, 3.0}, {2, 2});
};

TEST_P(Families, AProductIsUndoneBySolving) {
  const array x({1.0, -2.0});
  EXPECT_TRUE(close(matmul(matrix_, x), array({0.0, -5.0})));
  EXPECT_TRUE(close(linalg::solve(matrix_, einsum("ij,j", {matrix_, x})), x));
}

TEST_P(Families, AConvolutionIsAProductOfSpectra) {
  const array signal({1.0, 2.0, 3.0});
  const array filter({1.0, -1.0});
  const array expected({1.0, 1.0, 1.0, -3.0});
  EXPECT_TRUE(close(convolve(signal, filter), expected));
  const auto spectrum = [](const array& a) { return fft::rfft(pad(a, {{0, 4 - a.size()}})); };
  EXPECT_TRUE(close(fft::irfft(spectrum(signal) * spectrum(filter)), expected));
}

TEST_P(Families, RowsAreNormalised) {
  EXPECT_TRUE(close(sum(softmax(matrix_, -1), -1), ones({2})));
  EXPECT_TRUE(close(wootz::std(matrix_, -1), array({0.5, 1.0})));
  EXPECT_EQ(ints(flatnonzero(roll(matrix_, 1) > 1)), (Ints{0, 1}));
}

TEST_P(Families, AKeyDecidesADraw) {
  const auto draw = [](int seed) { return random::bits({9}, 4, random::key(seed)); };
  EXPECT_TRUE(array_equal(draw(1), draw(1)).item<bool>());
  EXPECT_FALSE(any(draw(1) == draw(2)).item<bool>());
}

TEST_P(Families, ALoadOutlivesItsFile) {
  const std::string path = testing::TempDir() + std::to_string(getpid()) + ".safetensors";
  save_safetensors(path, {{"m", matrix_}}, {{"kind", "test"}});
  const auto [arrays, metadata] = load_safetensors(path);
  ASSERT_TRUE(std::filesystem::remove(path));
  EXPECT_EQ(metadata.at("kind"), "test");
  const size_t before = get_active_memory();
  eval(arrays.at("m"));
  EXPECT_GE(get_active_memory(), before + matrix_.nbytes());  // A GPU rounds blocks up.
  EXPECT_TRUE(close(arrays.at("m"), matrix_));
}

INSTANTIATE_TEST_SUITE_P(, Families, testing::ValuesIn(OnEachDevice::devices()));

}  // namespace
}  // namespace wootz
