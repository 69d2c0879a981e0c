#pragma once

#include "cuda/device/sort_network.cuh"

namespace wootz::cuda::sort {

/// Sorts rows that fit in a block: one warp for 1,024 slots of short rows, or several for one row.
/// Elements that are told apart by a 32-bit key go through the network as keys. For the rest, a
/// word is a digit of the key above the element's slot, which makes the network a stable sort by
/// 18 to 22 bits at a time. Shared memory holds the elements, then a word for each slot.
template <class Element, bool indices>
class BlockSort {
 public:
  using Arguments = BlockArguments;
  static constexpr int kThreads = (1 << kMaxLevels) / kSlots;
  static constexpr int kBlocks = 1;

  static __device__ __forceinline__ void run(const Arguments& arguments) {
    BlockSort(arguments).sort();
  }

 private:
  using Bits = typename Element::Bits;
  using Key = If<sizeof(Bits) == 8, uint64_t, uint32_t>;
  using Keys = Key[kSlots];
  /// When only positions leave, the elements are staged as keys.
  using Staged = If<indices, typename Element::OfKeys, Element>;

  /// Whether a key may be wider than a digit. Such keys often span a small part of their type, so
  /// their digits come from the range in use.
  static constexpr bool kWide = sizeof(Bits) > 2;

  explicit __device__ BlockSort(const Arguments& arguments)
      : arguments_(arguments),
        staged_(reinterpret_cast<Key*>(dynamic_shared)),
        exchange_(reinterpret_cast<uint32_t*>(slots_of(blockDim.x, staged_))),
        slot_bits_(max(arguments.levels, kWarpLevels)),
        first_row_(int64_t{blockIdx.x} << (slot_bits_ - arguments.levels)) {}

  __device__ __forceinline__ void sort() {
    load();
    Keys keys;
    Key lost = 0;
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      const auto bits = static_cast<Bits>(slots_of(threadIdx.x, staged_)[i]);
      keys[i] = Staged::key(bits);
      lost |= Staged::bits(keys[i]) ^ bits;
    }
    if constexpr (!indices && sizeof(Bits) <= 4) {
      // Only -0.0 and NaNs cannot be restored from their keys.
      if (Element::kIntegral || !any_in_block(lost != 0)) {
        sort_words(keys, arguments_.levels, exchange_);
#pragma unroll
        for (Key& key : keys) key = Element::bits(key);
        store<Bits>(keys, [](uint32_t bits) { return bits; });
        return;
      }
    }
    Words origins;
    find_origins(keys, origins);
    if constexpr (indices) {
      store<uint32_t>(origins, [&](uint32_t origin) { return column_of(origin); });
    } else {
      store<Bits>(origins, [&](uint32_t origin) { return staged_[spread(origin)]; });
    }
  }

  __device__ uint32_t column_of(uint32_t slot) const {
    return slot & ((1U << arguments_.levels) - 1);
  }

  /// Goes over the warp's slots side by side, with `visit(i, where, element, present)`.
  template <class T, class Visit>
  __device__ __forceinline__ void for_each_slot(T* data, const Walk& walk, Visit visit) const {
    const int levels = arguments_.levels;
    const int pitch = arguments_.length - walk.first;
    const int rows = min(arguments_.rows - first_row_, int64_t{1} << kWarpLevels);
    // A slot's row and column are the sums of a part for the thread and a part for the step.
    const uint32_t slot = threadIdx.x / kWarp * kWarp * kSlots + threadIdx.x % kWarp;
    const int row = slot >> levels;
    const int column = column_of(slot) - walk.first;
    T* const base = pinned(data + first_row_ * pitch + (row * pitch + column));
    const int where = spread(slot);
    const uint32_t in_row = steps_before(min(pitch - column, 1 << levels)) & ~steps_before(-column);
    const uint32_t present =
        in_row * arguments_.row_starts & steps_before((rows - row) * (1 << levels));
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      visit(i, where + i * (kWarp + 1), base + walk.offsets[i], (present & 1U << i) != 0);
    }
  }

  /// The steps i with i * kWarp < distance, as bits.
  static __device__ uint32_t steps_before(int distance) {
    return (uint64_t{1} << min(max(distance + kWarp - 1, 0) / kWarp, kSlots)) - 1;
  }

  /// Stages the block's rows, padded with the largest element, and finds the range of their keys.
  __device__ __forceinline__ void load() {
    const auto* input = static_cast<const Bits*>(arguments_.input);
    Bits loaded[kSlots];
    for_each_slot(input, arguments_.load, [&](int i, int, const Bits* element, bool present) {
      loaded[i] = present ? *element : Element::kLargest;
    });
    if constexpr (kWide) {
      low_ = order::kLast<Key>;
      high_ = 0;
    }
    for_each_slot(input, arguments_.load, [&](int i, int where, const Bits*, bool present) {
      const Key key = Element::key(loaded[i]);
      staged_[where] = indices ? key : loaded[i];
      if (kWide && present) {
        low_ = min(low_, key);
        high_ = max(high_, key);
      }
    });
    __syncwarp();
  }

  template <class Out, class Convert>
  __device__ __forceinline__ void store(const Words& words, Convert convert) const {
    share(words, exchange_);
    Out results[kSlots];
    auto* output = static_cast<Out*>(arguments_.output);
    for_each_slot(output, arguments_.store,
                  [&](int i, int where, Out*, bool) { results[i] = convert(exchange_[where]); });
    for_each_slot(output, arguments_.store, [&](int i, int, Out* element, bool present) {
      if (present) *element = results[i];
    });
  }

  /// Widens each thread's range of keys to the block's.
  __device__ __forceinline__ void share_range() {
#pragma unroll
    for (int mask = 1; mask < kWarp; mask *= 2) {
      low_ = min(low_, __shfl_xor_sync(kAllLanes, low_, mask));
      high_ = max(high_, __shfl_xor_sync(kAllLanes, high_, mask));
    }
    auto* ranges = reinterpret_cast<Key*>(exchange_);
    if (threadIdx.x % kWarp == 0) {
      ranges[threadIdx.x] = low_;
      ranges[threadIdx.x + 1] = high_;
    }
    __syncthreads();
    for (uint32_t thread = 0; thread < blockDim.x; thread += kWarp) {
      low_ = min(low_, ranges[thread]);
      high_ = max(high_, ranges[thread + 1]);
    }
    __syncthreads();
  }

  /// Finds the slot that each element of the stable sort comes from. The leading digit nearly
  /// always leaves so few ties that some swaps of neighbours finish the job. If not, it sorts by
  /// twice as many digits, from the least significant. No step reorders equal keys.
  __device__ __forceinline__ void find_origins(Keys& keys, Words& origins) {
    int key_bits = 8 * sizeof(Bits);
    if constexpr (kWide) {
      share_range();
      key_bits = __shfl_sync(kAllLanes, 64 - __clzll((high_ - low_) | 1), 0);
    }
    const int digit_bits = kWide ? 32 - slot_bits_ : key_bits;
    // A float64 spends 12 bits on sign and exponent, which leaves a long row too few.
    const bool sparse = !Element::kIntegral && !Element::kComplex && sizeof(Bits) == 8;
    int depth = sparse && slot_bits_ > kWarpLevels + 1 ? 2 * digit_bits : digit_bits;
    int shift = max(key_bits - depth, 0);
#pragma unroll 1
    for (bool moved = false;; moved = true) {
      sort_by_digit(keys, shift, moved, origins);
      if (key_bits <= digit_bits) return;
#pragma unroll
      for (int i = 0; i < kSlots; ++i) keys[i] = Staged::key(staged_[spread(origins[i])]);
      shift += digit_bits;
      if (shift < key_bits) continue;
      if (depth >= key_bits || swap_neighbours(keys, origins)) return;
      depth *= 2;
      shift = max(key_bits - depth, 0);
    }
  }

  /// One stable pass over `origins`, which are set only once the elements have `moved`.
  __device__ __forceinline__ void sort_by_digit(const Keys& keys, int shift, bool moved,
                                                Words& origins) const {
    const uint32_t slots = 1U << slot_bits_;
    Words words;
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      const Key key = kWide ? min(keys[i] - low_, high_ - low_) : keys[i];
      words[i] = static_cast<uint32_t>(key >> shift) * slots + (threadIdx.x * kSlots + i);
    }
    sort_words(words, arguments_.levels, exchange_);
    if (moved) {
      share(origins, exchange_);
#pragma unroll
      for (int i = 0; i < kSlots; ++i) origins[i] = exchange_[spread(words[i] & (slots - 1))];
    } else {
#pragma unroll
      for (int i = 0; i < kSlots; ++i) origins[i] = words[i] & (slots - 1);
    }
    __syncthreads();
  }

  /// Odd-even transposition, for about as long as a pass takes. Says whether the rows are sorted.
  __device__ __forceinline__ bool swap_neighbours(Keys& keys, Words& origins) const {
    const uint32_t thread = threadIdx.x;
    const uint32_t threads = blockDim.x;
    // Each thread's first element, then each thread's last.
    auto* edge_keys = reinterpret_cast<Key*>(exchange_);
    auto* edge_origins = reinterpret_cast<uint32_t*>(edge_keys + 2 * threads);
    const bool has_previous = column_of(thread * kSlots) != 0;
    const bool has_next = column_of((thread + 1) * kSlots) != 0 && thread + 1 < threads;
    const uint32_t previous = threads + thread - 1;
    const uint32_t next = thread + 1;
    // Bit i says that slot i goes on with the row of the slot before it.
    const int levels = arguments_.levels;
    const uint32_t joined = levels < kThreadLevels ? ~(~0U / ((1U << (1 << levels)) - 1)) : ~0U;
    const auto descends = [&](int i) { return (keys[i - 1] > keys[i]) & (joined >> i & 1); };
    const auto swap_from = [&](int start) {
#pragma unroll
      for (int i = start; i < kSlots; i += 2) {
        const bool swap = descends(i);
        swap_if(swap, keys[i - 1], keys[i]);
        swap_if(swap, origins[i - 1], origins[i]);
      }
    };
#pragma unroll 1
    for (int round = 0;; ++round) {
      swap_from(1);
      edge_keys[thread] = keys[0];
      edge_keys[threads + thread] = keys[kSlots - 1];
      edge_origins[thread] = origins[0];
      edge_origins[threads + thread] = origins[kSlots - 1];
      __syncthreads();
      bool unsorted = has_next && keys[kSlots - 1] > edge_keys[next];
#pragma unroll
      for (int i = 2; i < kSlots; i += 2) unsorted |= descends(i);
      if (has_previous && edge_keys[previous] > keys[0]) {
        keys[0] = edge_keys[previous];
        origins[0] = edge_origins[previous];
      }
      if (has_next && keys[kSlots - 1] > edge_keys[next]) {
        keys[kSlots - 1] = edge_keys[next];
        origins[kSlots - 1] = edge_origins[next];
      }
      if (!any_in_block(unsorted)) return true;
      if (round == levels) return false;
      swap_from(2);
    }
  }

  /// A barrier. The warp's vote shows the compiler that a branch on the result does not diverge.
  static __device__ bool any_in_block(bool condition) {
    return __all_sync(kAllLanes, __syncthreads_or(condition));
  }

  template <class T>
  static __device__ void swap_if(bool swap, T& a, T& b) {
    const T first = swap ? b : a;
    b = swap ? a : b;
    a = first;
  }

  const Arguments& arguments_;
  Key* const staged_;
  uint32_t* const exchange_;
  const int slot_bits_;
  const int64_t first_row_;
  Key low_ = 0;
  Key high_ = 0;
};

}  // namespace wootz::cuda::sort
