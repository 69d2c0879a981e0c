#pragma once

#include "cuda/device/matmul_item.cuh"

// Products where `a` has at most `rows` rows. `b` goes from memory to registers, once.
namespace wootz::cuda {

/// For an `a` and a `b` that are both dense along k. A team takes `columns` columns, and each of
/// its lanes has `packs` loads of each in flight.
template <class T, int rows, int columns, int packs, bool aligned>
__forceinline__ void dot_products(const Gemm& gemm, const Parts& parts, const Teams& teams) {
  const int lanes = 1 << teams.lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const int64_t team = (int64_t{blockIdx.x} * kMatmulThreads + threadIdx.x) >> teams.lane_bits;
  // Spare teams are past the last column of the last item.
  const int64_t item = gemm.rank == 0 ? 0 : min(team / teams.per_item, gemm.items() - 1);
  const int64_t first = (team - item * teams.per_item) * columns;
  const BatchIndex index(gemm, item);
  const T* a = index.factor<T>(gemm.a, gemm.fault);
  const T* b = index.factor<T>(gemm.b, gemm.fault);

  const T* starts[columns];
#pragma unroll
  for (int j = 0; j < columns; ++j)
    starts[j] = b + min(first + j, gemm.n - 1) * gemm.b.column_stride;

  Sum<T> sums[rows][columns] = {};
  const int step = lanes * kPack<T>;
  const int64_t begin = blockIdx.y * parts.depth;
  const int64_t end = first < gemm.n ? min(gemm.k, begin + parts.depth) : 0;
#pragma unroll 1
  for (int64_t at = begin + lane * kPack<T>; at < end; at += packs * step) {
    const int valid = remaining(end - at);
    Fetch<T, aligned> left[packs][rows];
    Fetch<T, aligned> right[packs][columns];
#pragma unroll
    for (int p = 0; p < packs; ++p) {
#pragma unroll
      for (int j = 0; j < columns; ++j) {
        right[p][j].start(starts[j] + at + p * step, valid - p * step);
      }
#pragma unroll
      for (int i = 0; i < rows; ++i) {
        left[p][i].start(a + i * gemm.a.row_stride + at + p * step, valid - p * step);
      }
    }
#pragma unroll
    for (int p = 0; p < packs; ++p) {
#pragma unroll
      for (int i = 0; i < rows; ++i) {
        const Elements<T> x = left[p][i].finish(valid - p * step);
#pragma unroll
        for (int j = 0; j < columns; ++j) {
          const Elements<T> y = right[p][j].finish(valid - p * step);
#pragma unroll
          for (int e = 0; e < kPack<T>; ++e) add_product(sums[i][j], term(x.at[e]), term(y.at[e]));
        }
      }
    }
  }

  constexpr int kSums = rows * columns;
  for (int distance = min(lanes, 32) / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (int s = 0; s < kSums; ++s) {
      sums[s / columns][s % columns] = add_lane(sums[s / columns][s % columns], distance);
    }
  }
  __shared__ Sum<T> of_warps[kMatmulThreads / 32][kSums];
  const int warp = threadIdx.x / 32;
  if (lanes > 32) {
    if (threadIdx.x % 32 == 0) {
#pragma unroll
      for (int s = 0; s < kSums; ++s) of_warps[warp][s] = sums[s / columns][s % columns];
    }
    __syncthreads();
  }
  const Results<T> results(gemm, index, item, parts.sums);
#pragma unroll 1
  for (int mine = lane; mine < kSums; mine += lanes) {
    Sum<T> sum = sums[0][0];
#pragma unroll
    for (int s = 1; s < kSums; ++s) sum = s == mine ? sums[s / columns][s % columns] : sum;
    for (int other = 1; other < lanes / 32; ++other) sum = sum + of_warps[warp + other][mine];
    const int64_t column = first + mine % columns;
    if (column < gemm.n) results.put(mine / columns, column, sum);
  }
}

/// For a `b` with dense rows, and any `a`. A block takes one pack of columns for each lane of a
/// team, and its teams take turns along k, with `packs` loads in flight.
template <class T, int rows, int packs, bool aligned>
__forceinline__ void weighted_rows(const Gemm& gemm, const Parts& parts, const Teams& teams) {
  const int lanes = 1 << teams.lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const int height = kMatmulThreads >> teams.lane_bits;
  const int width = lanes * kPack<T>;
  const unsigned item = blockIdx.x / static_cast<unsigned>(teams.per_item);
  const int64_t first = (blockIdx.x - item * teams.per_item) * width;
  const int valid = remaining(gemm.n - first) - lane * kPack<T>;
  const BatchIndex index(gemm, item);

  const int64_t begin = blockIdx.y * parts.depth + (threadIdx.x >> teams.lane_bits);
  const int64_t end = valid > 0 ? min(gemm.k, (blockIdx.y + 1) * parts.depth) : 0;
  const T* a = index.factor<T>(gemm.a, gemm.fault) + begin * gemm.a.column_stride;
  const T* b =
      index.factor<T>(gemm.b, gemm.fault) + begin * gemm.b.row_stride + first + lane * kPack<T>;
  Sum<T> sums[rows][kPack<T>] = {};
#pragma unroll 1
  for (int64_t at = begin; at < end; at += packs * height) {
    T left[packs][rows];
    Fetch<T, aligned> right[packs];
#pragma unroll
    for (int p = 0; p < packs; ++p) {
      const bool inside = p * height < remaining(end - at);
      right[p].start(b, inside ? valid : 0);
#pragma unroll
      for (int i = 0; i < rows; ++i) left[p][i] = inside ? a[i * gemm.a.row_stride] : T{};
      a += height * gemm.a.column_stride;
      b += height * gemm.b.row_stride;
    }
#pragma unroll
    for (int p = 0; p < packs; ++p) {
      const Elements<T> y = right[p].finish();
#pragma unroll
      for (int i = 0; i < rows; ++i) {
#pragma unroll
        for (int e = 0; e < kPack<T>; ++e) add_product(sums[i][e], term(left[p][i]), term(y.at[e]));
      }
    }
  }

  // Each layer, a warp or a wider team, leaves a [rows, width] in shared memory.
  for (int distance = 16; distance >= lanes; distance /= 2) {
#pragma unroll
    for (int i = 0; i < rows; ++i) {
#pragma unroll
      for (int e = 0; e < kPack<T>; ++e) sums[i][e] = add_lane(sums[i][e], distance);
    }
  }
  Sum<T>* layers = shared_memory<Sum<T>>();
  const int layer_bits = max(teams.lane_bits, 5);
  if (threadIdx.x % 32 < lanes) {
    Sum<T>* mine = layers + (threadIdx.x >> layer_bits) * rows * width + lane * kPack<T>;
#pragma unroll
    for (int i = 0; i < rows; ++i) {
#pragma unroll
      for (int e = 0; e < kPack<T>; ++e) mine[i * width + e] = sums[i][e];
    }
  }
  __syncthreads();
  const Results<T> results(gemm, index, item, parts.sums);
#pragma unroll 1
  for (int s = threadIdx.x; s < rows * width; s += kMatmulThreads) {
    Sum<T> sum = layers[s];
    for (int layer = 1; layer < kMatmulThreads >> layer_bits; ++layer) {
      sum = sum + layers[layer * rows * width + s];
    }
    const int64_t column = first + (s & (width - 1));
    if (column < gemm.n) results.put(s / kPack<T> >> teams.lane_bits, column, sum);
  }
}

}  // namespace wootz::cuda
