#include "cpu/sort/selection.h"

#include <bitset>
#include <cstring>

#include "cpu/sort/extremes.h"
#include "cpu/sort/split.h"

namespace wootz::cpu::sorting {
namespace {

// A partition sorts a shorter side of up to this many.
constexpr size_t kSortedSide = 1024;
constexpr size_t kMinSplitLength = 4096;

// Narrow elements are counted about as fast as they could be split.
bool split_pays(const Row& row) {
  return row.count >= kMinSplitLength && row.format.element_size >= (row.index_size == 0 ? 4 : 2);
}

// The elements from position k to the nearer end, both included.
size_t reach(const Row& row, size_t k) { return std::min(k + 1, row.count - k); }

bool is_near_end(const Row& row, size_t k) {
  return reach(row, k) <= kSortedSide + 1 && are_few(reach(row, k), row.count);
}

// Puts the extremes in their zone at one end of a copy of the payload. What they displace takes
// their old places.
template <class T>
void move_extremes(const Row& row, const std::vector<size_t>& extremes, size_t zone) {
  const auto* payload = reinterpret_cast<const T*>(row.payload());
  auto* out = reinterpret_cast<T*>(row.out);
  const auto in_zone = [&](size_t position) { return position - zone < extremes.size(); };
  std::bitset<kSortedSide + 1> stays;
  for (const size_t position : extremes) {
    if (in_zone(position)) stays.set(position - zone);
  }
  size_t displaced = 0;
  for (const size_t position : extremes) {
    if (in_zone(position)) continue;
    while (stays[displaced]) ++displaced;
    out[position] = out[zone + displaced++];
  }
  for (const size_t position : extremes) {
    out[zone++] = payload != nullptr ? payload[position] : static_cast<T>(position);
  }
}

}  // namespace

bool top_pays(const Row& row, size_t k) {
  return are_few(k, row.count) || (split_pays(row) && k <= row.count / 2);
}

bool partition_pays(const Row& row, size_t k) { return is_near_end(row, k) || split_pays(row); }

void select_top(const Row& row, size_t k, int threads, Sorter& sorter) {
  const size_t size = row.format.element_size;
  if (are_few(k, row.count)) {
    const std::vector<size_t> extremes = find_extremes(row, k, End::largest, threads, sorter);
    for (size_t i = 0; i < k; ++i) std::memcpy(row.out + i * size, row.element(extremes[i]), size);
    return;
  }
  const Split split(row, row.count - k, row.count - 1, threads, sorter);
  const Memory sorted = allocate_host(split.size(Split::middle) * size);
  split.sort_middle(sorted.data(), sorter);
  std::memcpy(row.out, sorted.data() + (split.size(Split::middle) - k) * size, k * size);
}

void partition(const Row& row, size_t k, int threads, Sorter& sorter) {
  const size_t side = reach(row, k);
  const bool at_start = side == k + 1;
  if (is_near_end(row, k)) {
    const auto extremes =
        find_extremes(row, side, at_start ? End::least : End::largest, threads, sorter);
    copy_payload(row, false, threads);
    visit_size(row.out_size(), [&]<class T>(std::type_identity<T>) {
      move_extremes<T>(row, extremes, at_start ? 0 : k);
    });
    return;
  }
  const bool sorts_side = side <= kSortedSide + 1;
  const Split split(row, sorts_side && at_start ? 0 : k,
                    sorts_side && !at_start ? row.count - 1 : k, threads, sorter);
  split.copy_sides();
  split.sort_middle(row.out + split.size(Split::below) * row.out_size(), sorter);
}

}  // namespace wootz::cpu::sorting
