#pragma once

#include "cuda/device/matmul_item.cuh"

// Products where `a` has at most `rows` rows. `b` goes from memory to registers, once.
namespace wootz::cuda {

/// For an `a` and a `b` that are both dense along k. A team takes `columns` columns, and each of
/// its lanes has `packs` loads of each in flight.
template <class T, int rows, int columns, int packs, bool aligned, bool batched>
__forceinline__ void dot_products(const Gemm& gemm, const Parts& parts, const Teams& teams) {
  const int lanes = 1 << teams.lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const int64_t team = (int64_t{blockIdx.x} * kMatmulThreads + threadIdx.x) >> teams.lane_bits;
  // Spare teams are past the last column of the last item.
  const int64_t number = batched ? min(team / teams.per_item, gemm.items() - 1) : 0;
  const int64_t first = (team - number * teams.per_item) * columns;
  const int64_t begin = blockIdx.y * parts.depth + lane * kPack<T>;
  const int64_t end = first < gemm.n ? min(gemm.k, (blockIdx.y + 1) * parts.depth) : 0;
  const Item<batched> item(gemm, number);
  const T* a = item.template a<T>() + begin;
  const T* b[columns] = {item.template b<T>() + first * gemm.b.column_stride + begin};
#pragma unroll
  for (int j = 1; j < columns; ++j)
    b[j] = b[j - 1] + (first + j < gemm.n ? gemm.b.column_stride : 0);

  Sum<T> sums[rows][columns] = {};
  const int step = lanes * kPack<T>;
  // `valid(p)` is the number of terms from pack p on.
  const auto add = [&](auto valid) {
    Fetch<T, aligned> left[packs][rows];
    Fetch<T, aligned> right[packs][columns];
#pragma unroll
    for (int p = 0; p < packs; ++p, a += step) {
#pragma unroll
      for (int j = 0; j < columns; b[j++] += step) right[p][j].start(b[j], valid(p));
#pragma unroll
      for (int i = 0; i < rows; ++i) left[p][i].start(a + i * gemm.a.row_stride, valid(p));
    }
#pragma unroll
    for (int p = 0; p < packs; ++p) {
#pragma unroll
      for (int i = 0; i < rows; ++i) {
        const Elements<T> x = left[p][i].finish(valid(p));
#pragma unroll
        for (int j = 0; j < columns; ++j) {
          const Elements<T> y = right[p][j].finish(valid(p));
#pragma unroll
          for (int e = 0; e < kPack<T>; ++e) add_product(sums[i][j], term(x.at[e]), term(y.at[e]));
        }
      }
    }
  };
  int64_t terms = end - begin;
  // All lanes of a team agree on which steps are whole.
#pragma unroll 1
  for (; terms + lane * kPack<T> >= packs * step; terms -= packs * step)
    add([](int) { return kPack<T>; });
  if (terms > 0) add([&](int p) { return static_cast<int>(terms) - p * step; });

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
  if (lane >= kSums) return;
  const Results<T> results(gemm, item, parts.sums);
#pragma unroll 1
  for (int mine = lane; mine < kSums; mine += lanes) {
    Sum<T> sum = sums[0][0];
#pragma unroll
    for (int s = 1; s < kSums; ++s) sum = s == mine ? sums[s / columns][s % columns] : sum;
#pragma unroll 1
    for (int other = 1; other < lanes / 32; ++other) sum = sum + of_warps[warp + other][mine];
    const int64_t column = first + mine % columns;
    if (column < gemm.n) results.put(mine / columns, column, sum);
  }
}

/// For a `b` with dense rows, and any `a`. A block takes one pack of columns for each lane of a
/// team, and its teams take turns along k, with `packs` loads in flight.
template <class T, int rows, int packs, bool aligned, bool batched>
__forceinline__ void weighted_rows(const Gemm& gemm, const Parts& parts, const Teams& teams) {
  const int lanes = 1 << teams.lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const int height = kMatmulThreads >> teams.lane_bits;
  const int width = lanes * kPack<T>;
  const unsigned number = batched ? blockIdx.x / static_cast<unsigned>(teams.per_item) : 0;
  const int64_t first = (blockIdx.x - number * teams.per_item) * width;
  // The last lanes repeat the last pack, and their sums are dropped.
  const int place = min(lane, (remaining(gemm.n - first) - 1) / kPack<T>) * kPack<T>;
  const int valid = remaining(gemm.n - first) - place;
  const int64_t begin = blockIdx.y * parts.depth + (threadIdx.x >> teams.lane_bits);
  const Item<batched> item(gemm, number);
  const T* a = item.template a<T>() + begin * gemm.a.column_stride;
  const T* b = item.template b<T>() + begin * gemm.b.row_stride + first + place;

  Sum<T> sums[rows][kPack<T>] = {};
  const auto add = [&](auto inside) {
    T left[packs][rows];
    Fetch<T, aligned> right[packs];
#pragma unroll
    for (int p = 0; p < packs; ++p) {
      right[p].start(b, !inside(p) ? 0 : aligned ? 1 : max(valid, 1));
#pragma unroll
      for (int i = 0; i < rows; ++i) left[p][i] = inside(p) ? a[i * gemm.a.row_stride] : T{};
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
  };
  int64_t terms = min(gemm.k, (blockIdx.y + 1) * parts.depth) - begin;
#pragma unroll 1
  for (; terms > (packs - 1) * height; terms -= packs * height) add([](int) { return true; });
  if (terms > 0) add([&](int p) { return p * height < static_cast<int>(terms); });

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
  const Results<T> results(gemm, item, parts.sums);
#pragma unroll 1
  for (int s = threadIdx.x; s < rows * width; s += kMatmulThreads) {
    Sum<T> sum = layers[s];
#pragma unroll 2
    for (int layer = 1; layer < kMatmulThreads >> layer_bits; ++layer) {
      sum = sum + layers[layer * rows * width + s];
    }
    const int64_t column = first + (s & (width - 1));
    if (column < gemm.n) results.put(s / kPack<T> >> teams.lane_bits, column, sum);
  }
}

}  // namespace wootz::cuda
