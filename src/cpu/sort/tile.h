#pragma once

#include "cpu/sort/sorter.h"

namespace wootz::cpu::sorting {

/// Rows of `length` that fit the cache together, sorted by a network on 16- or 32-bit words.
class Tile {
 public:
  Tile(const Row& rows, size_t length, Scratch& scratch, Prefetcher& ahead);

  /// Sorts the keys alone and decodes them. Returns false, having written nothing, if that would
  /// lose bits or the keys do not fit a word.
  bool sort_keys();

  /// Sorts words of a key's code and its position, orders the keys that share a code, and writes
  /// the payload in that order. There are at most 2^16 elements.
  void sort_positions();

 private:
  std::byte* sort_words_of(size_t size, std::byte* words);

  const Row& rows_;
  size_t length_;
  Prefetcher& ahead_;
  std::byte* keys_;
  std::byte* words_;
  std::byte* spare_;
  bool decodable_;
};

}  // namespace wootz::cpu::sorting
