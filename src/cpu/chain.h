#pragma once

#include <vector>

#include "cpu/links.h"
#include "cpu/tile_program.h"

namespace wootz::cpu {

/// A map's TileProgram as links, if all of it has them and its outputs are dense. It gives the same
/// bits as the steps, which finish a tile's last partial block.
///
/// Its addresses follow those of the program's values: one for each output, then one block for each
/// value that cannot stay in the accumulator.
class Chain {
 public:
  explicit Chain(const TileProgram& program);

  /// Empty if there is no chain. Each thread runs a copy of its own.
  const std::vector<Link>& links() const { return links_; }

  /// Runs the whole blocks of a tile, and returns how many elements that is.
  int64_t run(std::vector<Link>& links, std::byte* const* addresses, int64_t count) const;

  /// Whether a result is left in its register, since it streams to tiles that are not aligned.
  bool is_staged(size_t result) const { return staged_[result]; }

  int spills() const { return spills_; }
  static constexpr size_t kSpillBytes = 512;

 private:
  void link();
  void choose_affine_operands();
  Link binary(const Instruction& instruction, bool second, uint16_t other);
  Link::Operand operand(uint16_t value);
  bool uniform(uint16_t value) const { return program_.values[value].uniform; }

  const TileProgram& program_;
  const LinkSet* set_ = nullptr;
  std::vector<Link> links_;
  std::vector<bool> affine_;  // Whether its reader computes a value as it loads it.
  SmallVector<bool, 4> staged_;
  std::vector<int> spill_of_;
  int spills_ = 0;
};

}  // namespace wootz::cpu
