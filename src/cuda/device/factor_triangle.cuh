#pragma once

#include "cuda/device/factor_glue.cuh"

namespace wootz::cuda::factoring {

/// Solves in place with a lower triangle of up to triangle_order rows. A block takes 32 columns of
/// `x`, and a warp holds four of them in registers with a row to a lane, so a step is one shuffle
/// deep. The triangle passes through shared memory 32 columns at a time, each over its diagonal.
template <class T>
void substitute_forward(Strided a, Strided x, int n, long long sides, bool unit) {
  constexpr int kOrder = triangle_order(sizeof(T));
  constexpr int kSlots = kOrder / 32;
  constexpr int kWarps = kGlueThreads / 32;
  constexpr int kColumns = 32 / kWarps;
  constexpr int kSteps = kOrder / kWarps;
  __shared__ T tile[kOrder][33];
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const long long side = blockIdx.x * 32LL + lane;
  const auto each_row = [&](int first_slot, auto visit) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (step >= first_slot * 32 / kWarps) visit(step, step * kWarps + warp);
    }
  };
  T cells[kSlots][kColumns];
  const auto each_cell = [&](auto visit) {
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
#pragma unroll
      for (int c = 0; c < kColumns; ++c)
        visit(cells[slot][c], tile[slot * 32 + lane][warp * kColumns + c]);
    }
  };
  // The next columns are on their way while these are used.
  T held[kSteps];
  T next_diagonal;
  const auto fetch = [&](int slot) {
    const int j = slot * 32 + lane;
    next_diagonal = unit || j >= n ? T(1) : at<T>(a, j, j);
    each_row(slot, [&](int step, int i) { held[step] = j < i && i < n ? at<T>(a, i, j) : T(0); });
  };

  each_row(0,
           [&](int step, int i) { held[step] = i < n && side < sides ? at<T>(x, i, side) : T(0); });
  each_row(0, [&](int step, int i) { tile[i][lane] = held[step]; });
  fetch(0);
  __syncthreads();
  each_cell([](T& cell, T& stored) { cell = stored; });
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    if (slot * 32 >= n) break;
    const T diagonal = next_diagonal;
    const T factor = T(-1) / diagonal;
    __syncthreads();
    each_row(slot, [&](int step, int i) { tile[i][lane] = held[step] * factor; });
    __syncthreads();
    fetch(slot + 1);
#pragma unroll 4
    for (int k = 0; k < 32; ++k) {
#pragma unroll
      for (int c = 0; c < kColumns; ++c) {
        const T known = from_lane(cells[slot][c], k);
#pragma unroll
        for (int below = slot; below < kSlots; ++below) {
          const T next = mad(tile[below * 32 + lane][k], known, cells[below][c]);
          if (below > slot || lane > k) cells[below][c] = next;
        }
      }
    }
#pragma unroll
    for (int c = 0; c < kColumns; ++c) cells[slot][c] = cells[slot][c] / diagonal;
  }
  __syncthreads();
  each_cell([](T& cell, T& stored) { stored = cell; });
  __syncthreads();
  each_row(0, [&](int, int i) {
    if (i < n && side < sides) at<T>(x, i, side) = tile[i][lane];
  });
}

}  // namespace wootz::cuda::factoring
