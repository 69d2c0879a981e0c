#pragma once

#include <array>
#include <vector>

#include "cpu/sort/sorter.h"

namespace wootz::cpu::sorting {

/// A row in three parts: a middle that holds given positions of the stable sort, the elements
/// below it, and those above. A sample brackets the middle, so it is rarely much longer than it has
/// to be. Elements have 4 or 8 bytes.
class Split {
 public:
  enum Part : uint8_t { below, middle, above };

  /// The middle holds positions `first` to `last`, both included.
  Split(const Row& row, size_t first, size_t last, int threads, Sorter& sorter);

  size_t size(Part part) const { return starts_[part].back(); }

  /// Writes the payload of a part, in the row's order.
  void copy(Part part, std::byte* out) const {
    compress(part, row_.payload(), row_.out_size(), out);
  }

  /// Writes the payload of the middle, sorted.
  void sort_middle(std::byte* out, Sorter& sorter) const;

 private:
  void classify(KeyRange bracket);
  void compress(Part part, const std::byte* items, size_t item_size, std::byte* out) const;
  uint64_t* masks(Part part) const {
    return masks_.data<uint64_t>() + part * mask_count(row_.count);
  }

  const Row& row_;
  const int threads_;
  Memory masks_;
  std::array<std::vector<size_t>, 3> starts_;  ///< Where each piece of the row starts in each part.
};

}  // namespace wootz::cpu::sorting
