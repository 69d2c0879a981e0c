#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "cpu/sort/prefetcher.h"
#include "cpu/sort/row.h"

namespace wootz::cpu::sorting {

/// Maps a key to its bucket, keeping the order: a scale gives its cell, a table the cell's bucket.
struct Classifier {
  Scale scale;
  std::vector<uint16_t> table;
  size_t buckets;
};

/// An element and, unless Index is void, where it came from.
template <class Bits, class Index>
struct [[gnu::packed]] Record {
  Bits element;
  Index origin;
};
template <class Bits>
struct Record<Bits, void> {
  Bits element;
};

/// One thread's piece of a row, dealt in order into a chain of blocks for each bucket. Chains grow
/// as they fill, so nothing has to be counted first.
template <class Bits, class Index>
class alignas(64) Chains {
 public:
  using Item = Record<Bits, Index>;

  void deal(const Row& row, size_t begin, size_t end, const Classifier& classifier) {
    allocate(end - begin, classifier.buckets);
    KeyBlock keys;
    alignas(64) uint32_t cells[kRound + kSlack];
    for (; begin < end; begin += kRound) {
      const size_t count = std::min(kRound, end - begin);
      row.format.encode(row.element(begin), count, keys.keys);
      row.format.keys.pack(keys.keys, count, classifier.scale, 0, cells);
      const uint16_t* table = classifier.table.data();
      const size_t grouped = count / kScatterGroup * kScatterGroup;
      deal_groups<kScatterGroup>(row, begin, grouped, cells, table);
      deal_groups<1>(row, begin + grouped, count - grouped, cells + grouped, table);
    }
    sizes_.resize(classifier.buckets);
    for (size_t bucket = 0; bucket < classifier.buckets; ++bucket) {
      for_blocks(bucket, [&](const Item* /*items*/, size_t count) { sizes_[bucket] += count; });
    }
  }

  size_t size(size_t bucket) const { return sizes_[bucket]; }

  /// Calls `visit(items, count)` for each block of a bucket, in order.
  template <class F>
  void for_blocks(size_t bucket, F&& visit) const {
    const Item* first = start(bucket);
    for (size_t block = bucket; links_[block] != 0; first = end_of(block) - block_items_) {
      visit(first, end_of(block) - first);
      block = links_[block];
    }
    visit(first, cursors_[bucket] - first);
  }

 private:
  // Elements classified at a time: few, to leave the first-level cache to the chains.
  static constexpr size_t kRound = 256;

  static constexpr size_t kMinBlockBytes = 256;
  static constexpr size_t kMaxBlockBytes = 4096;

  // A block's size is a power of two, and its last item ends on a multiple of it.
  void allocate(size_t count, size_t buckets) {
    const size_t block_bytes = std::clamp(std::bit_floor(count * sizeof(Item) / buckets / 2),
                                          kMinBlockBytes, kMaxBlockBytes);
    block_shift_ = std::countr_zero(block_bytes);
    block_items_ = block_bytes / sizeof(Item);
    links_.resize(count / block_items_ + 2 * buckets);
    memory_ = allocate_host((links_.size() + 1) * block_bytes);
    base_ = memory_.data() + -reinterpret_cast<uintptr_t>(memory_.data()) % block_bytes;
    cursors_.resize(buckets);
    for (size_t bucket = 0; bucket < buckets; ++bucket) cursors_[bucket] = start(bucket);
    free_block_ = buckets;
  }

  Item* end_of(size_t block) const {
    return reinterpret_cast<Item*>(base_ + ((block + 1) << block_shift_));
  }

  // Chains start at different offsets, or their open lines would compete for a few cache sets.
  Item* start(size_t bucket) const {
    const auto fraction = static_cast<uint16_t>(bucket * 40503);  // Multiples of the golden ratio.
    return end_of(bucket) - 1 - (fraction * block_items_ >> 16);
  }

  template <size_t kCount>
  [[gnu::noinline]] void deal_groups(const Row& row, size_t first, size_t count,
                                     const uint32_t* cells, const uint16_t* table) {
    const auto* elements = reinterpret_cast<const Bits*>(row.elements) + first;
    Item** cursors = cursors_.data();
    const uintptr_t block_mask = (uintptr_t{1} << block_shift_) - 1;
    for (const uint32_t* end = cells + count; cells < end; cells += kCount, elements += kCount) {
      __builtin_prefetch(elements + 2 * kRound);
      Item* ends[kCount];
#pragma GCC unroll 8
      for (size_t i = 0; i < kCount; ++i) {
        const size_t bucket = table[cells[i]];
        ends[i] = ++cursors[bucket];
        prefetch_for_store(ends[i] + 2);
        if ((reinterpret_cast<uintptr_t>(ends[i]) & block_mask) == 0) [[unlikely]] {
          extend(cursors[bucket]);
        }
      }
#pragma GCC unroll 8
      for (size_t i = 0; i < kCount; ++i) ends[i][-1].element = elements[i];
      if constexpr (!std::is_void_v<Index>) {
        const auto* origins = reinterpret_cast<const Index*>(row.origins);
#pragma GCC unroll 8
        for (size_t i = 0; i < kCount; ++i) {
          ends[i][-1].origin =
              origins != nullptr ? origins[first + i] : static_cast<Index>(first + i);
        }
        first += kCount;
      }
    }
  }

  // Moves a cursor from the end of its block to the start of a new one.
  [[gnu::always_inline]] void extend(Item*& cursor) {
    links_[((reinterpret_cast<std::byte*>(cursor) - base_) >> block_shift_) - 1] = free_block_;
    cursor = end_of(free_block_++) - block_items_;
    prefetch_for_store(cursor + 4 * block_items_);
  }

  Memory memory_;
  std::byte* base_ = nullptr;
  int block_shift_ = 0;
  size_t block_items_ = 0;
  size_t free_block_ = 0;
  std::vector<size_t> links_;  // The next block of each, or 0.
  std::vector<Item*> cursors_;
  std::vector<size_t> sizes_;
};

}  // namespace wootz::cpu::sorting
