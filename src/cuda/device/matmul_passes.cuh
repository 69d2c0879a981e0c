#pragma once

#include "cuda/device/matmul_item.cuh"

// The passes that come before or after a product.
namespace wootz::cuda {

/// Adds up `count` parts, with 2^`lane_bits` lanes of a warp for each element of the result.
template <class T>
__forceinline__ void merge_products(const Gemm& gemm, const void* parts, int count, int lane_bits) {
  const int64_t size = gemm.items() * gemm.m * gemm.n;
  const int64_t at = (int64_t{blockIdx.x} * kMatmulThreads + threadIdx.x) >> lane_bits;
  const int lanes = 1 << lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  Sum<T> sum = {};
#pragma unroll 1
  for (int first = lane; first < count && at < size; first += 8 * lanes) {
    Sum<T> terms[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int part = first + i * lanes;
      terms[i] = part < count ? static_cast<const Sum<T>*>(parts)[part * size + at] : Sum<T>{};
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) sum = sum + terms[i];
  }
  for (int distance = lanes / 2; distance > 0; distance /= 2) sum = add_lane(sum, distance);
  if (lane != 0 || at >= size) return;
  const int64_t row = at / gemm.n;
  const int64_t item = row / gemm.m;
  Results<T>(gemm, Item(gemm, item), nullptr).put(row - item * gemm.m, at - row * gemm.n, sum);
}

/// A thread copies `packs` packs.
template <class T, int packs>
__forceinline__ void pad(const Padding& padding) {
  const int64_t size = padding.padded_lines * padding.packs.extent;
  const int64_t first = int64_t{blockIdx.x} * packs * kMatmulThreads + threadIdx.x;
  const T* from = static_cast<const T*>(padding.from) + blockIdx.y * padding.item_stride;
  Fetch<T, false> fetches[packs];
  int valid[packs];
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    const int64_t at = first + p * kMatmulThreads;
    const int64_t line = padding.packs.divide(at);
    const int64_t place = (at - line * padding.packs.extent) * kPack<T>;
    valid[p] = line < padding.lines ? remaining(padding.length - place) : 0;
    fetches[p].start(from + line * padding.line_stride + place, valid[p]);
  }
  auto* to = static_cast<Elements<T>*>(padding.to) + blockIdx.y * size;
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    const int64_t at = first + p * kMatmulThreads;
    if (at < size) to[at] = fetches[p].finish(valid[p]);
  }
}

/// The sum of `x` over the threads before this one.
inline int sum_before(int x) {
  __shared__ int of_warps[kGroupingThreads / 32];
  int sum = x;
  for (int distance = 1; distance < 32; distance *= 2) {
    const int earlier = __shfl_up_sync(~0U, sum, distance);
    if (threadIdx.x % 32 >= distance) sum += earlier;
  }
  __syncthreads();
  if (threadIdx.x % 32 == 31) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  for (int warp = 0; warp < threadIdx.x / 32; ++warp) sum += of_warps[warp];
  return sum - x;
}

/// A counting sort, in one block, of the items by the matrix of `b` that they pick. Their order
/// within a matrix varies from run to run, but no row's result depends on its place in a group.
inline void group_items(const Gemm& gemm, const Grouping& grouping) {
  __shared__ int counts[kGroupingThreads];
  const int matrix = threadIdx.x;
  const auto items = static_cast<int>(gemm.items());
  counts[matrix] = 0;
  for (int i = threadIdx.x; i < grouping.count; i += kGroupingThreads) grouping.groups[i].rows = 0;
  __syncthreads();
  const auto each_item = [&](auto visit) {
    constexpr int kRun = 8;
    for (int first = threadIdx.x; first < items; first += kRun * kGroupingThreads) {
      int64_t indices[kRun];
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (first + i * kGroupingThreads < items)
          indices[i] = Item(gemm, first + i * kGroupingThreads).index();
      }
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const int item = first + i * kGroupingThreads;
        if (item < items) visit(item, counts + pick(gemm.b.picks, indices[i], gemm.fault));
      }
    }
  };
  each_item([](int, int* count) { atomicAdd(count, 1); });
  __syncthreads();
  const auto m = static_cast<int>(gemm.m);
  const int rows = counts[matrix] * m;
  const int start = sum_before(counts[matrix]);
  Group* group = grouping.groups + sum_before((rows + grouping.most_rows - 1) / grouping.most_rows);
  for (int row = 0; row < rows; row += grouping.most_rows) {
    *group++ = {matrix, start * m + row, min(grouping.most_rows, rows - row)};
  }
  counts[matrix] = start;
  __syncthreads();
  each_item([&](int item, int* next) { grouping.order[atomicAdd(next, 1)] = item; });
}

}  // namespace wootz::cuda
