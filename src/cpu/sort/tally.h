#pragma once

#include "cpu/sort/row.h"

namespace wootz::cpu::sorting {

/// Sorts the values of a row of 4- or 8-byte real numbers that has few different ones, however far
/// apart, by counting them in a hash table. Returns false, having written nothing, if the sample of
/// its keys or the row itself has too many.
bool tally_sort(const Row& row, const std::byte* sample, size_t samples, int threads);

}  // namespace wootz::cpu::sorting
