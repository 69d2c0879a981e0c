#pragma once

#include "cuda/device/sort_keys.cuh"

// A radix sort of any number of long rows, after Adinets and Merrill's Onesweep: one read counts
// all digits, and then each pass reads and writes the rows once.
namespace wootz::cuda::sort {

/// Counts each digit of each row's keys. The last digit's count is too high, and is never used.
template <class O, class Count>
struct CountDigits {
  using Arguments = CountArguments;
  static constexpr int kThreads = kReadThreads;
  static constexpr int kBlocks = 4;

  static __device__ void run(const Arguments& arguments) {
    using Bits = typename O::Bits;
    constexpr int kPasses = sizeof(Bits);
    __shared__ uint32_t counts[kPasses * kDigits];
    for (int i = threadIdx.x; i < kPasses * kDigits; i += kThreads) counts[i] = 0;
    __syncthreads();
    for_each_key<O>(arguments.chunks, [&](Bits key) {
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        atomicAdd(&counts[pass * kDigits + (key >> pass * kDigitBits) % kDigits], 1U);
      }
    });
    __syncthreads();
    const int64_t row = blockIdx.x / arguments.chunks.count;
    Count* totals = static_cast<Count*>(arguments.totals) + row * kPasses * kDigits;
    for (int i = threadIdx.x; i < kPasses * kDigits; i += kThreads) {
      if (counts[i] != 0) atomicAdd(&totals[i], Count{counts[i]});
    }
  }
};

/// The lanes of the warp whose digit equals this lane's. Votes take less time than `match.any`.
template <int bits>
__device__ __forceinline__ uint32_t lanes_with(uint32_t digit) {
  const uint32_t ones = opaque_ones();
  uint32_t lanes = kAllLanes;
#pragma unroll
  for (int bit = 0; bit < bits; bit += 2) {
    // ptxas turns a register's bits into predicates at once, and can run out of them with seven.
    const int gap = bit / 4 * 4;
    uint32_t same[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      asm volatile(
          "{ .reg .pred set; .reg .b32 masked; and.b32 masked, %1, %2; setp.ne.u32 set, masked, 0;"
          "  vote.sync.ballot.b32 %0, set, 0xffffffff; @!set mad.lo.u32 %0, %0, %3, %3; }"
          : "=&r"(same[i])
          : "r"(digit << gap), "r"(1U << (gap + bit + i)), "r"(ones));
    }
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(lanes) : "r"(same[0]), "r"(same[1]));
  }
  return lanes;
}

/// A stable pass by one digit. A block orders a tile in shared memory, learns from the tiles before
/// it where each digit's run belongs, and stores the runs. Positions go with the words: to an array
/// of their own, or with `pack` into the word, above what is left of the key. `Count` has two bits
/// to spare. Dynamic shared memory holds a tile of words, one of positions, and each warp's counts.
template <class O, Role role, Source source, bool pack, class OutWord, class Position, class Count,
          int items>
class Pass {
 public:
  using Arguments = PassArguments;
  static constexpr int kThreads = kPassThreads;
  static constexpr int kBlocks = kPassBlocks;

  static __device__ __forceinline__ void run(const Arguments& arguments) {
    // Tiles are handed out in the order that blocks start, so a block waits only for running ones.
    __shared__ uint32_t ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(arguments.ticket, 1U);
    __syncthreads();
    Pass(arguments, ticket).sweep();
  }

 private:
  using Word = typename O::Bits;
  using Held = If<sizeof(Word) == 8, uint64_t, uint32_t>;
  /// An implied position is kept relative to the tile.
  using Carried = If<source == Source::loaded, Position, uint16_t>;

  static constexpr int kBits = role == Role::sides ? kSideBits : kDigitBits;
  static constexpr int kRadix = 1 << kBits;
  static constexpr int kWarps = kThreads / kWarp;
  static constexpr int kTile = kThreads * items;
  static_assert(kThreads >= kRadix && kTile <= 1 << 16);
  /// Whether a digit is worth a register between counting and placing.
  static constexpr bool kKeepDigits = role != Role::keys && sizeof(Word) < 8;

  // A link is a count above a state. Odd passes flip the state's high bit, so that the links that
  // the pass before left complete read as empty.
  static constexpr uint32_t kEmpty = 0;
  static constexpr uint32_t kOwn = 1;       ///< The count of this tile alone.
  static constexpr uint32_t kComplete = 2;  ///< Where the next tile's run starts.

  __device__ Pass(const Arguments& arguments, uint32_t ticket)
      : arguments_(arguments),
        row_(ticket / arguments.tiles),
        tile_(ticket % arguments.tiles),
        start_(int64_t{tile_} * kTile),
        size_(min(arguments.length - start_, int64_t{kTile})),
        link_(static_cast<Count*>(arguments.links) + int64_t{ticket} * kRadix + threadIdx.x) {
    if constexpr (role == Role::sides) {
      low_ = arguments.pivots[row_].low;
      high_ = arguments.pivots[row_].high;
    }
  }

  static __device__ Word* words() { return reinterpret_cast<Word*>(dynamic_shared); }
  static __device__ Carried* carried() { return reinterpret_cast<Carried*>(words() + kTile); }
  static __device__ uint32_t* counts(int warp) {
    return reinterpret_cast<uint32_t*>(carried() + (source == Source::none ? 0 : kTile)) +
           warp * kRadix;
  }

  __device__ uint32_t digit_of(Held word) const {
    if constexpr (role == Role::keys) return word % kRadix;
    const Held key = O::key(word);
    if constexpr (role == Role::values) return (key >> arguments_.shift) % kRadix;
    return (key >= low_) + (key > high_);
  }

  __device__ __forceinline__ void sweep() const {
    __shared__ Count offsets[kRadix];
    const int lane = threadIdx.x % kWarp;
    const int warp = threadIdx.x / kWarp;
    const int slot = warp * items * kWarp + lane;
    const bool busy = __all_sync(kAllLanes, warp * items * kWarp < size_);
    uint32_t* const own = counts(__shfl_sync(kAllLanes, warp, 0));

    // Padding has the last digit and the last slots, so it stays at the end of the row's last tile.
    Held held[items];
    Position positions[items];
    const int64_t from = row_ * arguments_.length + start_ + slot;
    load(static_cast<const Word*>(arguments_.words) + from, size_ - slot, O::kLargest, held);
    if constexpr (source == Source::loaded) {
      const auto* data = static_cast<const Position*>(arguments_.positions) + from;
      load(data, size_ - slot, Position{0}, positions);
      prefetch<Position>(arguments_.positions);
    }
    prefetch<Word>(arguments_.words);
    for (int digit = lane; digit < kRadix; digit += kWarp) own[digit] = 0;
    __syncwarp();
    uint32_t digits[items];
    if (busy) {
#pragma unroll
      for (int i = 0; i < items; ++i) {
        if constexpr (role == Role::keys) held[i] = O::key(held[i]);
        digits[i] = digit_of(held[i]);
        atomicAdd(&own[digits[i]], 1U);
      }
    }
    __syncthreads();

    // From here thread d looks after digit d. Each count becomes the slot of the warp's run.
    const bool keeper = threadIdx.x < kRadix;
    uint32_t* const column = counts(0) + threadIdx.x;
    uint32_t before[kWarps];
    uint32_t count = 0;
    if (keeper) {
#pragma unroll
      for (int other = 0; other < kWarps; ++other) {
        before[other] = count;
        count += column[other * kRadix];
      }
      if (tile_ != 0) publish(count, kOwn);
    }
    const uint32_t run = sum_before<kRadix>(count);
    if (keeper) {
#pragma unroll
      for (int other = 0; other < kWarps; ++other) column[other * kRadix] = run + before[other];
    }
    __syncthreads();

    Count place = 0;
    if (tile_ == 0) {
      const auto* totals = static_cast<const Count*>(arguments_.totals);
      place =
          sum_before<kRadix>(keeper ? totals[row_ * arguments_.totals_per_row + threadIdx.x] : 0);
      if (keeper) publish(place + count, kComplete);
    }
    if (busy) {
#pragma unroll
      for (int i = 0; i < items; ++i) {
        const uint32_t to = claim_slot(own, kKeepDigits ? digits[i] : digit_of(held[i]));
        words()[to] = held[i];
        if constexpr (source == Source::implied) carried()[to] = slot + i * kWarp;
        if constexpr (source == Source::loaded) carried()[to] = positions[i];
      }
    }
    if (keeper) {
      if (tile_ != 0) {
        place = look_back();
        publish(place + count, kComplete);
      }
      offsets[threadIdx.x] = place - run - arguments_.first;
    }
    __syncthreads();
    if (size_ == kTile) {
      store<true>(offsets);
    } else {
      store<false>(offsets);
    }
  }

  /// Brings a tile that some later block will take into the L2 cache.
  template <class T>
  __device__ void prefetch(const void* array) const {
    constexpr int kLine = 128 / sizeof(T);
    const int64_t start = row_ * arguments_.length + start_ + arguments_.ahead;
    const int64_t end = min(start + kTile, arguments_.size);
#pragma unroll 1
    for (int64_t at = start + threadIdx.x * kLine; at < end; at += kThreads * kLine) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const T*>(array) + at));
    }
  }

  /// The warp's part of the tile, side by side.
  template <class T, class Register>
  __device__ __forceinline__ void load(const T* data, int left, T padding,
                                       Register (&registers)[items]) const {
    if (size_ == kTile) {
#pragma unroll
      for (int i = 0; i < items; ++i) registers[i] = data[i * kWarp];
    } else {
#pragma unroll
      for (int i = 0; i < items; ++i) registers[i] = i * kWarp < left ? data[i * kWarp] : padding;
    }
  }

  /// Takes the next slots of the warp's runs, in the order of the lanes.
  static __device__ __forceinline__ uint32_t claim_slot(uint32_t* next, uint32_t digit) {
    uint32_t earlier;
    uint32_t later;
    asm("mov.u32 %0, %%lanemask_lt; mov.u32 %1, %%lanemask_gt;" : "=r"(earlier), "=r"(later));
    const uint32_t lanes = lanes_with<kBits>(digit);
    const uint32_t slot = next[digit] + __popc(lanes & earlier);
    __syncwarp();
    if ((lanes & later) == 0) next[digit] = slot + 1;
    __syncwarp();
    return slot;
  }

  __device__ uint32_t parity() const { return arguments_.pass % 2 * kComplete; }
  __device__ uint32_t state_of(Count link) const { return (link ^ parity()) % 4; }
  __device__ void publish(Count count, uint32_t state) const {
    *link_ = count * 4 + (state ^ parity());
  }

  /// Where this tile's run starts in the row. It reads several links at once to hide their latency.
  __device__ Count look_back() const {
    constexpr int kWindow = 8;
    Count place = 0;
    const volatile Count* nearest = link_ - kRadix;
#pragma unroll 1
    for (uint32_t left = tile_;; left -= kWindow, nearest -= kWindow * kRadix) {
      Count links[kWindow];
#pragma unroll
      for (int i = 0; i < kWindow; ++i) links[i] = i < left ? nearest[-i * kRadix] : 0;
#pragma unroll
      for (int i = 0; i < kWindow; ++i) {
        while (state_of(links[i]) == kEmpty) links[i] = nearest[-i * kRadix];
        place += links[i] / 4;
        if (state_of(links[i]) == kComplete) return place;
      }
    }
  }

  template <bool full>
  __device__ __forceinline__ void store(const Count* offsets) const {
    const Count pitch = arguments_.length - arguments_.first;
    auto* out_words = pinned(static_cast<OutWord*>(arguments_.out_words) + row_ * pitch);
    auto* out_positions = static_cast<Position*>(arguments_.out_positions);
    if constexpr (source != Source::none && !pack)
      out_positions = pinned(out_positions + row_ * pitch);
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const int slot = i * kThreads + threadIdx.x;
      if (!full && slot >= size_) break;
      const Held word = (words() + threadIdx.x)[i * kThreads];
      const Count to = offsets[digit_of(word)] + slot;
      if (role == Role::sides && to >= pitch) continue;
      OutWord out = role == Role::keys ? word >> kBits : pack ? 0 : word;
      if constexpr (source != Source::none) {
        const Position position =
            (carried() + threadIdx.x)[i * kThreads] + (source == Source::implied ? start_ : 0);
        if constexpr (pack) {
          out |= position << arguments_.shift;
        } else {
          out_positions[to] = position;
        }
      }
      out_words[to] = out;
    }
  }

  const Arguments& arguments_;
  const int64_t row_;
  const uint32_t tile_;
  const int64_t start_;
  const int size_;
  volatile Count* const link_;
  Held low_ = 0;
  Held high_ = 0;
};

}  // namespace wootz::cuda::sort
