#include "cpu/sort/counting.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "cpu/threads.h"

namespace wootz::cpu::sorting {
namespace {

// Counters are checked for use this many at a time: floats leave most of them at zero.
constexpr size_t kCounterBlock = 64;
constexpr size_t kMinPiece = size_t{1} << 15;
constexpr size_t kMaxPiece = size_t{1} << 31;
constexpr size_t kFillGrain = size_t{1} << 17;

// The row is cut into pieces, each with its own counters, and a piece's elements follow those of
// the pieces before it.
template <class Key>
class CountingSort {
 public:
  CountingSort(const Row& row, KeyRange range, int threads)
      : row_(row),
        base_(static_cast<Key>(range.first)),
        slots_((range.width() / kCounterBlock + 1) * kCounterBlock),
        threads_(threads) {
    const size_t pieces = std::clamp<size_t>(row.count / std::max(kMinPiece, slots_), 1, threads);
    piece_length_ = std::min((row.count - 1) / pieces + 1, kMaxPiece);
    pieces_ = (row.count - 1) / piece_length_ + 1;
    counters_ = allocate_host(pieces_ * slots_ * sizeof(uint32_t));
  }

  void run() {
    if (row_.index_size == 0 && count<false>(nullptr)) return fill();
    // With ranks from the count, no store of the second pass waits for another.
    const Memory ranks = allocate_host(row_.count * sizeof(uint32_t));
    count<true>(ranks.data<uint32_t>());
    const Memory starts = allocate_host(pieces_ * slots_ * sizeof(size_t));
    size_t total = 0;
    for_used_slots([&](size_t slot) {
      for (size_t i = slot; i < pieces_ * slots_; i += slots_) {
        starts.data<size_t>()[i] = total;
        total += counters_.data<uint32_t>()[i];
      }
    });
    for_ranges(row_.count, piece_length_, threads_, [&](size_t begin, size_t end) {
      visit_size(row_.out_size(), [&]<class T>(std::type_identity<T>) {
        place<T>(begin, end, starts.data<size_t>() + begin / piece_length_ * slots_,
                 ranks.data<uint32_t>());
      });
    });
  }

 private:
  // Returns whether the keys can be decoded, and without ranks stops early if not.
  template <bool kRanks>
  bool count(uint32_t* ranks) {
    std::atomic<bool> decodable = true;
    for_ranges(row_.count, piece_length_, threads_, [&](size_t begin, size_t end) {
      uint32_t* counters = counters_.data<uint32_t>() + begin / piece_length_ * slots_;
      std::fill_n(counters, slots_, 0);
      KeyBlock block;
      const auto* keys = reinterpret_cast<const Key*>(block.keys);
      const size_t base = base_;
      for (; begin < end && (kRanks || decodable); begin += kKeyBlock) {
        const size_t count = std::min(kKeyBlock, end - begin);
        if (!row_.format.encode(row_.element(begin), count, block.keys) && !kRanks)
          decodable = false;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; ++i) {
          const uint32_t rank = counters[keys[i] - base]++;
          if constexpr (kRanks) ranks[begin + i] = rank;
        }
      }
    });
    return decodable;
  }

  template <class F>
  void for_used_slots(F&& visit) const {
    for (size_t first = 0; first < slots_; first += kCounterBlock) {
      uint32_t used = 0;
      for (size_t piece = 0; piece < pieces_; ++piece) {
        const uint32_t* counters = counters_.data<uint32_t>() + piece * slots_ + first;
        for (size_t i = 0; i < kCounterBlock; ++i) used |= counters[i];
      }
      for (size_t i = 0; used != 0 && i < kCounterBlock; ++i) visit(first + i);
    }
  }

  template <class T>
  void place(size_t begin, size_t end, const size_t* starts, const uint32_t* ranks) const {
    const auto* payload = reinterpret_cast<const T*>(row_.payload());
    auto* out = reinterpret_cast<T*>(row_.out);
    KeyBlock block;
    const auto* keys = reinterpret_cast<const Key*>(block.keys);
    const size_t base = base_;
    for (; begin < end; begin += kKeyBlock) {
      const size_t count = std::min(kKeyBlock, end - begin);
      row_.format.encode(row_.element(begin), count, block.keys);
#pragma GCC unroll 4
      for (size_t i = begin; i < begin + count; ++i) {
        out[starts[keys[i - begin] - base] + ranks[i]] =
            payload != nullptr ? payload[i] : static_cast<T>(i);
      }
    }
  }

  // Writes each value as many times as it was counted.
  void fill() const {
    const Memory keys = allocate_host(slots_ * sizeof(Key));
    const Memory ends = allocate_host(slots_ * sizeof(size_t));
    size_t runs = 0;
    size_t total = 0;
    for_used_slots([&](size_t slot) {
      const size_t start = total;
      for (size_t i = slot; i < pieces_ * slots_; i += slots_)
        total += counters_.data<uint32_t>()[i];
      keys.data<Key>()[runs] = static_cast<Key>(base_ + slot);
      ends.data<size_t>()[runs] = total;
      runs += total > start ? 1 : 0;
    });
    const Memory values = allocate_host(runs * row_.format.element_size);
    row_.format.decode(keys.data(), runs, values.data());
    for_ranges(row_.count, kFillGrain, threads_, [&](size_t begin, size_t end) {
      const size_t* first = ends.data<size_t>();
      const size_t run = std::upper_bound(first, first + runs, begin) - first;
      visit_size(row_.format.element_size, [&]<class T>(std::type_identity<T>) {
        fill_runs(values.data<T>() + run, first + run, begin, end, reinterpret_cast<T*>(row_.out));
      });
    });
  }

  // Stores whole vectors, whose excess the next run overwrites.
  template <class T>
  static void fill_runs(const T* values, const size_t* ends, size_t begin, size_t end, T* out) {
    constexpr size_t kStep = 32 / sizeof(T);
    for (; begin < end; begin = *ends++) {
      const T value = *values++;
      if (*ends + kStep > end) {
        std::fill(out + begin, out + std::min(*ends, end), value);
        continue;
      }
      for (T *next = out + begin, *last = out + *ends; next < last; next += kStep) {
        for (size_t i = 0; i < kStep; ++i) next[i] = value;
      }
    }
  }

  const Row& row_;
  const Key base_;
  const size_t slots_;
  const int threads_;
  size_t piece_length_;
  size_t pieces_;
  Memory counters_;
};

}  // namespace

void count_sort(const Row& row, KeyRange range, int threads) {
  if (row.format.keys.size == 2) return CountingSort<uint16_t>(row, range, threads).run();
  if (row.format.keys.size == 4) return CountingSort<uint32_t>(row, range, threads).run();
  CountingSort<uint64_t>(row, range, threads).run();
}

}  // namespace wootz::cpu::sorting
