#pragma once

#include "cuda/device/sort_keys.cuh"

// The kernels that find elements of a given rank without sorting the row.
namespace wootz::cuda::sort {

/// One round of radix selection: counts the keys in each row's pivot range by their next bits. The
/// row's last block to finish narrows the range to the bin that holds the rank. Padding adds only
/// to the count of the last key, above which nothing lies.
template <class O, class Count>
struct NarrowPivot {
  using Arguments = PivotArguments;
  static constexpr int kThreads = kReadThreads;
  static constexpr int kBlocks = 4;

  static __device__ void run(const Arguments& arguments) {
    using Bits = typename O::Bits;
    const int64_t row = blockIdx.x / arguments.chunks.count;
    Pivot& pivot = arguments.pivots[row];
    Count* totals = static_cast<Count*>(arguments.totals) + row * kSides;
    Count* bins = static_cast<Count*>(arguments.bins) + row * kPivotBins;
    const auto low = static_cast<Bits>(pivot.low);
    const Count below = totals[0];
    if (totals[1] == 1) return;

    __shared__ uint32_t counts[kPivotBins];
    for (int i = threadIdx.x; i < kPivotBins; i += kThreads) counts[i] = 0;
    __syncthreads();
    for_each_key<O>(arguments.chunks, [&](Bits key) {
      const auto bin = static_cast<Bits>(key - low) >> arguments.shift;
      if (bin < 1U << arguments.bits) atomicAdd(&counts[bin], 1U);
    });
    __syncthreads();
    for (int i = threadIdx.x; i < kPivotBins; i += kThreads) {
      if (counts[i] != 0) atomicAdd(&bins[i], Count{counts[i]});
    }
    __threadfence();
    __syncthreads();
    const uint32_t others = arguments.chunks.count - 1;
    if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(&pivot.arrived, others) == others)) return;
    __threadfence();

    constexpr int kEach = kPivotBins / kThreads;
    volatile Count* own = bins + threadIdx.x * kEach;
    Count sizes[kEach];
    Count sum = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) sum += sizes[i] = own[i];
    Count start = below + sum_before<kThreads>(sum);
#pragma unroll
    for (int i = 0; i < kEach; start += sizes[i++]) {
      if (sizes[i] != 0) own[i] = 0;
      if (static_cast<Count>(arguments.rank) - start >= sizes[i]) continue;
      pivot.low = low + (uint64_t{threadIdx.x * kEach + i} << arguments.shift);
      pivot.high = pivot.low + ((uint64_t{1} << arguments.shift) - 1);
      totals[0] = start;
      totals[1] = sizes[i];
    }
  }
};

/// Stably sorts a short stretch of each output row in place, by counting the smaller keys. `Entry`
/// is an element, or with `indices` the position of one in the input.
template <class O, bool indices, class Entry>
struct SortSide {
  using Arguments = SideArguments;
  static constexpr int kThreads = 1024;
  static constexpr int kBlocks = 1;

  static __device__ void run(const Arguments& arguments) {
    using Bits = typename O::Bits;
    __shared__ Entry entries[kMaxSide];
    __shared__ If<sizeof(Bits) == 8, uint64_t, uint32_t> keys[kMaxSide];
    const int64_t row = blockIdx.x * arguments.length;
    const Bits* input = static_cast<const Bits*>(arguments.input) + row;
    Entry* side = static_cast<Entry*>(arguments.output) + row + arguments.start;
    for (int i = threadIdx.x; i < arguments.count; i += blockDim.x) {
      entries[i] = side[i];
      keys[i] = O::key(indices ? input[entries[i]] : entries[i]);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < arguments.count; i += blockDim.x) {
      const auto key = keys[i];
      int rank = 0;
      for (int j = 0; j < i; ++j) rank += keys[j] <= key;
      for (int j = i + 1; j < arguments.count; ++j) rank += keys[j] < key;
      side[rank] = entries[i];
    }
  }
};

/// Stores the largest key of each segment. Padding is the smallest element, which changes no top k.
template <class O>
struct SegmentMaxima {
  using Arguments = SegmentArguments;
  static constexpr int kThreads = kReadThreads;
  static constexpr int kBlocks = 4;

  static __device__ void run(const Arguments& arguments) {
    using Bits = typename O::Bits;
    using Key = If<sizeof(Bits) == 8, uint64_t, uint32_t>;
    constexpr int kStretch = kWarp * kVectorsInFlight;
    const int64_t stretches = (arguments.per_row * arguments.lanes + kStretch - 1) / kStretch;
    const int64_t warp = int64_t{blockIdx.x} * (kThreads / kWarp) + threadIdx.x / kWarp;
    const int64_t row = warp / stretches;
    if (row >= arguments.rows) return;
    const PaddedRow<Bits, O::kSmallest> input(arguments.input, row, arguments.length);
    Bits* maxima = static_cast<Bits*>(arguments.output) + row * arguments.per_row;
    const int64_t at = (warp - row * stretches) * kStretch + threadIdx.x % kWarp;

    Vector<Bits> vectors[kVectorsInFlight];
#pragma unroll
    for (int i = 0; i < kVectorsInFlight; ++i) vectors[i] = input[at + i * kWarp];
    Key largest[kVectorsInFlight] = {};
#pragma unroll
    for (int i = 0; i < kVectorsInFlight; ++i) {
#pragma unroll
      for (const Bits bits : vectors[i].elements) largest[i] = max(largest[i], Key{O::key(bits)});
    }
    int shift = 0;
    for (; 1 << shift < arguments.lanes; ++shift) {
#pragma unroll
      for (Key& key : largest) key = max(key, __shfl_xor_sync(kAllLanes, key, 1 << shift));
    }
    if ((threadIdx.x & (arguments.lanes - 1)) != 0) return;
#pragma unroll
    for (int i = 0; i < kVectorsInFlight; ++i) {
      const int64_t segment = (at + i * kWarp) >> shift;
      if (segment < arguments.per_row) maxima[segment] = largest[i];
    }
  }
};

/// Copies the chosen segments of each row, padded as for SegmentMaxima. One vector for each thread.
template <class O, class Position>
struct GatherSegments {
  using Arguments = SegmentArguments;
  static constexpr int kThreads = kReadThreads;
  static constexpr int kBlocks = 4;

  static __device__ void run(const Arguments& arguments) {
    using Bits = typename O::Bits;
    const int64_t at = int64_t{blockIdx.x} * kThreads + threadIdx.x;
    const int64_t choice = at / arguments.lanes;
    const int64_t row = choice / arguments.per_row;
    if (row >= arguments.rows) return;
    const PaddedRow<Bits, O::kSmallest> input(arguments.input, row, arguments.length);
    const int64_t segment = static_cast<const Position*>(arguments.chosen)[choice];
    static_cast<Vector<Bits>*>(arguments.output)[at] =
        input[segment * arguments.lanes + at % arguments.lanes];
  }
};

}  // namespace wootz::cuda::sort
