#pragma once

#include <array>
#include <vector>

#include "cpu/sort/sorter.h"

namespace wootz::cpu::sorting {

/// A row in three parts: the elements in a range of keys, those below it, and those above.
/// Elements have at least 2 bytes.
class Split {
 public:
  enum Part : uint8_t { below, middle, above };

  /// The middle holds the keys in `bracket`.
  Split(const Row& row, KeyRange bracket, int threads);

  /// The middle holds positions `first` to `last` of the stable sort. A sample brackets them, so
  /// it is rarely much longer than it has to be.
  Split(const Row& row, size_t first, size_t last, int threads, Sorter& sorter);

  size_t size(Part part) const { return starts_[part].back(); }

  /// Writes the payload below and above the middle to the two ends of the row's output, in the
  /// row's order.
  void copy_sides() const;

  /// Writes the payload of the middle, in the row's order.
  void copy_middle(std::byte* out) const { compress_middle(row_.payload(), row_.out_size(), out); }

  /// Writes the payload of the middle, sorted.
  void sort_middle(std::byte* out, Sorter& sorter) const;

 private:
  void classify();
  void compress(Part part, size_t begin, size_t end, const std::byte* items, size_t item_size,
                std::byte* out) const;
  void compress_middle(const std::byte* items, size_t item_size, std::byte* out) const;
  uint64_t* masks(Part part) const {
    return masks_.data<uint64_t>() + part * mask_count(row_.count);
  }

  const Row& row_;
  const int threads_;
  KeyRange bracket_;
  Memory masks_;
  std::array<std::vector<size_t>, 3> starts_;  ///< Where each piece of the row starts in each part.
};

}  // namespace wootz::cpu::sorting
