#include "cpu/sort/counting.h"

#include <algorithm>
#include <atomic>

#include "cpu/sort/prefetcher.h"
#include "cpu/sort/runs.h"

namespace wootz::cpu::sorting {
namespace {

// Counters are checked for use this many at a time: floats leave most of them at zero.
constexpr size_t kCounterBlock = 64;

// The row is cut into pieces, each with its own counters, and a piece's elements follow those of
// the pieces before it.
template <class Key>
class CountingSort {
 public:
  CountingSort(const Row& row, KeyRange range, int threads)
      : row_(row),
        base_(range.first),
        slots_((range.width() / kCounterBlock + 1) * kCounterBlock),
        threads_(threads),
        piece_length_(piece_length(row.count, slots_, threads)),
        pieces_((row.count - 1) / piece_length_ + 1),
        counters_(allocate_host(pieces_ * slots_ * sizeof(uint32_t))) {}

  void run() {
    const bool decodable = count();
    if (row_.index_size == 4) return place<uint32_t>();
    if (row_.index_size == 8) return place<uint64_t>();
    fill();
    if (decodable) return;
    for (const Key key : {order::kSign<Key>, order::kLast<Key>}) {
      if (key - base_ < slots_ && total(key - base_) > 0) restore_run(row_, key, threads_);
    }
  }

 private:
  uint32_t* counters(size_t piece) const { return counters_.data<uint32_t>() + piece * slots_; }

  size_t total(size_t slot) const {
    size_t sum = 0;
    for (size_t piece = 0; piece < pieces_; ++piece) sum += counters(piece)[slot];
    return sum;
  }

  // Returns whether the keys hold all the bits of the elements.
  bool count() {
    std::atomic<bool> decodable = true;
    for_ranges(row_.count, piece_length_, threads_, [&](size_t begin, size_t end) {
      uint32_t* counts = counters(begin / piece_length_);
      std::fill_n(counts, slots_, 0);
      KeyBlock block;
      const auto* keys = reinterpret_cast<const Key*>(block.keys);
      const size_t base = base_;
      for (; begin < end; begin += kKeyBlock) {
        const size_t count = std::min(kKeyBlock, end - begin);
        if (!row_.format.encode(row_.element(begin), count, block.keys)) decodable = false;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; ++i) ++counts[keys[i] - base];
      }
    });
    return decodable;
  }

  template <class F>
  void for_used_slots(F&& visit) const {
    for (size_t first = 0; first < slots_; first += kCounterBlock) {
      uint32_t used = 0;
      for (size_t piece = 0; piece < pieces_; ++piece) {
        for (size_t i = 0; i < kCounterBlock; ++i) used |= (counters(piece) + first)[i];
      }
      for (size_t i = 0; used != 0 && i < kCounterBlock; ++i) visit(first + i);
    }
  }

  void fill() const {
    const Memory keys = allocate_host(slots_ * sizeof(Key));
    const Memory ends = allocate_host(slots_ * sizeof(size_t));
    size_t runs = 0;
    size_t end = 0;
    for_used_slots([&](size_t slot) {
      const size_t length = total(slot);
      keys.data<Key>()[runs] = static_cast<Key>(base_ + slot);
      ends.data<size_t>()[runs] = end += length;
      runs += length > 0 ? 1 : 0;
    });
    const Memory values = allocate_host(runs * row_.format.element_size);
    row_.format.decode(keys.data(), runs, values.data());
    fill_runs(row_, values.data(), ends.data<size_t>(), runs, threads_);
  }

  template <class Index>
  void place() const {
    const Memory memory = allocate_host(pieces_ * slots_ * sizeof(Index));
    Index next = 0;
    for_used_slots([&](size_t slot) {
      for (size_t piece = 0; piece < pieces_; ++piece) {
        memory.data<Index>()[piece * slots_ + slot] = next;
        next += counters(piece)[slot];
      }
    });
    for_ranges(row_.count, piece_length_, threads_, [&](size_t begin, size_t end) {
      Index* cursors = memory.data<Index>() + begin / piece_length_ * slots_;
      KeyBlock block;
      const auto* keys = reinterpret_cast<const Key*>(block.keys);
      for (; begin < end; begin += kKeyBlock) {
        const size_t count = std::min(kKeyBlock, end - begin);
        row_.format.encode(row_.element(begin), count, block.keys);
        const size_t grouped = count / kScatterGroup * kScatterGroup;
        place_groups<kScatterGroup>(keys, begin, grouped, cursors);
        place_groups<1>(keys + grouped, begin + grouped, count - grouped, cursors);
      }
    });
  }

  template <size_t kCount, class Index>
  [[gnu::noinline]] void place_groups(const Key* keys, size_t first, size_t count,
                                      Index* cursors) const {
    const auto* origins = reinterpret_cast<const Index*>(row_.origins);
    auto* out = reinterpret_cast<Index*>(row_.out);
    const size_t base = base_;
    for (const Key* end = keys + count; keys < end; keys += kCount, first += kCount) {
      size_t places[kCount];
#pragma GCC unroll 8
      for (size_t i = 0; i < kCount; ++i) {
        places[i] = cursors[keys[i] - base]++;
        prefetch_for_store(out + places[i] + 4);
      }
#pragma GCC unroll 8
      for (size_t i = 0; i < kCount; ++i) {
        out[places[i]] = origins != nullptr ? origins[first + i] : static_cast<Index>(first + i);
      }
    }
  }

  const Row& row_;
  const size_t base_;
  const size_t slots_;
  const int threads_;
  const size_t piece_length_;
  const size_t pieces_;
  const Memory counters_;
};

}  // namespace

void count_sort(const Row& row, KeyRange range, int threads) {
  if (row.format.keys.size == 2) return CountingSort<uint16_t>(row, range, threads).run();
  if (row.format.keys.size == 4) return CountingSort<uint32_t>(row, range, threads).run();
  CountingSort<uint64_t>(row, range, threads).run();
}

}  // namespace wootz::cpu::sorting
