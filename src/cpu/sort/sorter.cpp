#include "cpu/sort/sorter.h"

#include <algorithm>
#include <atomic>

#include "cpu/sort/counting.h"
#include "cpu/sort/distribution.h"
#include "cpu/sort/tile.h"

namespace wootz::cpu::sorting {
namespace {

// Below this length, a look at the order would cost a noticeable part of a sort.
constexpr size_t kMinCheckedLength = 1536;

// The longest rows for which a network is faster than distributing. Positions take bits from the
// codes of wide keys, so those tie more often in longer rows.
constexpr size_t kMaxTile = size_t{1} << 16;
constexpr size_t kMaxWidePositionTile = size_t{1} << 14;

// Counting 8- and 16-bit keys has a fixed cost for each value in use. Real data uses few bfloat16s.
size_t max_narrow_tile(const Format& format) {
  if (format.element_size == 1) return 3072;
  return format.encoding == order::Encoding::bfloat ? kMaxTile / 4 : kMaxTile;
}

enum class Trend : uint8_t { mixed, rising, falling };

// Rising allows ties and falling does not: either way the stable sort is known.
Trend trend_of(const Row& row, int threads) {
  const auto trend_from = [&](size_t begin, size_t pairs) {
    KeyBlock block;
    uint64_t masks[mask_count(kKeyBlock)];
    row.format.encode(row.element(begin), pairs + 1, block.keys);
    const size_t falls = row.format.keys.mark_falls(block.keys, pairs, masks);
    if (falls == 0) return Trend::rising;
    return falls == pairs ? Trend::falling : Trend::mixed;
  };
  const Trend start = trend_from(0, 31);
  if (start == Trend::mixed) return start;
  std::atomic<bool> holds = true;
  for_ranges(row.count - 1, kStreamGrain, threads, [&](size_t begin, size_t end) {
    for (; begin < end && holds; begin += kKeyBlock) {
      if (trend_from(begin, std::min(kKeyBlock, end - begin)) != start) holds = false;
    }
  });
  return holds ? start : Trend::mixed;
}

}  // namespace

void Sorter::sort(const Row& row, int threads) {
  if (row.count <= 1) return copy_payload(row, false, 1);
  if (row.count < kMinCheckedLength) return sort_batch(row, row.count);
  if (row.count < kMinParallelLength) threads = 1;
  if (const Trend trend = trend_of(row, threads); trend != Trend::mixed) {
    return copy_payload(row, trend == Trend::falling, threads);
  }
  const size_t size = row.format.element_size;
  if (size <= 2) {
    if (row.count <= max_narrow_tile(row.format)) return sort_batch(row, row.count);
    return count_sort(row, {0, (uint64_t{1} << 8 * size) - 1}, threads);
  }
  if (row.count <= kMaxWidePositionTile) return sort_batch(row, row.count);
  const bool keys_fit_tile = threads == 1 && row.count <= kMaxTile && row.index_size == 0;
  if (!keys_fit_tile || !Tile(row, row.count, scratch_, ahead_).sort_keys())
    distribute(row, threads);
}

void Sorter::sort_batch(const Row& batch, size_t length) {
  Tile tile(batch, length, scratch_, ahead_);
  if (batch.index_size != 0 || !tile.sort_keys()) tile.sort_positions();
}

}  // namespace wootz::cpu::sorting
