#pragma once

#include "cuda/device/scatter_bins.cuh"

// Partitions the updates by window of the target, then folds each bucket in shared memory. The
// order inside a run varies from launch to launch, but the runs do not, and pieces are cut between
// runs. Positions fit in 31 bits.
namespace wootz::cuda::scatter {

inline constexpr unsigned kAllLanes = ~0U;

/// Calls `put(i, sum of get(j) for j < i)` for each i below `count`, and returns the whole sum.
/// `put(i, ...)` may change what `get(i)` gives. A barrier must come between two calls.
template <int kThreads, class Get, class Put>
unsigned block_scan(int count, Get get, Put put) {
  __shared__ unsigned warp_sums[kWarp];
  const int lane = threadIdx.x % kWarp;
  const auto warp_scan = [lane](unsigned sum) {
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const unsigned before = __shfl_up_sync(kAllLanes, sum, distance);
      if (lane >= distance) sum += before;
    }
    return sum;
  };
  const int run = (count + kThreads - 1) / kThreads;
  const int begin = threadIdx.x * run;
  const int end = smaller(count, begin + run);
  unsigned own = 0;

#pragma unroll 1
  for (int i = begin; i < end; ++i) own += get(i);
  const unsigned in_warp = warp_scan(own);
  if (lane == kWarp - 1) warp_sums[threadIdx.x / kWarp] = in_warp;
  __syncthreads();
  const unsigned warp_sum = lane < kThreads / kWarp ? warp_sums[lane] : 0;
  const unsigned warps = warp_scan(warp_sum);
  unsigned sum = __shfl_sync(kAllLanes, warps - warp_sum, threadIdx.x / kWarp) + in_warp - own;

#pragma unroll 1
  for (int i = begin; i < end; ++i) {
    const unsigned value = get(i);
    put(i, sum);
    sum += value;
  }
  return __shfl_sync(kAllLanes, warps, kWarp - 1);
}

/// The slot, or for -1 the first of an extra bucket that is dropped. It saves a branch.
inline int slot_or_spare(const Buckets& plan, int slot) {
  return smaller<unsigned>(slot, plan.buckets * plan.width);
}

/// Leaves the length of each run in `plan.runs`.
template <class In>
void count_runs(const In& in, const Buckets& plan) {
  clear_shared(plan.buckets + 1);
  __syncthreads();
  const int begin = blockIdx.x * plan.chunk;
  in.template for_each<kBinThreads, kBinItems>(
      begin, smaller(in.positions(), begin + plan.chunk), [&](int, int slot, auto) {
        atomicAdd(shared_words + plan.by_width.divide(slot_or_spare(plan, slot)), 1U);
      });
  __syncthreads();
  for (int bucket = threadIdx.x; bucket < plan.buckets; bucket += kBinThreads) {
    plan.runs[blockIdx.x * plan.buckets + bucket] = shared_words[bucket];
  }
}

/// Turns the lengths of runs into their starts. A block takes 32 buckets, and a warp some chunks.
template <class In>
void place_runs(const In&, const Buckets& plan) {
  constexpr int kWarps = kBinThreads / kWarp;
  __shared__ unsigned sums[kWarps][kWarp];
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  const int bucket = blockIdx.x * kWarp + lane;
  const int run = (plan.chunks + kWarps - 1) / kWarps;
  const int end = bucket < plan.buckets ? smaller(plan.chunks, (warp + 1) * run) : 0;
  unsigned sum = 0;
  for (int chunk = warp * run; chunk < end; ++chunk)
    sum += plan.runs[chunk * plan.buckets + bucket];
  sums[warp][lane] = sum;
  __syncthreads();
  unsigned start = 0;
  for (int before = 0; before < warp; ++before) start += sums[before][lane];
  for (int chunk = warp * run; chunk < end; ++chunk) {
    const unsigned length = plan.runs[chunk * plan.buckets + bucket];
    plan.runs[chunk * plan.buckets + bucket] = start;
    start += length;
  }
  if (warp == kWarps - 1 && bucket < plan.buckets)
    plan.runs[plan.chunks * plan.buckets + bucket] = start;
}

inline unsigned bucket_size(const Buckets& plan, int bucket) {
  return plan.runs[plan.chunks * plan.buckets + bucket];
}

/// The pieces of a bucket, or 0 if one block folds it all.
inline unsigned split_count(const Buckets& plan, int bucket) {
  const unsigned size = bucket_size(plan, bucket);
  return size > plan.piece ? (size - 1) / plan.piece + 1 : 0;
}

/// Writes a chunk's runs. Each tile is first sorted in shared memory, so that a warp's stores fall
/// into few sectors. The first block also fills `plan.starts` and `plan.splits`.
template <int kThreads, int kItems, class In>
void write_runs(const In& in, const Buckets& plan) {
  using Payload = typename Bins<In>::Payload;
  constexpr int kTile = kThreads * kItems;

  auto* payloads = reinterpret_cast<Payload*>(shared_words);
  auto* keys = reinterpret_cast<unsigned*>(payloads + kTile);  // The bucket, then 16 bits of bin.
  unsigned* counts = keys + kTile;
  unsigned* cursors = counts + plan.buckets + 1;  // Into the tile.
  unsigned* shifts = cursors + plan.buckets + 1;  // From the tile to the records.

  const int begin = blockIdx.x * plan.chunk;
  const int end = smaller(in.positions(), begin + plan.chunk);
  typename In::template Batch<kItems> batch;
  in.fetch(batch, begin + threadIdx.x, kThreads, end);
  if (threadIdx.x == 0) counts[plan.buckets] = 0;
  block_scan<kThreads>(
      plan.buckets, [&](int bucket) { return bucket_size(plan, bucket); },
      [&](int bucket, unsigned start) {
        counts[bucket] = cursors[bucket] = 0;
        shifts[bucket] = start + plan.runs[blockIdx.x * plan.buckets + bucket];
        if (blockIdx.x == 0) plan.starts[bucket] = start;
      });
  __syncthreads();
  if (blockIdx.x == 0) {
    const unsigned splits = block_scan<kThreads>(
        plan.buckets, [&](int bucket) { return split_count(plan, bucket); },
        [&](int bucket, unsigned before) { plan.splits[bucket] = before; });
    if (threadIdx.x == 0) plan.splits[plan.buckets] = splits;
  }

  for (int tile = begin; tile < end; tile += kTile) {
    const int first = tile + threadIdx.x;
    int mine[kItems];
    in.locate(mine, batch.indices, first, kThreads, end);
    each<kItems>([&](int k) {
      const int slot = slot_or_spare(plan, mine[k]);
      const int bucket = plan.by_width.divide(slot);
      mine[k] = slot + bucket * (kMaxWindow - plan.width);
      atomicAdd(counts + bucket, 1U);
    });
    __syncthreads();
    block_scan<kThreads>(
        plan.buckets + 1, [&](int bucket) { return counts[bucket]; },
        [&](int bucket, unsigned start) {
          shifts[bucket] += cursors[bucket] - start;
          cursors[bucket] = start;
          counts[bucket] = 0;
        });
    __syncthreads();
    // With sorted indices whole warps go to one bucket, and claim their places at once.
    const int leader = __shfl_sync(kAllLanes, mine[0], 0);
    int differing = 0;
    each<kItems>([&](int k) { differing |= mine[k] ^ leader; });
    const auto place = [&](int k, unsigned at) {
      keys[at] = mine[k];
      payloads[at] = Bins<In>::payload(batch.values[k], first + k * kThreads);
    };
    if (__all_sync(kAllLanes, differing < kMaxWindow)) {
      const int lane = threadIdx.x % kWarp;
      unsigned at = lane == 0 ? atomicAdd(cursors + (leader >> 16), unsigned{kWarp * kItems}) : 0;
      at = __shfl_sync(kAllLanes, at, 0) + lane;
      each<kItems>([&](int k) { place(k, at + k * kWarp); });
    } else {
      constexpr int kInFlight = smaller(kItems, 4);
      each<kItems / kInFlight>([&](int group) {
        unsigned at[kInFlight];
        each<kInFlight>(
            [&](int k) { at[k] = atomicAdd(cursors + (mine[group * kInFlight + k] >> 16), 1U); });
        each<kInFlight>([&](int k) { place(group * kInFlight + k, at[k]); });
      });
    }
    if (tile + kTile < end) in.fetch(batch, first + kTile, kThreads, end);
    __syncthreads();
    const int size = cursors[plan.buckets - 1];
#pragma unroll 4
    for (int at = threadIdx.x; at < size; at += kThreads) {
      const unsigned key = keys[at];
      const unsigned record = shifts[key >> 16] + at;
      plan.bins[record] = key;
      static_cast<Payload*>(plan.payloads)[record] = payloads[at];
    }
  }
}

/// The first i in [0, count] for which `reached(i)` holds, given that it holds from then on.
template <class Reached>
int first_reached(int count, Reached reached) {
  int low = 0;
  while (low < count) {
    const int middle = (low + count) / 2;
    if (reached(middle)) {
      count = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/// The bucket that a piece of the split buckets belongs to.
inline int bucket_of_split(const Buckets& plan, unsigned split) {
  return first_reached(plan.buckets, [&](int bucket) { return plan.splits[bucket + 1] > split; });
}

/// Puts this thread's records from `first` on, while a whole batch is left. Returns the next.
template <int kItems, class Bins, class Payload>
__forceinline__ int put_records(Bins& bins, const unsigned short* record_bins,
                                const Payload* payloads, int first, int end) {
#pragma unroll 1
  for (; first + (kItems - 1) * kBinThreads < end; first += kItems * kBinThreads) {
    int where[kItems];
    Payload what[kItems];
    each<kItems>([&](int k) {
      where[k] = (record_bins + first)[k * kBinThreads];
      what[k] = (payloads + first)[k * kBinThreads];
    });
    each<kItems>([&](int k) { bins.put(where[k], what[k]); });
  }
  return first;
}

/// The first `max_splits` blocks take the pieces of split buckets, and the rest a bucket each.
template <class In>
void fold_buckets(const In& in, const Buckets& plan) {
  using Payload = typename Bins<In>::Payload;
  int bucket = blockIdx.x - plan.max_splits;
  int begin = 0;
  int end = 0;
  typename In::Fold::State* partials = nullptr;
  if (bucket >= 0) {
    end = bucket_size(plan, bucket);
    if (end == 0 || end > plan.piece) return;
  } else {
    if (blockIdx.x >= plan.splits[plan.buckets]) return;
    bucket = bucket_of_split(plan, blockIdx.x);
    const auto cut = [&](unsigned piece) {
      const auto start = [&](int chunk) { return plan.runs[chunk * plan.buckets + bucket]; };
      return start(first_reached(plan.chunks,
                                 [&](int chunk) { return start(chunk) >= piece * plan.piece; }));
    };
    begin = cut(blockIdx.x - plan.splits[bucket]);
    end = cut(blockIdx.x - plan.splits[bucket] + 1);
    partials = static_cast<decltype(partials)>(plan.partials) + int64_t{blockIdx.x} * plan.width;
  }
  const unsigned short* record_bins = plan.bins + plan.starts[bucket];
  const Payload* payloads = static_cast<const Payload*>(plan.payloads) + plan.starts[bucket];
  const int first_slot = bucket * plan.width;
  const Window<In> window{in.target() + first_slot, partials,
                          smaller(plan.width, in.slots() - first_slot)};
  fold_window<In>(in, window, 1, 0, [&](auto& bins) {
    int first = begin + threadIdx.x;
    first = put_records<kBinItems>(bins, record_bins, payloads, first, end);
    first = put_records<2>(bins, record_bins, payloads, first, end);
    put_records<1>(bins, record_bins, payloads, first, end);
  });
}

/// The blocks that folded the pieces of a bucket now share out its slots.
template <class In>
void merge_buckets(const In& in, const Buckets& plan) {
  if (blockIdx.x >= plan.splits[plan.buckets]) return;
  const int bucket = bucket_of_split(plan, blockIdx.x);
  const int64_t first_piece = plan.splits[bucket];
  const int pieces = split_count(plan, bucket);
  const int width = smaller(plan.width, in.slots() - bucket * plan.width);
  const int run = ((width - 1) / pieces / kWarp + 1) * kWarp;
  const int bin = (blockIdx.x - first_piece) * run;
  if (bin >= width) return;
  const auto* partials = static_cast<typename In::Fold::State*>(plan.partials);
  merge_pieces<In>(in.target() + bucket * plan.width + bin,
                   partials + first_piece * plan.width + bin, smaller(run, width - bin), pieces,
                   plan.width);
}

}  // namespace wootz::cuda::scatter
