#pragma once

#include "scalar/types.h"

// The steps of core/routines/compact.h. A span is one of its blocks, of `span` elements.
namespace wootz::cuda::compact {

inline constexpr int kWarp = 32;

template <class T>
struct Sums {
  T before;  ///< Over the threads before this one.
  T total;
};

/// All threads of a block call it, at most once for each T.
template <int threads, class T>
__forceinline__ Sums<T> sum_over_block(T value) {
  __shared__ T totals[threads / kWarp];
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  T running = value;
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T other = __shfl_up_sync(~0U, running, distance);
    if (lane >= distance) running += other;
  }
  if (lane == kWarp - 1) totals[warp] = running;
  __syncthreads();
  Sums<T> sums{running - value, 0};
#pragma unroll
  for (int other = 0; other < threads / kWarp; ++other) {
    if (other < warp) sums.before += totals[other];
    sums.total += totals[other];
  }
  return sums;
}

/// A bit for each of four bools.
__forceinline__ uint32_t pack(uint32_t bools) {
  return (__vcmpne4(bools, 0) & 0x08040201) * 0x01010101 >> 24;
}

/// A bit for each of 16 bools from `first`, or for as many as there are.
__forceinline__ uint32_t pack(const uint8_t* mask, int64_t first, int64_t count) {
  uint32_t bits = 0;
#pragma unroll
  for (int i = 0; i < 16; ++i) bits |= uint32_t(first + i < count && mask[first + i] != 0) << i;
  return bits;
}

/// How many blocks of the running `summarise` have finished. It wraps to 0 at the last, and a GPU
/// runs one stage at a time.
__device__ uint32_t finished_blocks;

/// A block packs and counts a span. The last to finish makes the counts running totals.
template <int threads, int span>
__forceinline__ void summarise(const uint8_t* mask, uint64_t* summary, int64_t count) {
  constexpr int kPacks = span / 16 / threads;
  const int64_t words = (count + 63) / 64;
  const int64_t first = int64_t(blockIdx.x) * (span / 16) + threadIdx.x;
  auto* packed = reinterpret_cast<uint16_t*>(summary);
  uint32_t ones = 0;
  if (reinterpret_cast<uint64_t>(mask) % 16 == 0) {
    uint4 bools[kPacks];
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      const int64_t at = first + i * threads;
      // An aligned vector never leaves its allocation's last 16 bytes.
      bools[i] = at * 16 < count ? __ldg(reinterpret_cast<const uint4*>(mask) + at) : uint4{};
    }
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      const int64_t at = first + i * threads;
      uint32_t bits =
          pack(bools[i].x) | pack(bools[i].y) << 4 | pack(bools[i].z) << 8 | pack(bools[i].w) << 12;
      if (count - at * 16 < 16) bits &= (1U << count % 16) - 1;
      if (at < words * 4) packed[at] = bits;
      ones += __popc(bits);
    }
  } else {
#pragma unroll 1
    for (int64_t at = first; at < min(first + kPacks * threads, words * 4); at += threads) {
      const uint32_t bits = pack(mask, at * 16, count);
      packed[at] = bits;
      ones += __popc(bits);
    }
  }

  uint64_t* ends = summary + words;
  ones = sum_over_block<threads>(ones).total;
  bool last = false;
  if (threadIdx.x == 0) {
    ends[blockIdx.x] = ones;
    if (gridDim.x > 1) {
      __threadfence();
      last = atomicInc(&finished_blocks, gridDim.x - 1) == gridDim.x - 1;
      __threadfence();
    }
  }
  if (!__syncthreads_or(last)) return;
  const uint32_t share = (gridDim.x + threads - 1) / threads;
  const uint32_t begin = threadIdx.x * share;
  const uint32_t end = min(begin + share, gridDim.x);
  uint64_t sum = 0;
  for (uint32_t i = begin; i < end; ++i) sum += __ldcg(ends + i);
  sum = sum_over_block<threads>(sum).before;
  for (uint32_t i = begin; i < end; ++i) ends[i] = sum += __ldcg(ends + i);
}

enum class Step { positions, elements, place };

/// A block takes a tile of 32 elements to a thread. It lists those that are picked in shared
/// memory, and then moves them with every lane busy, however few they are.
template <Step step, class T, int threads, int span>
__forceinline__ void move(const uint64_t* summary, const T* in, T* out, int64_t count,
                          int64_t slots) {
  constexpr int kTile = 32 * threads;
  constexpr int kBatch = 8;
  // The gaps keep the threads of a full tile in different banks.
  __shared__ uint16_t list[kTile + kTile / 16];
  const auto listed = [&](uint32_t i) -> uint16_t& { return list[i + i / 32 * 2]; };

  const int64_t words = (count + 63) / 64;
  const uint64_t* ends = summary + words;
  const int64_t first = int64_t(blockIdx.x) * kTile;
  if constexpr (step == Step::positions) {
    const int64_t total = ends[(count - 1) / span];
    const int64_t stride = int64_t(gridDim.x) * threads;
    for (int64_t i = total + first / 32 + threadIdx.x; i < slots; i += stride) out[i] = count;
    if (first >= count) return;
  }

  const uint32_t* word = reinterpret_cast<const uint32_t*>(summary) + first / 32 + threadIdx.x;
  uint32_t bits = first / 32 + threadIdx.x < 2 * words ? *word : 0;
  int64_t start = first >= span ? ends[first / span - 1] : 0;
  uint32_t earlier = 0;
#pragma unroll
  for (int back = 1; back < span / kTile; ++back) {
    if (back <= blockIdx.x % (span / kTile)) earlier += __popc(word[-back * threads]);
  }
  static_assert(span < 1 << 16, "Two counts share a word.");
  const Sums<uint32_t> sums = sum_over_block<threads>(earlier << 16 | __popc(bits));
  start += sums.total >> 16;
  for (uint32_t i = sums.before & 0xFFFF; bits != 0; bits &= bits - 1) {
    listed(i++) = threadIdx.x * 32 + __ffs(bits) - 1;
  }
  __syncthreads();

  const int picked = max(min(int64_t(sums.total & 0xFFFF), slots - start), int64_t(0));
  in += step == Step::place ? start : first;
  out += step == Step::place ? first : start;
  for (int batch = threadIdx.x; batch < picked; batch += kBatch * threads) {
    T values[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      const int i = batch + k * threads;
      if (i >= picked) break;
      values[k] = step == Step::positions ? T(first + listed(i))
                                          : __ldg(in + (step == Step::place ? i : listed(i)));
    }
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      const int i = batch + k * threads;
      if (i >= picked) break;
      out[step == Step::place ? listed(i) : i] = values[k];
    }
  }
}

}  // namespace wootz::cuda::compact
