#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/sort/prefetcher.h"

namespace wootz::cpu::sorting {

/// Rows sort fastest in batches of a multiple of this many: the most lanes that a vector has.
inline constexpr size_t kBatchRows = 32;

/// The words that each buffer of `sort_words` must hold, for a `length` of at least 2.
constexpr size_t network_capacity(size_t rows, size_t length) {
  const size_t words =
      rows == 1 ? length : (rows + kBatchRows - 1) / kBatchRows * kBatchRows * length;
  return (words + words / 3 + 16 * kBatchRows) / kBatchRows * kBatchRows;
}

/// Sorts each row of the dense [rows, length] unsigned `words`, of 2 or 4 bytes, with a bitonic
/// network, so the time does not depend on the values. A lone row is spread over the lanes of a
/// vector; several take one lane each. Both buffers are aligned to 64 bytes and overwritten.
/// Returns the one with the result.
std::byte* sort_words(size_t word_size, std::byte* words, size_t rows, size_t length,
                      std::byte* spare, Prefetcher& ahead);

}  // namespace wootz::cpu::sorting
