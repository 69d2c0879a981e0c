#pragma once

#include "wootz/indexing.h"

namespace wootz::cpu::scatter {

inline constexpr int64_t kTileLength = 512;

/// Updates on their way to a window of the target: `values[k]` goes to its element `slots[k]`.
struct Tile {
  const uint32_t* slots;
  const void* values;
  int64_t length;
  int64_t width;  ///< Of the window.
};

/// The loops of one fold of scalar/fold.h. They are all that is instantiated for each op and dtype.
struct Loops {
  int64_t state_size;
  void (*clear)(void* states, int64_t length);
  void (*accumulate)(void* states, Tile tile);  ///< Of at most kTileLength updates.
  void (*merge)(void* states, const void* later, int64_t length);
  void (*finish)(void* target, const void* states, int64_t length);
  /// Combines a tile into the target itself. Its values are states if `wide`, else updates.
  void (*combine)(void* target, Tile tile);
  bool wide;
};

Loops loops_for(Combine combine, Dtype dtype);

}  // namespace wootz::cpu::scatter
