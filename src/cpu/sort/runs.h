#pragma once

#include "cpu/sort/row.h"

// Writes a sorted row from counts, without moving its elements.
namespace wootz::cpu::sorting {

/// Repeats each of `runs` elements of `values` up to its entry of `ends`.
void fill_runs(const Row& row, const std::byte* values, const size_t* ends, size_t runs,
               int threads);

/// Overwrites the run of a key that different bits share (zero or NaN) with the row's own elements.
void restore_run(const Row& row, uint64_t key, int threads);

}  // namespace wootz::cpu::sorting
