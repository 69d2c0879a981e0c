#include <algorithm>
#include <bit>

#include "cuda/sort/rows.h"

namespace wootz::cuda::sort {
namespace {

int64_t threads_for(const Rows& rows) { return ceil_div(rows.length, kWarp * kSlots) * kWarp; }

size_t shared_bytes_for(const Rows& rows) {
  const size_t slot_bytes = std::max(rows.width(), sizeof(uint32_t)) + sizeof(uint32_t);
  return threads_for(rows) * (kSlots + 1) * slot_bytes;
}

Walk walk_from(int64_t first, const Rows& rows, int levels) {
  const auto pitch = static_cast<int>(rows.length - first);
  Walk walk{.first = static_cast<int>(first)};
  for (int step = 0; step < kSlots; ++step) {
    const int slot = step * kWarp;
    walk.offsets[step] = (slot >> levels) * pitch + (slot & ((1 << levels) - 1));
  }
  return walk;
}

}  // namespace

bool fits_block(const Launcher& launcher, const Rows& rows) {
  return rows.length <= 1 << kMaxLevels &&
         shared_bytes_for(rows) <= launcher.limits().shared_bytes_per_block;
}

void block_sort(Launcher& launcher, const Rows& rows, const Target& target) {
  const auto levels = static_cast<int>(std::bit_width(static_cast<uint64_t>(rows.length - 1)));
  const int64_t rows_per_block = int64_t{1} << std::max(kWarpLevels - levels, 0);
  uint32_t row_starts = 0;
  for (int step = 0; step < kSlots; step += std::max((1 << levels) / kWarp, 1)) {
    row_starts |= 1U << step;
  }
  launch(launcher, "block",
         fmt::format("BlockSort<{}, {}>", order_name(rows.dtype), target.indices()),
         ceil_div(rows.count, rows_per_block), threads_for(rows), shared_bytes_for(rows),
         BlockArguments{.input = rows.data,
                        .output = target.data,
                        .rows = rows.count,
                        .length = static_cast<int>(rows.length),
                        .levels = levels,
                        .row_starts = row_starts,
                        .load = walk_from(0, rows, levels),
                        .store = walk_from(target.first, rows, levels)});
}

}  // namespace wootz::cuda::sort
