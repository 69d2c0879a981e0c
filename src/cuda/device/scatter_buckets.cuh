#pragma once

#include "cuda/device/scatter_bins.cuh"

// Partitions each tile of the updates by window of the target, then folds each window's runs in
// shared memory. Tiles are written whole, since memory is slow to take scattered parts of sectors
// and quick to give them. The order inside a run varies from launch to launch, but its records do
// not. Positions fit in 31 bits.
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

/// Sorts each tile of a chunk in shared memory, and writes its records and where its runs start.
/// Runs are padded to whole quads, with records that land in no bin.
template <int kThreads, int kItems, class In>
void write_runs(const In& in, const Buckets& plan) {
  using Payload = typename Bins<In>::Payload;
  constexpr int kTile = kThreads * kItems;
  // Bad indices and positions past the end go to a last bucket that is dropped. It saves a branch.
  const int buckets = plan.buckets + 1;
  auto* payloads = reinterpret_cast<Payload*>(shared_words);
  auto* bins = reinterpret_cast<unsigned short*>(payloads + plan.pitch * kQuad);
  auto* counts = reinterpret_cast<unsigned*>(bins + plan.pitch * kQuad);
  unsigned* cursors = counts + buckets;
  unsigned* chunk_sizes = cursors + buckets;

  const int end = in.positions();
  const int last_tile = smaller<int>(plan.tiles, (blockIdx.x + 1) * plan.chunk_tiles) - 1;
  int tile = blockIdx.x * plan.chunk_tiles;
  typename In::template Batch<kItems> batch;
  in.fetch(batch, tile * kTile + threadIdx.x, kThreads, end);
  for (int bucket = threadIdx.x; bucket < buckets; bucket += kThreads) {
    counts[bucket] = chunk_sizes[bucket] = 0;
  }
  __syncthreads();

  for (; tile <= last_tile; ++tile) {
    const int first = tile * kTile + threadIdx.x;
    int keys[kItems];  // The slot; then the bucket, above 16 bits of bin.
    in.locate(keys, batch.indices, first, kThreads, end);
    each<kItems>([&](int k) {
      const int slot = smaller<unsigned>(keys[k], plan.buckets * plan.width);
      const int bucket = plan.by_width.divide(slot);
      keys[k] = slot + bucket * ((1 << 16) - plan.width);
      atomicAdd(counts + bucket, 1U);
    });
    __syncthreads();
    block_scan<kThreads>(
        buckets, [&](int bucket) { return (counts[bucket] + kQuad - 1) / kQuad; },
        [&](int bucket, unsigned quad) {
          const unsigned count = counts[bucket];
          plan.runs[int64_t{tile} * buckets + bucket] = quad;
          cursors[bucket] = quad * kQuad;
          chunk_sizes[bucket] += count;
          counts[bucket] = 0;
          if (count % kQuad == 0) return;
          reinterpret_cast<Quad<unsigned short>*>(bins)[quad + count / kQuad] = {
              kMaxWindow, kMaxWindow, kMaxWindow, kMaxWindow};
          reinterpret_cast<Quad<Payload>*>(payloads)[quad + count / kQuad] = {};
        });
    __syncthreads();

    const auto place = [&](int k, unsigned at) {
      bins[at] = keys[k];
      payloads[at] = Bins<In>::payload(batch.values[k], first + k * kThreads);
    };
    // With sorted indices whole warps go to one bucket, and claim their places at once.
    const int leader = __shfl_sync(kAllLanes, keys[0], 0);
    int differing = 0;
    each<kItems>([&](int k) { differing |= keys[k] ^ leader; });
    if (__all_sync(kAllLanes, differing >> 16 == 0)) {
      const int lane = threadIdx.x % kWarp;
      unsigned at = lane == 0 ? atomicAdd(cursors + (leader >> 16), unsigned{kWarp * kItems}) : 0;
      at = __shfl_sync(kAllLanes, at, 0) + lane;
      each<kItems>([&](int k) { place(k, at + k * kWarp); });
    } else {
      constexpr int kInFlight = smaller(kItems, 4);
      each<kItems / kInFlight>([&](int group) {
        unsigned at[kInFlight];
        each<kInFlight>(
            [&](int k) { at[k] = atomicAdd(cursors + (keys[group * kInFlight + k] >> 16), 1U); });
        each<kInFlight>([&](int k) { place(group * kInFlight + k, at[k]); });
      });
    }
    if (tile < last_tile) in.fetch(batch, first + kTile, kThreads, end);
    __syncthreads();

    const int quads = (cursors[plan.buckets - 1] + kQuad - 1) / kQuad;
    const auto write_out = [&]<class T>(void* records, const T* staged) {
      Quad<T>* out = static_cast<Quad<T>*>(records) + int64_t{tile} * plan.pitch;
#pragma unroll 1
      for (int quad = threadIdx.x; quad < quads; quad += kThreads) {
        out[quad] = reinterpret_cast<const Quad<T>*>(staged)[quad];
      }
    };
    write_out(plan.bins, bins);
    write_out(plan.payloads, payloads);
  }
  for (int bucket = threadIdx.x; bucket < plan.buckets; bucket += kThreads) {
    plan.chunk_sizes[blockIdx.x * plan.buckets + bucket] = chunk_sizes[bucket];
  }
}

inline unsigned chunk_start(const Buckets& plan, int chunk, int bucket) {
  return plan.chunk_starts[chunk * plan.buckets + bucket];
}

/// The pieces of a bucket, or 0 if one block folds it all.
inline unsigned split_count(const Buckets& plan, int bucket) {
  const unsigned size = chunk_start(plan, plan.chunks, bucket);
  return size > plan.piece ? (size - 1) / plan.piece + 1 : 0;
}

/// One block sums the chunks' sizes, and numbers the pieces of the buckets that need splitting.
template <class In>
void plan_splits(const In&, const Buckets& plan) {
  constexpr int kInFlight = 32;
  for (int bucket = threadIdx.x; bucket < plan.buckets; bucket += kBinThreads) {
    unsigned start = 0;
    for (int chunk = 0; chunk <= plan.chunks; chunk += kInFlight) {
      unsigned sizes[kInFlight];
      each<kInFlight>([&](int k) {
        sizes[k] = plan.chunk_sizes[smaller(chunk + k, plan.chunks - 1) * plan.buckets + bucket];
      });
      each<kInFlight>([&](int k) {
        if (chunk + k <= plan.chunks)
          plan.chunk_starts[(chunk + k) * plan.buckets + bucket] = start;
        start += sizes[k];
      });
    }
  }
  __syncthreads();
  const unsigned splits = block_scan<kBinThreads>(
      plan.buckets, [&](int bucket) { return split_count(plan, bucket); },
      [&](int bucket, unsigned before) { plan.splits[bucket] = before; });
  if (threadIdx.x == 0) plan.splits[plan.buckets] = splits;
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

/// Puts a bucket's runs of `count` tiles, at most `plan.staged_runs`. The block numbers their quads
/// in one sequence and deals them out, so it stays busy whatever the runs' lengths.
template <class Bins>
void put_runs(Bins& bins, const Buckets& plan, int bucket, int first_tile, int count) {
  using Payload = typename Bins::Payload;
  constexpr int kQuads = sizeof(Payload) > 4 ? 1 : 2;
  unsigned* numbers = shared_words + Bins::kWords * bins.layout.size;  // Of each run's first quad.
  unsigned* shifts = numbers + plan.staged_runs;                       // From number to address.
  const int listed = count == 1 ? 1 : 1 << (32 - __clz(count - 1));
#pragma unroll 4
  for (int run = threadIdx.x; run < listed; run += kBinThreads) {
    const int tile = first_tile + smaller(run, count - 1);
    const unsigned short* starts = plan.runs + int64_t{tile} * (plan.buckets + 1) + bucket;
    const unsigned start = starts[0];
    const unsigned end = starts[1];
    numbers[run] = run < count ? end - start : 0;
    shifts[run] = static_cast<unsigned>(tile) * plan.pitch + start;
  }
  __syncthreads();
  const unsigned quads = block_scan<kBinThreads>(
      listed, [&](int run) { return numbers[run]; },
      [&](int run, unsigned number) {
        numbers[run] = number;
        shifts[run] -= number;
      });
  __syncthreads();

  struct Records {
    uint64_t bins[kQuads];  // Unpacking them here would wait for the load.
    Quad<Payload> payloads[kQuads];
  };
  const auto fetch = [&](unsigned first) {
    unsigned number[kQuads];
    const unsigned* run[kQuads];
    each<kQuads>([&](int k) {
      number[k] = smaller(first + k * kBinThreads, quads - 1);
      run[k] = numbers;
    });
#pragma unroll 1
    for (int step = listed / 2; step > 0; step /= 2) {
      each<kQuads>([&](int k) { run[k] += run[k][step] <= number[k] ? step : 0; });
    }
    Records records;
    each<kQuads>([&](int k) {
      const unsigned address = shifts[run[k] - numbers] + number[k];
      records.bins[k] = static_cast<const uint64_t*>(plan.bins)[address];
      records.payloads[k] = static_cast<const Quad<Payload>*>(plan.payloads)[address];
    });
    return records;
  };
  Records next;
  if (threadIdx.x < quads) next = fetch(threadIdx.x);
  for (unsigned first = threadIdx.x; first < quads; first += kQuads * kBinThreads) {
    const Records records = next;
    if (first + kQuads * kBinThreads < quads) next = fetch(first + kQuads * kBinThreads);
    each<kQuads>([&](int k) {
      Quad<unsigned> where;
      each<kQuad>([&](int lane) { where.at[lane] = records.bins[k] >> (16 * lane) & 0xFFFF; });
      if (first + k * kBinThreads < quads) bins.put(where, records.payloads[k]);
    });
  }
  __syncthreads();
}

/// The first `max_splits` blocks take the pieces of split buckets, and the rest a bucket each.
template <class In>
void fold_buckets(const In& in, const Buckets& plan) {
  int bucket = blockIdx.x - plan.max_splits;
  int begin = 0;
  int end = plan.tiles;
  typename In::Fold::State* partials = nullptr;
  if (bucket >= 0) {
    const unsigned size = chunk_start(plan, plan.chunks, bucket);
    if (size == 0 || size > plan.piece) return;
  } else {
    if (blockIdx.x >= plan.splits[plan.buckets]) return;
    bucket = bucket_of_split(plan, blockIdx.x);
    const auto cut = [&](unsigned piece) {
      const int chunk = first_reached(plan.chunks, [&](int chunk) {
        return chunk_start(plan, chunk, bucket) >= piece * plan.piece;
      });
      return smaller(plan.tiles, chunk * plan.chunk_tiles);
    };
    begin = cut(blockIdx.x - plan.splits[bucket]);
    end = cut(blockIdx.x - plan.splits[bucket] + 1);
    partials = static_cast<decltype(partials)>(plan.partials) + int64_t{blockIdx.x} * plan.width;
  }
  const int first_slot = bucket * plan.width;
  const Window<In> window{in.target() + first_slot, partials,
                          smaller(plan.width, in.slots() - first_slot)};
  fold_window<In>(in, window, 1, 0, [&](auto& bins) {
    for (int tile = begin; tile < end; tile += plan.staged_runs) {
      put_runs(bins, plan, bucket, tile, smaller(plan.staged_runs, end - tile));
    }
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
