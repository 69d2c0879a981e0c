// A product with too few results to fill the GPU is cut along k.

#include <fmt/compile.h>

#include <algorithm>

#include "core/error.h"
#include "core/threads.h"
#include "cuda/emitter.h"
#include "cuda/matmul/methods.h"
#include "cuda/type_name.h"

namespace wootz::cuda {

void launch_in_parts(Launcher& launcher, Dtype dtype, const Gemm& gemm, int64_t blocks,
                     int64_t most_parts, int64_t step,
                     absl::FunctionRef<void(Parts, dim3)> launch) {
  if (blocks > INT32_MAX) {
    fail("matmul", "A batch of {} products of these shapes is too large for the GPU.",
         gemm.items());
  }
  const int64_t depth = ceil_div(ceil_div(gemm.k, step), std::max<int64_t>(1, most_parts)) * step;
  auto count = static_cast<int>(ceil_div(gemm.k, depth));
  if (count == 1) return launch({depth, nullptr}, dim3(blocks));

  const int64_t size = gemm.items() * gemm.m * gemm.n;
  const Memory memory = launcher.scratch(count * size * sum_bytes(dtype));
  void* sums = memory.data();
  launch({depth, sums}, dim3(blocks, count));

  int lane_bits = 0;
  while (lane_bits < 5 && (8 << lane_bits) < count) ++lane_bits;
  Gemm whole = gemm;
  void* arguments[] = {&whole, &sums, &count, &lane_bits};
  cuda::launch(launcher,
               {"matmul_passes.cuh", "",
                "const __grid_constant__ Gemm gemm, const void* parts, int count, int lane_bits",
                fmt::format(FMT_COMPILE("merge_products<{}>(gemm, parts, count, lane_bits)"),
                            type_name(dtype))},
               {dim3(ceil_div(size << lane_bits, kMatmulThreads)), kMatmulThreads}, arguments);
}

}  // namespace wootz::cuda
