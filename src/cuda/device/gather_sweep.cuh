#pragma once

#include "cuda/device/fault.cuh"
#include "scalar/types.h"

namespace wootz::cuda {

/// A gather of words from a table several times the size of the L2 cache. All threads together
/// hold millions of indices, and go through the table a window of `width` words at a time, so that
/// one fetch from memory serves several. Nothing keeps them in step but that the first to reach a
/// window wait for it. The grid is one block for each multiprocessor.
template <int threads, int items, class Index>
__forceinline__ void gather_in_sweeps(const uint32_t* table, const Index* indices, uint32_t* out,
                                      uint32_t count, uint32_t extent, uint32_t width,
                                      Fault* fault) {
  extern __shared__ uint32_t shared[];
  // Volatile, since the registers are for the values. A place that is skipped is all ones.
  volatile uint32_t* places = shared + threadIdx.x;
  constexpr int kBatch = items * 2 / sizeof(Index);
  static_assert(items % kBatch == 0);
  bool backwards = false;
  for (uint32_t first = blockIdx.x * threads * items + threadIdx.x; first - threadIdx.x < count;
       first += gridDim.x * threads * items, backwards = !backwards) {
    uint32_t least = ~0U;
    int32_t most = -1;
#pragma unroll 1
    for (int batch = 0; batch < items; batch += kBatch) {
      Index held[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        held[i] = __ldcs(indices + min(first + (batch + i) * threads, count - 1));
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const uint32_t place = wrap_index(held[i], int64_t(extent), fault);
        places[(batch + i) * threads] = place;
        least = min(least, place);
        most = max(most, int32_t(place));
      }
    }
    // A warp skips the windows beyond its places, so indices that are in order take one or two.
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      least = min(least, __shfl_xor_sync(~0U, least, distance));
      most = max(most, __shfl_xor_sync(~0U, most, distance));
    }

    uint32_t values[items] = {};
    uint32_t start = (backwards ? most : least) / width * width;
    for (int left = most < 0 ? 0 : most / width - least / width + 1; left > 0; --left) {
#pragma unroll
      for (int i = 0; i < items; ++i) {
        const uint32_t place = places[i * threads];
        if (place - start < width) values[i] = __ldcg(table + place);
      }
      start = backwards ? start - width : start + width;
    }
#pragma unroll
    for (int i = 0; i < items; ++i) {
      if (first + i * threads < count) __stcs(out + first + i * threads, values[i]);
    }
  }
}

}  // namespace wootz::cuda
