#pragma once

#include <vector>

#include "cpu/sort/sorter.h"

namespace wootz::cpu::sorting {

enum class End : bool { least, largest };

/// Whether `k` is so small a part of `count` that find_extremes is the fastest way to select.
bool are_few(size_t k, size_t count);

/// The positions of the `k` elements at one end of the stable sort, in its order. It reads the row
/// once, whatever the values, and ignores its output.
std::vector<size_t> find_extremes(const Row& row, size_t k, End end, int threads, Sorter& sorter);

}  // namespace wootz::cpu::sorting
