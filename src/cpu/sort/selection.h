#pragma once

#include "cpu/sort/sorter.h"

namespace wootz::cpu::sorting {

/// Whether `select_top` or `partition` is faster than a sort, for this `k`. Each needs that to
/// hold.
bool top_pays(const Row& row, size_t k);
bool partition_pays(const Row& row, size_t k);

/// Writes the last `k` elements of the stable sort.
void select_top(const Row& row, size_t k, int threads, Sorter& sorter);

/// Writes the payload so that position `k` is as in the stable sort, and so is a shorter side of
/// up to 1,024. The order of the rest depends on the row alone.
void partition(const Row& row, size_t k, int threads, Sorter& sorter);

}  // namespace wootz::cpu::sorting
