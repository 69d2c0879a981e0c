#include "cuda/device/divisor.cuh"

#include <cuda_runtime_api.h>  // It defines __forceinline__ for the host.
#include <gtest/gtest.h>

#include <random>

#include "cuda/device/constants.cuh"
#include "cuda/emitter.h"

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

TEST(Divisor, APreparedInt64GivesWhatAPlainOneDoes) {
  const int64_t values[] = {0, 1, -1, 2, -2, 5, -7, 977, -977, 1LL << 40, INT64_MAX, INT64_MIN};
  for (const int64_t b : values) {
    const Program program{
        {{Op::Load, int64, {0}}, {Op::Constant, int64, {0}}, {Op::FloorDivide, int64, {0, 1}}},
        {static_cast<uint64_t>(b)},
        {2}};
    const Words words = constants_of(program);
    for (const int64_t a : values) {
      EXPECT_EQ(divide_prepared<scalar::FloorDivide>(a, b, &words[1]),
                scalar::apply<scalar::FloorDivide>(a, b));
      EXPECT_EQ(divide_prepared<scalar::Remainder>(a, b, &words[1]),
                scalar::apply<scalar::Remainder>(a, b));
    }
  }
}

}  // namespace
}  // namespace wootz::cuda
