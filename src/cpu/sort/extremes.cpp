#include "cpu/sort/extremes.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/sort/scale.h"

namespace wootz::cpu::sorting {
namespace {

constexpr size_t kMaxGroup = 256;
constexpr size_t kMinLength = 384;
constexpr size_t kMaxExtremes = size_t{1} << 16;
constexpr size_t kMinParallelScan = 4 * kStreamGrain;

// Sorts `count` keys, and returns the positions of the `k` at one end.
std::vector<size_t> sort_for_extremes(const KeyKernels& kernels, const std::byte* keys,
                                      size_t count, size_t k, End end, Sorter& sorter) {
  const Memory order = allocate_host(count * sizeof(uint32_t));
  sorter.sort({.format = format_of(kernels),
               .elements = keys,
               .count = count,
               .out = order.data(),
               .index_size = sizeof(uint32_t)});
  const uint32_t* first = order.data<uint32_t>() + (end == End::largest ? count - k : 0);
  return {first, first + k};
}

}  // namespace

bool are_few(size_t k, size_t count) {
  return count >= kMinLength && k <= std::min(count / (2 * kMinGroup), kMaxExtremes);
}

// The row is cut into groups of neighbours. The k extremes lie in the k groups whose own extremes
// are furthest out, and the last of those is a threshold that few other elements pass.
std::vector<size_t> find_extremes(const Row& row, size_t k, End end, int threads, Sorter& sorter) {
  const KeyKernels& kernels = row.format.keys;
  const bool largest = end == End::largest;
  // Near the root of count / k, the groups' extremes and the chosen groups cost about the same.
  const size_t group =
      std::clamp(size_t{2} << std::bit_width(row.count / k) / 2, kMinGroup, kMaxGroup);
  const size_t groups = (row.count - 1) / group + 1;
  const Memory leaders = allocate_host(groups * kernels.size);
  if (row.count < kMinParallelScan) threads = 1;
  for_ranges(row.count, kStreamGrain, threads, [&](size_t begin, size_t stop) {
    row.format.group_extremes(row.element(begin), stop - begin, group, largest,
                              leaders.data() + begin / group * kernels.size);
  });

  const Row leader_row = {
      .format = format_of(kernels), .elements = leaders.data(), .count = groups};
  const std::vector<size_t> best =
      are_few(k, groups) ? find_extremes(leader_row, k, end, threads, sorter)
                         : sort_for_extremes(kernels, leaders.data(), groups, k, end, sorter);
  const uint64_t threshold = key_at(kernels, leaders.data(), largest ? best.front() : best.back());
  const KeyRange passing = largest ? KeyRange{threshold, kAllKeys.last} : KeyRange{0, threshold};
  std::vector<uint64_t> chosen(mask_count(groups));
  for (const size_t index : best) {
    chosen[index / 64] |= uint64_t{1} << index % 64;
    __builtin_prefetch(row.element(index * group));
  }

  const Memory candidates = allocate_host(k * group * (sizeof(size_t) + kernels.size));
  auto* positions = candidates.data<size_t>();
  auto* keys = reinterpret_cast<std::byte*>(positions + k * group);
  size_t found = 0;
  KeyBlock block;
  uint64_t masks[mask_count(kMaxGroup)];
  for (size_t word = 0; word < chosen.size(); ++word) {
    for (uint64_t rest = chosen[word]; rest != 0; rest &= rest - 1) {
      const size_t begin = (word * 64 + std::countr_zero(rest)) * group;
      const size_t count = std::min(group, row.count - begin);
      row.format.encode(row.element(begin), count, block.keys);
      const size_t passed = kernels.mark(block.keys, count, passing, masks);
      kernels.compress(block.keys, 0, count, masks, passed, keys + found * kernels.size);
      key_kernels(sizeof(size_t))
          .compress(nullptr, begin, count, masks, passed,
                    reinterpret_cast<std::byte*>(positions + found));
      found += passed;
    }
  }

  std::vector<size_t> extremes = sort_for_extremes(kernels, keys, found, k, end, sorter);
  for (size_t& extreme : extremes) extreme = positions[extreme];
  return extremes;
}

}  // namespace wootz::cpu::sorting
