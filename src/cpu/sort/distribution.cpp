#include "cpu/sort/distribution.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <vector>

#include "cpu/sort/chains.h"
#include "cpu/sort/counting.h"
#include "cpu/sort/scale.h"
#include "cpu/sort/sorter.h"
#include "cpu/sort/tally.h"

namespace wootz::cpu::sorting {
namespace {

// Buckets are this small until there are kCachedBuckets, whose open lines the cache can hold. Then
// they grow, and only once they reach kLargeBucket do they become more again.
constexpr size_t kSmallBucket = 2048;
constexpr size_t kLargeBucket = 4096;
constexpr size_t kCachedBuckets = 1024;
constexpr size_t kMaxBuckets = 2048;
constexpr size_t kSamplesPerBucket = 16;
constexpr size_t kCellsPerBucket = 16;
constexpr size_t kMinCells = 256;

constexpr size_t kMaxPrefetchedBucket = size_t{1} << 15;
constexpr size_t kTasksPerThread = 16;

// Cuts the cells into buckets that have about the same share of the sample.
Classifier fit_classifier(const Format& format, const std::byte* sample, size_t samples) {
  const size_t wanted_cells = std::max(kMinCells, samples / kSamplesPerBucket * kCellsPerBucket);
  const Scale scale =
      fit_scale(format, sample, samples, static_cast<int>(std::bit_width(wanted_cells - 1)));
  const Memory cells = allocate_host((samples + kSlack) * sizeof(uint32_t));
  format.keys.pack(sample, samples, scale, 0, cells.data<uint32_t>());
  std::vector<uint16_t> table(((scale.lower.width() + scale.upper.width()) >> scale.shift) + 1);
  for (size_t i = 0; i < samples; ++i) {
    uint16_t& hits = table[cells.data<uint32_t>()[i]];
    hits += hits < kSamplesPerBucket ? 1 : 0;
  }
  // A cell that fills a bucket has one to itself, so that a frequent value ends up alone.
  size_t bucket = 0;
  size_t filled = 0;
  for (uint16_t& entry : table) {
    const size_t hits = entry;
    const bool opens = std::max(filled, hits) >= kSamplesPerBucket;
    filled = opens ? hits : filled + hits;
    bucket += opens ? 1 : 0;
    entry = static_cast<uint16_t>(bucket);
  }
  return {.scale = scale, .table = std::move(table), .buckets = bucket + 1};
}

template <class Bits, class Index>
class Distribution {
 public:
  Distribution(const Row& row, const Classifier& classifier, int threads)
      : row_(row), threads_(threads), starts_(classifier.buckets + 1) {
    const size_t length = piece_length(row.count, classifier.buckets, threads);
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
    if (size(bucket) > kMaxPrefetchedBucket) return;
    for (const auto& piece : pieces_) {
      piece.for_blocks(bucket, [&](const Item* items, size_t count) {
        ahead.add_input(reinterpret_cast<const std::byte*>(items), count * sizeof(Item));
      });
    }
    ahead.add_output(out(bucket), size(bucket) * row_.out_size());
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
  std::vector<Chains<Bits, Index>> pieces_;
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
  for_ranges(row.count, kStreamGrain, threads, [&](size_t begin, size_t end) {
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

  // With few different keys, counting is faster.
  if (row.format.encoding != order::Encoding::complex) {
    const uint64_t counters = std::min<uint64_t>(kMaxCounters, row.count / 2);
    if (row.format.keys.bounds(sample.data(), samples, kAllKeys).width() < counters) {
      const KeyRange range = bounds_of(row, threads);
      if (range.width() < counters) return count_sort(row, range, threads);
    }
    if (row.index_size == 0 && tally_sort(row, sample.data(), samples, threads)) return;
  }

  const Classifier classifier = fit_classifier(row.format, sample.data(), samples);
  if (row.format.element_size == 4) return distribute_as<uint32_t>(row, classifier, threads);
  distribute_as<uint64_t>(row, classifier, threads);
}

}  // namespace wootz::cpu::sorting
