#include "cpu/sort/distribution.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "cpu/sort/counting.h"
#include "cpu/sort/scale.h"
#include "cpu/sort/sorter.h"

namespace wootz::cpu::sorting {
namespace {

// Buckets are this small until there are kCachedBuckets, whose open lines the cache can hold. Then
// they grow, and only once they reach kLargeBucket do they become more again.
constexpr size_t kSmallBucket = 1024;
constexpr size_t kLargeBucket = 6144;
constexpr size_t kCachedBuckets = 2048;
constexpr size_t kMaxBuckets = 4096;
constexpr size_t kSamplesPerBucket = 16;
constexpr size_t kCellsPerBucket = 8;

constexpr size_t kMinPiece = size_t{1} << 14;
constexpr size_t kMaxPiece = size_t{1} << 31;
constexpr size_t kMinBlock = 32;
constexpr size_t kMaxBlock = 256;
constexpr size_t kTasksPerThread = 16;

// Maps a key to its bucket: a scale gives its cell, and a table the cell's bucket.
struct Classifier {
  Classifier(const Format& format, const std::byte* sample, size_t samples) {
    const int bits = std::max(
        8, static_cast<int>(std::bit_width(samples / kSamplesPerBucket * kCellsPerBucket - 1)));
    scale = fit_scale(format, sample, samples, bits);
    const Memory cells = allocate_host((samples + kSlack) * sizeof(uint32_t));
    format.keys.pack(sample, samples, scale, 0, cells.data<uint32_t>());
    table.resize(((scale.lower.width() + scale.upper.width()) >> scale.shift) + 1);
    for (size_t i = 0; i < samples; ++i) {
      uint16_t& hits = table[cells.data<uint32_t>()[i]];
      hits += hits < kSamplesPerBucket ? 1 : 0;
    }
    // A cell that fills a bucket has one to itself, so that a frequent value ends up alone.
    size_t filled = 0;
    for (uint16_t& entry : table) {
      const size_t hits = entry;
      const bool opens = filled >= kSamplesPerBucket || hits >= kSamplesPerBucket;
      filled = opens ? hits : filled + hits;
      buckets += opens ? 1 : 0;
      entry = static_cast<uint16_t>(buckets - 1);
    }
  }

  Scale scale;
  std::vector<uint16_t> table;
  size_t buckets = 1;
};

// What is dealt: an element and, unless Index is void, where it came from.
template <class Bits, class Index>
struct [[gnu::packed]] Record {
  Bits element;
  Index origin;
};
template <class Bits>
struct Record<Bits, void> {
  Bits element;
};

// One thread's share of the row, dealt into a chain of blocks for each bucket. Chains need no
// counting pass.
template <class Bits, class Index>
class Piece {
 public:
  using Item = Record<Bits, Index>;

  void deal(const Row& row, size_t begin, size_t end, const Classifier& classifier) {
    const size_t buckets = classifier.buckets;
    block_ = std::clamp(std::bit_floor((end - begin) / buckets / 2), kMinBlock, kMaxBlock);
    const size_t blocks = (end - begin) / block_ + 2 * buckets + 1;
    items_ = allocate_host(blocks * block_ * sizeof(Item));
    links_.resize(blocks);
    cursors_.resize(buckets);
    full_blocks_.resize(buckets);
    for (size_t bucket = 0; bucket < buckets; ++bucket) cursors_[bucket] = start(bucket);
    free_ = buckets * block_;

    KeyBlock keys;
    alignas(64) uint32_t cells[kKeyBlock + kSlack];
    for (; begin < end; begin += kKeyBlock) {
      const size_t count = std::min(kKeyBlock, end - begin);
      row.format.encode(row.element(begin), count, keys.keys);
      row.format.keys.pack(keys.keys, count, classifier.scale, 0, cells);
      const size_t grouped = count / kGroup * kGroup;
      deal_groups<kGroup>(row, begin, grouped, cells, classifier.table.data());
      deal_groups<1>(row, begin + grouped, count - grouped, cells + grouped,
                     classifier.table.data());
    }
  }

  size_t size(size_t bucket) const {
    const size_t mask = block_ - 1;
    return full_blocks_[bucket] * block_ + (cursors_[bucket] & mask) - (start(bucket) & mask);
  }

  // Calls `visit(items, count)` for each block of a bucket, in order.
  template <class F>
  void for_blocks(size_t bucket, F&& visit) const {
    size_t first = start(bucket);
    for (size_t block = 0; block < full_blocks_[bucket]; ++block) {
      visit(items_.data<Item>() + first, block_ - (first & (block_ - 1)));
      first = links_[first >> std::countr_zero(block_)];
    }
    visit(items_.data<Item>() + first, cursors_[bucket] - first);
  }

 private:
  static constexpr size_t kGroup = 8;

  // Chains start at different offsets, or their open lines would compete for a few cache sets.
  size_t start(size_t bucket) const {
    return bucket * block_ + ((bucket * 16 + bucket / 16) & (block_ - 1));
  }

  // A group claims all its places before it stores anything. Otherwise each load of a cursor would
  // wait for the address of the store before it.
  template <size_t kCount>
  [[gnu::noinline]] void deal_groups(const Row& row, size_t first, size_t count,
                                     const uint32_t* cells, const uint16_t* table) {
    const auto* elements = reinterpret_cast<const Bits*>(row.elements) + first;
    [[maybe_unused]] const auto* origins = reinterpret_cast<const Index*>(row.origins);
    Item* items = items_.data<Item>();
    uint32_t* cursors = cursors_.data();
    const uint32_t mask = block_ - 1;
    for (size_t i = 0; i < count; i += kCount) {
      __builtin_prefetch(elements + i + kKeyBlock);
      uint32_t places[kCount];
#pragma GCC unroll 8
      for (size_t j = 0; j < kCount; ++j) {
        const size_t bucket = table[cells[i + j]];
        places[j] = cursors[bucket];
        __builtin_prefetch(items + places[j] + 4, 1);
        uint32_t next = places[j] + 1;
        if ((next & mask) == 0) [[unlikely]]
          next = extend(bucket, places[j]);
        cursors[bucket] = next;
      }
#pragma GCC unroll 8
      for (size_t j = 0; j < kCount; ++j) {
        items[places[j]].element = elements[i + j];
        if constexpr (!std::is_void_v<Index>) {
          const size_t position = first + i + j;
          items[places[j]].origin =
              origins != nullptr ? origins[position] : static_cast<Index>(position);
        }
      }
    }
  }

  // Adds a block to a chain, after the one that ends at `last`.
  [[gnu::always_inline]] uint32_t extend(size_t bucket, uint32_t last) {
    ++full_blocks_[bucket];
    links_[last >> std::countr_zero(block_)] = free_;
    __builtin_prefetch(items_.data<Item>() + free_ + 4 * block_, 1);
    return std::exchange(free_, free_ + block_);
  }

  alignas(64) size_t block_ = 0;  // Items in a block: a power of two.
  size_t free_ = 0;
  Memory items_;
  std::vector<uint32_t> links_;
  std::vector<uint32_t> cursors_;
  std::vector<uint32_t> full_blocks_;
};

template <class Bits, class Index>
class Distribution {
 public:
  Distribution(const Row& row, const Classifier& classifier, int threads)
      : row_(row), threads_(threads), starts_(classifier.buckets + 1) {
    const size_t pieces = std::clamp<size_t>(row.count / kMinPiece, 1, threads);
    const size_t length = std::min((row.count - 1) / pieces + 1, kMaxPiece);
    pieces_.resize((row.count - 1) / length + 1);
    for_ranges(row.count, length, threads, [&](size_t begin, size_t end) {
      pieces_[begin / length].deal(row, begin, end, classifier);
    });
    for (size_t bucket = 0; bucket < classifier.buckets; ++bucket) {
      starts_[bucket + 1] = starts_[bucket];
      for (const auto& piece : pieces_) starts_[bucket + 1] += piece.size(bucket);
    }
  }

  // A bucket too large to be one thread's task gets all of them afterwards.
  void sort_buckets() const {
    const size_t buckets = starts_.size() - 1;
    const size_t shared = std::max(row_.count / 4 / threads_, 2 * kMinParallelLength);
    const size_t grain = threads_ == 1 ? buckets : buckets / (kTasksPerThread * threads_) + 1;
    for_ranges(buckets, grain, threads_, [&](size_t begin, size_t end) {
      Sorter sorter;
      Scratch scratch;
      for (size_t bucket = begin; bucket < end; ++bucket) {
        sorter.ahead().clear();
        if (bucket + 1 < end) look_ahead(bucket + 1, sorter.ahead());
        if (size(bucket) < shared) sort_bucket(bucket, 1, sorter, scratch);
      }
    });
    Sorter sorter;
    Scratch scratch;
    for (size_t bucket = 0; bucket < buckets; ++bucket) {
      if (size(bucket) >= shared) sort_bucket(bucket, threads_, sorter, scratch);
    }
  }

 private:
  using Item = Record<Bits, Index>;

  size_t size(size_t bucket) const { return starts_[bucket + 1] - starts_[bucket]; }
  std::byte* out(size_t bucket) const { return row_.out + starts_[bucket] * row_.out_size(); }

  void look_ahead(size_t bucket, Prefetcher& ahead) const {
    if (size(bucket) > 2 * kLargeBucket) return;
    for (const auto& piece : pieces_) {
      piece.for_blocks(bucket, [&](const Item* items, size_t count) {
        ahead.add(reinterpret_cast<const std::byte*>(items), count * sizeof(Item));
      });
    }
    ahead.add(out(bucket), size(bucket) * row_.out_size());
  }

  void sort_bucket(size_t bucket, int threads, Sorter& sorter, Scratch& scratch) const {
    const size_t count = size(bucket);
    if (count == 0) return;
    const size_t capacity = (count + 15) / 16 * 16;
    std::byte* elements = scratch.reserve(capacity * sizeof(Item));
    std::byte* origins = elements + capacity * sizeof(Bits);
    for_ranges(pieces_.size(), threads == 1 ? pieces_.size() : 1, threads,
               [&](size_t begin, size_t end) {
                 size_t next = 0;
                 for (size_t piece = 0; piece < begin; ++piece) next += pieces_[piece].size(bucket);
                 for (size_t piece = begin; piece < end; ++piece) {
                   pieces_[piece].for_blocks(bucket, [&](const Item* items, size_t length) {
                     unzip(items, length, reinterpret_cast<Bits*>(elements) + next,
                           reinterpret_cast<Index*>(origins + next * row_.index_size));
                     next += length;
                   });
                 }
               });
    sorter.sort({.format = row_.format,
                 .elements = elements,
                 .count = count,
                 .out = out(bucket),
                 .index_size = row_.index_size,
                 .origins = origins},
                threads);
  }

  [[gnu::noinline]] static void unzip(const Item* __restrict items, size_t count,
                                      Bits* __restrict elements,
                                      [[maybe_unused]] Index* __restrict origins) {
    if constexpr (std::is_void_v<Index>) {
      std::memcpy(elements, items, count * sizeof(Bits));
    } else {
      const auto copy = [&](size_t i) {
        elements[i] = items[i].element;
        origins[i] = items[i].origin;
      };
      // Compilers vectorise a loop whose length is a known multiple.
      const size_t whole = count / 8 * 8;
      for (size_t i = 0; i < whole; ++i) copy(i);
      for (size_t i = whole; i < count; ++i) copy(i);
    }
  }

  const Row& row_;
  const int threads_;
  std::vector<Piece<Bits, Index>> pieces_;
  std::vector<size_t> starts_;
};

template <class Bits>
void distribute_as(const Row& row, const Classifier& classifier, int threads) {
  if (row.index_size == 0) return Distribution<Bits, void>(row, classifier, threads).sort_buckets();
  if (row.index_size == 4)
    return Distribution<Bits, uint32_t>(row, classifier, threads).sort_buckets();
  Distribution<Bits, uint64_t>(row, classifier, threads).sort_buckets();
}

KeyRange bounds_of(const Row& row, int threads) {
  std::mutex mutex;
  KeyRange all = {kAllKeys.last, kAllKeys.first};
  const auto include = [](KeyRange& range, KeyRange part) {
    range = {std::min(range.first, part.first), std::max(range.last, part.last)};
  };
  for_ranges(row.count, 4 * kMinParallelLength, threads, [&](size_t begin, size_t end) {
    KeyRange range = {kAllKeys.last, kAllKeys.first};
    for (KeyBlock block; begin < end; begin += kKeyBlock) {
      const size_t count = std::min(kKeyBlock, end - begin);
      row.format.encode(row.element(begin), count, block.keys);
      include(range, row.format.keys.bounds(block.keys, count, kAllKeys));
    }
    const std::lock_guard lock(mutex);
    include(all, range);
  });
  return all;
}

}  // namespace

void distribute(const Row& row, int threads) {
  const size_t buckets = std::max(std::min(row.count / kSmallBucket, kCachedBuckets),
                                  std::min(row.count / kLargeBucket, kMaxBuckets));
  const size_t samples = buckets * kSamplesPerBucket;
  const Memory sample = sample_keys(row, samples);

  const uint64_t counters = std::min<uint64_t>(kMaxCounters, row.count / 2);
  if (row.format.keys.bounds(sample.data(), samples, kAllKeys).width() < counters) {
    const KeyRange range = bounds_of(row, threads);
    if (range.width() < counters) return count_sort(row, range, threads);
  }

  const Classifier classifier(row.format, sample.data(), samples);
  if (row.format.element_size == 4) return distribute_as<uint32_t>(row, classifier, threads);
  distribute_as<uint64_t>(row, classifier, threads);
}

}  // namespace wootz::cpu::sorting
