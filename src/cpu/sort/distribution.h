#pragma once

#include "cpu/sort/row.h"

namespace wootz::cpu::sorting {

/// Sorts a long row of 4- or 8-byte elements, not all equal. One stable pass deals them into
/// buckets that a sample makes about equal and small enough for the cache; then each is sorted.
void distribute(const Row& row, int threads);

}  // namespace wootz::cpu::sorting
