#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "wootz/small_vector.h"

namespace wootz {

/// Puts an array together from pieces of row-major inputs, in one pass over the result.
struct Splice {
  /// The most pieces along an axis, and the most axes that are rebuilt.
  static constexpr size_t kMost = 8;

  struct Piece {
    int64_t start;  ///< -1 if it has no source.
    int64_t count;
    int64_t step;  ///< -1, 0 or 1.
  };
  using Pieces = SmallVector<Piece, 3>;

  /// Each axis is made of pieces of the same axis of input 0. There are at least two, and later
  /// axes stay as they are. One value stands wherever a piece of any axis has no source: input 1,
  /// or if there is none, the low bytes of `fill`.
  struct Rebuild {
    std::vector<Pieces> axes;
    uint64_t fill;
  };

  /// The inputs follow each other along an axis.
  struct Join {
    int axis;
  };

  std::variant<Rebuild, Join> form;
};

}  // namespace wootz
