#pragma once

#include "cuda/device/sort_keys.cuh"

// A sorting network on 32-bit words in registers. Thread t holds the block's slots from t * kSlots.
namespace wootz::cuda::sort {

using Words = uint32_t[kSlots];

/// Where a slot lies in shared memory, so that neither a warp that takes consecutive slots nor one
/// whose threads take their own has a bank conflict.
__device__ inline uint32_t spread(uint32_t slot) { return slot + slot / kSlots; }

/// A thread's slots in shared memory.
template <class T>
__device__ T* slots_of(uint32_t thread, T* slots) {
  return slots + spread(thread * kSlots);
}

__device__ __forceinline__ void share(const Words& words, uint32_t* exchange) {
  uint32_t* own = slots_of(threadIdx.x, exchange);
#pragma unroll
  for (int i = 0; i < kSlots; ++i) own[i] = words[i];
  __syncthreads();
}

__device__ inline void put_in_order(uint32_t& low, uint32_t& high) {
  const uint32_t smaller = min(low, high);
  high = max(low, high);
  low = smaller;
}

/// Batcher's odd-even merge sort, of each run of 2^levels words.
__device__ __forceinline__ void sort_in_thread(Words& words, int levels) {
#pragma unroll
  for (int level = 0; level < kThreadLevels; ++level) {
    if (level >= levels) break;
#pragma unroll
    for (int step = 0; step <= level; ++step) {
      const int distance = 1 << (level - step);
#pragma unroll
      for (int i = 0; i < kSlots; ++i) {
        const bool same_run = (i ^ (i + distance)) >> (level + 1) == 0;
        if (same_run && ((i & distance) == 0) == (step == 0)) {
          put_in_order(words[i], words[i + distance]);
        }
      }
    }
  }
}

/// Sorts a thread's words when they are bitonic.
__device__ __forceinline__ void merge_in_thread(Words& words) {
#pragma unroll
  for (int step = kThreadLevels - 1; step >= 0; --step) {
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      if ((i >> step & 1) == 0) put_in_order(words[i], words[i + (1 << step)]);
    }
  }
}

/// Complements the words where `change` is all ones. A multiply-add leaves the integer unit free.
__device__ __forceinline__ void complement(Words& words, uint32_t change) {
#pragma unroll
  for (uint32_t& word : words) word = word * (change | 1) + change;
}

/// Compares each word with its like in the thread `mask` away, or with its mirror image there. The
/// lower thread keeps the smaller. The upper one holds its words complemented, which `upper` tracks
/// as all ones, so that both take a minimum. A thread past the block's end has the largest words.
template <bool mirror, bool in_warp>
__device__ __forceinline__ void compare_across(Words& words, uint32_t mask, uint32_t& upper,
                                               uint32_t* exchange) {
  const uint32_t partner = threadIdx.x ^ mask;
  const uint32_t was_upper = upper;
  upper = static_cast<int32_t>(partner - threadIdx.x) >> 31;
  complement(words, upper ^ was_upper);
  const uint32_t ones = opaque_ones();
  const auto keep = [&](int i, uint32_t other) { words[i] = min(words[i], ones - other); };
  if constexpr (in_warp) {
#pragma unroll
    for (int i = 0; i < kSlots / 2; ++i) {
      const int j = kSlots - 1 - i;
      const uint32_t from_i = __shfl_xor_sync(kAllLanes, words[i], mask);
      const uint32_t from_j = __shfl_xor_sync(kAllLanes, words[j], mask);
      keep(i, mirror ? from_j : from_i);
      keep(j, mirror ? from_i : from_j);
    }
  } else {
    share(words, exchange);
    if (__all_sync(kAllLanes, partner < blockDim.x)) {
      const uint32_t* others = slots_of(partner, exchange);
#pragma unroll
      for (int i = 0; i < kSlots; ++i) keep(i, others[mirror ? kSlots - 1 - i : i]);
    }
    __syncthreads();
  }
}

/// Sorts each run of 2^levels slots. Every comparison of this form of the bitonic sort ascends, so
/// the warps that would hold only padding need not exist. `exchange` has room for all the slots.
__device__ __forceinline__ void sort_words(Words& words, int levels, uint32_t* exchange) {
  sort_in_thread(words, levels);
#pragma unroll 1
  for (uint32_t threads = 2; threads * kSlots <= 1U << levels; threads *= 2) {
    uint32_t upper = 0;
    uint32_t mask = threads / 4;
    if (threads <= kWarp) {
      compare_across<true, true>(words, threads - 1, upper, exchange);
    } else {
      compare_across<true, false>(words, threads - 1, upper, exchange);
#pragma unroll 1
      for (; mask >= kWarp; mask /= 2) compare_across<false, false>(words, mask, upper, exchange);
    }
#pragma unroll 1
    for (; mask > 0; mask /= 2) compare_across<false, true>(words, mask, upper, exchange);
    complement(words, upper);
    merge_in_thread(words);
  }
}

}  // namespace wootz::cuda::sort
