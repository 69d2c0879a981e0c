// The kernels for matrix products compile, and each shape gets its own. None of this needs a GPU.
#include <gtest/gtest.h>

#include "core/threads.h"
#include "cuda/compiler.h"
#include "cuda/dry_launcher.h"
#include "cuda/matmul/gemm.h"

namespace wootz::testing {
namespace {

using cuda::Gemm;

// `x @ w`, or with `by_rows` `x @ w.T`, for each of `items` pairs.
Gemm product(int64_t items, int64_t m, int64_t k, int64_t n, bool by_rows) {
  return {.m = m,
          .n = n,
          .k = k,
          .a = {nullptr, k, 1, {m * k}},
          .b = {nullptr, by_rows ? 1 : n, by_rows ? k : 1, {k * n}},
          .c = {nullptr, n, 1, {m * n}},
          .rank = 1,
          .batch = {items, 1, 1, 1}};
}

Gemm experts(int64_t tokens, int64_t k, int64_t n) {
  Gemm gemm = product(tokens, 1, k, n, true);
  gemm.b.picks = {.count = 16, .stride = k * n};
  return gemm;
}

std::string kernels_for(Dtype dtype, const Gemm& gemm) {
  cuda::DryLauncher launcher;
  cuda::multiply(launcher, dtype, gemm);
  std::string names;
  for (const std::string& source : launcher.sources()) {
    const size_t call = source.rfind("{\n  ") + 4;
    names +=
        (names.empty() ? "" : " ") + source.substr(call, source.find_first_of("<(", call) - call);
  }
  return names;
}

void expect_compiles(cuda::DryLauncher launcher, int architecture, Dtype dtype,
                     const std::vector<Gemm>& products) {
  for (const Gemm& gemm : products) cuda::multiply(launcher, dtype, gemm);
  const std::vector<std::string>& sources = launcher.sources();
  ASSERT_FALSE(sources.empty());
  parallel_for(std::ssize(sources), [&](int64_t i, int /*thread*/) {
    EXPECT_TRUE(cuda::compile(sources[i], architecture).starts_with("\177ELF"));
  });
}

TEST(MatmulKernels, CompileForHopper) {
  expect_compiles(cuda::DryLauncher(), 90, bfloat16,
                  {product(1, 1, 4097, 4097, true), product(1, 2, 4096, 4096, false),
                   product(1, 4001, 4001, 4001, false), experts(64, 1024, 1024)});
}

TEST(MatmulKernels, CompileForTheOldestGpu) {
  expect_compiles(cuda::DryLauncher({40, size_t{64} << 10, size_t{4} << 20}), 75, float16,
                  {product(1, 9, 101, 101, false), product(1000, 3, 3, 3, false)});
}

TEST(MatmulKernels, CompileForTheNewestGpu) {
  expect_compiles(cuda::DryLauncher({170, size_t{99} << 10, size_t{96} << 20}), 120, complex64,
                  {product(3, 8, 101, 101, false), product(1000, 2, 2, 2, false)});
}

TEST(MatmulKernels, SuitTheShape) {
  EXPECT_EQ(kernels_for(bfloat16, product(1, 1, 4096, 1024, true)), "dot_products");
  EXPECT_EQ(kernels_for(float32, product(1, 1, 4096, 4096, false)), "weighted_rows merge_products");
  EXPECT_EQ(kernels_for(float32, product(1, 1'000'000, 3, 3, false)), "multiply_stacks");
  EXPECT_EQ(kernels_for(bfloat16, experts(2, 2048, 2048)), "dot_products");
  EXPECT_EQ(kernels_for(bfloat16, experts(4096, 2048, 2048)), "group_items multiply_tiles");
}

TEST(MatmulKernels, LeaveLargeProductsToTheLibrary) {
  EXPECT_EQ(kernels_for(float32, product(1, 4001, 4001, 4001, false)), "");
  EXPECT_EQ(kernels_for(float32, product(1, 1'000'000, 17, 17, false)), "");
  EXPECT_EQ(kernels_for(bfloat16, product(1, 129, 4001, 4096, true)), "pad");
  EXPECT_EQ(kernels_for(bfloat16, product(1, 4001, 4096, 4096, true)), "");
  EXPECT_EQ(kernels_for(bfloat16, product(1, 4001, 4001, 4096, true)), "pad");
}

}  // namespace
}  // namespace wootz::testing
