#include "cpu/sort/sorter.h"

#include <algorithm>
#include <atomic>

#include "cpu/sort/counting.h"
#include "cpu/sort/distribution.h"
#include "cpu/sort/tile.h"

namespace wootz::cpu::sorting {
namespace {

// The longest rows for which a network is faster than counting or distributing.
constexpr size_t kMaxByteTile = 384;
constexpr size_t kMaxKeyTile = size_t{1} << 16;
constexpr size_t kMaxPositionTile = size_t{1} << 14;

constexpr size_t kScanGrain = size_t{1} << 17;

bool is_monotonic(const Row& row, bool falling, int threads) {
  const auto holds = [&](size_t begin, size_t end) {
    KeyBlock block;
    const size_t count = std::min(end + 1, row.count) - begin;
    row.format.encode(row.element(begin), count, block.keys);
    return row.format.keys.is_monotonic(block.keys, count, falling);
  };
  if (!holds(0, kSlack)) return false;  // Settles most rows.
  std::atomic<bool> monotonic = true;
  for_ranges(row.count, kScanGrain, threads, [&](size_t begin, size_t end) {
    for (; begin < end && monotonic; begin += kKeyBlock) {
      if (!holds(begin, begin + kKeyBlock)) monotonic = false;
    }
  });
  return monotonic;
}

}  // namespace

void Sorter::sort(const Row& row, int threads) {
  if (row.count <= 1) return copy_payload(row, false, 1);
  if (row.count < kMinParallelLength) threads = 1;
  const size_t size = row.format.element_size;
  const bool fits_tile = threads == 1 && row.count <= (size == 1 ? kMaxByteTile : kMaxKeyTile);
  if (fits_tile && row.count <= kMaxPositionTile) return sort_batch(row, row.count);
  for (const bool falling : {false, true}) {
    if (is_monotonic(row, falling, threads)) return copy_payload(row, falling, threads);
  }
  if (fits_tile && row.index_size == 0 && Tile(row, row.count, scratch_, ahead_).sort_keys())
    return;
  if (size <= 2) return count_sort(row, {0, (uint64_t{1} << 8 * size) - 1}, threads);
  distribute(row, threads);
}

void Sorter::sort_batch(const Row& batch, size_t length) {
  Tile tile(batch, length, scratch_, ahead_);
  if (batch.index_size != 0 || !tile.sort_keys()) tile.sort_positions();
}

}  // namespace wootz::cpu::sorting
