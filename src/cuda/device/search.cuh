#pragma once

#include "cuda/device/search_arguments.cuh"
#include "scalar/lookup.h"

// core/routines/search.h. A value's bucket names a window of the table, which is then bisected.
namespace wootz::cuda::search {

using lookup::Answer;

/// The entries that fall in a bucket.
template <class Place>
struct alignas(2 * sizeof(Place)) Window {
  Place begin;
  Place end;
};

/// A table and its windows, in shared or global memory. A Place holds the number of entries.
template <class T, class Place>
class Table {
 public:
  using Index = scalar::If<sizeof(Place) == 8, uint64_t, uint32_t>;

  Table(const T* entries, Window<Place>* windows, const Arguments& arguments)
      : entries_(entries), windows_(windows), size_(arguments.entries), last_(entries[size_ - 1]) {
    // A few outliers, infinities among them, would otherwise leave most buckets empty.
    const Index outliers = size_ / 256;
    if (arguments.buckets == 1) return;
    buckets_ = {entries[outliers], entries[size_ - 1 - outliers], arguments.buckets};
  }

  /// Writes where a bucket's window begins, which is where the one before it ends.
  __forceinline__ void mark(int bucket, int buckets) const {
    const Index place = bisect(0, size_, [&](T entry) { return buckets_.of(entry) < bucket; });
    windows_[bucket].begin = place;
    if (bucket > 0) windows_[bucket - 1].end = place;
    if (bucket == buckets - 1) windows_[bucket].end = size_;
  }

  /// For a histogram it gives the bin, and `size - 1` or more if there is none.
  template <Answer answer>
  __forceinline__ Index find(T value) const {
    Window<Place> window{0, Place(size_)};
    // Shared memory always has windows.
    if (sizeof(Place) == 2 || buckets_.is_cut()) window = windows_[buckets_.of(value)];
    if constexpr (scalar::kIsFloat<T> && (answer == Answer::left || answer == Answer::right)) {
      if (value != value) {
        return answer == Answer::right
                   ? size_
                   : bisect(window.begin, size_, [](T entry) { return entry == entry; });
      }
    }
    const Index place = bisect(window.begin, window.end,
                               [&](T entry) { return lookup::precedes<answer>(entry, value); });
    if constexpr (answer == Answer::member) {
      return place < window.end && equal(entries_[place], value);
    } else if constexpr (answer == Answer::histogram) {
      return value <= last_ ? min(place, size_ - 1) - 1 : size_;
    } else {
      return place;
    }
  }

 private:
  static bool equal(complex64_t a, complex64_t b) { return a.re == b.re && a.im == b.im; }
  static bool equal(auto a, auto b) { return a == b; }

  __forceinline__ Index bisect(Index begin, Index end, auto precedes) const {
    while (begin < end) {
      const Index middle = begin + (end - begin) / 2;
      const bool passed = precedes(entries_[middle]);
      begin = passed ? middle + 1 : begin;
      end = passed ? end : middle;
    }
    return begin;
  }

  const T* entries_;
  Window<Place>* windows_;
  Index size_;
  T last_;
  lookup::Buckets<T> buckets_;
};

/// Looks up tiles of `items` values to a thread. A histogram's answers are counted in `out`.
template <Answer answer, int threads, int items, class T, class Place, class Out>
__forceinline__ void find_all(const Table<T, Place>& table, const Arguments& arguments, Out* out) {
  constexpr int kTile = threads * items;
  for (int64_t first = int64_t(blockIdx.x) * kTile + threadIdx.x; first < arguments.count;
       first += int64_t(gridDim.x) * kTile) {
    const int left = min(arguments.count - first, int64_t(kTile));
    const T* in = static_cast<const T*>(arguments.values) + first;
    T values[items];
#pragma unroll
    for (int i = 0; i < items; ++i) {
      if (i * threads < left) values[i] = in[i * threads];
    }
#pragma unroll
    for (int i = 0; i < items; ++i) {
      if (i * threads >= left) break;
      const auto found = table.template find<answer>(values[i]);
      if constexpr (answer != Answer::histogram) {
        out[first + i * threads] = found;
      } else if (found < decltype(found)(arguments.entries - 1)) {
        atomicAdd(out + found, Out(1));
      }
    }
  }
}

/// Each block makes its own table and windows, and its own counts, in that order in shared memory.
template <Answer answer, class T, class Out, int threads, int items>
__forceinline__ void in_shared_memory(const Arguments& arguments) {
  extern __shared__ uint64_t shared[];
  const int size = arguments.entries;
  auto* entries = reinterpret_cast<T*>(shared);
  auto* windows = reinterpret_cast<Window<uint16_t>*>(entries + size);
  auto* counts = reinterpret_cast<uint32_t*>(windows + arguments.buckets);
  auto* out = static_cast<Out*>(arguments.output);
  for (int i = threadIdx.x; i < size; i += threads) {
    entries[i] = static_cast<const T*>(arguments.table)[i];
    if constexpr (answer == Answer::histogram) counts[i] = 0;
  }
  __syncthreads();
  const Table<T, uint16_t> table(entries, windows, arguments);
  for (int i = threadIdx.x; i < arguments.buckets; i += threads) table.mark(i, arguments.buckets);
  __syncthreads();
  if constexpr (answer != Answer::histogram) {
    find_all<answer, threads, items>(table, arguments, out);
  } else {
    find_all<answer, threads, items>(table, arguments, counts);
    __syncthreads();
    for (int i = threadIdx.x; i < size - 1; i += threads) {
      if (counts[i] != 0) atomicAdd(out + i, Out(counts[i]));
    }
  }
}

template <class T, class Place>
__forceinline__ Table<T, Place> global_table(const Arguments& arguments) {
  return {static_cast<const T*>(arguments.table), static_cast<Window<Place>*>(arguments.windows),
          arguments};
}

template <class T, class Place, int threads>
__forceinline__ void mark_windows(const Arguments& arguments) {
  const int bucket = blockIdx.x * threads + threadIdx.x;
  if (bucket < arguments.buckets) global_table<T, Place>(arguments).mark(bucket, arguments.buckets);
}

template <Answer answer, class T, class Out, class Place, int threads>
__forceinline__ void in_global_memory(const Arguments& arguments) {
  find_all<answer, threads, 1>(global_table<T, Place>(arguments), arguments,
                               static_cast<Out*>(arguments.output));
}

}  // namespace wootz::cuda::search
