#include "cuda/device/divisor.cuh"

#include <gtest/gtest.h>

#include <random>

namespace wootz::cuda {
namespace {

template <class Index>
void expect_exact_quotients() {
  constexpr Index kLargest = std::numeric_limits<Index>::max();
  std::mt19937_64 random(1);
  for (int bits = 0; bits < std::numeric_limits<Index>::digits; ++bits) {
    const Index power = Index{1} << bits;
    for (const Index extent :
         {power, power + 1, power + (power - 1), power + static_cast<Index>(random() % power)}) {
      const Divisor divisor(extent, sizeof(Index) == 8);
      const Index multiple = kLargest / extent * extent;
      for (const Index n : {Index{0}, extent - 1, extent, multiple - 1, multiple, kLargest}) {
        ASSERT_EQ(divisor.divide(n), n / extent) << n << " / " << extent;
      }
    }
  }
}

TEST(Divisor, IsExactFor32BitIndices) { expect_exact_quotients<int>(); }
TEST(Divisor, IsExactFor64BitIndices) { expect_exact_quotients<long long>(); }

}  // namespace
}  // namespace wootz::cuda
