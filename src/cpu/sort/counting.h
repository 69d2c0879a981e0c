#pragma once

#include "cpu/sort/row.h"

namespace wootz::cpu::sorting {

/// The most different keys whose counters fit the second-level cache.
inline constexpr uint64_t kMaxCounters = uint64_t{1} << 16;

/// A stable counting sort of a row whose keys all lie in `range`, of at most kMaxCounters. Its
/// elements are not complex.
void count_sort(const Row& row, KeyRange range, int threads);

}  // namespace wootz::cpu::sorting
