#pragma once

#include <cstdint>
#include <vector>

#include "wootz/small_vector.h"

namespace wootz {

/// Rebuilds each axis of input 0, which is row-major, from pieces of itself. Input 1 is one value,
/// which stands wherever a piece of any axis has no source. `axes` has at least two entries, and
/// later axes stay as they are.
struct Splice {
  struct Piece {
    int64_t start;  ///< -1 if it has no source.
    int64_t count;
    int64_t step;  ///< -1, 0 or 1.
  };
  using Pieces = SmallVector<Piece, 3>;

  std::vector<Pieces> axes;
};

}  // namespace wootz
