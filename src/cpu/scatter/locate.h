#pragma once

#include "wootz/dtype.h"

// The vector loops that turn a dense run of indices into slots of a window.
namespace wootz::cpu::scatter {

/// Lengths are multiples of this, which is a multiple of every vector's lanes.
inline constexpr int64_t kLocateStep = 16;

/// The k-th index, wrapped into [0, extent), names the slot `index * scale + k * step + shift`,
/// modulo 2^32.
struct Placement {
  int32_t extent;
  int32_t scale;
  int32_t step;
  int32_t shift;
};

/// Returns whether every index is in range. `dtype` is int32, uint32 or int64.
bool locate(const void* indices, Dtype dtype, int64_t length, Placement placement, uint32_t* slots);

/// Keeps the slots below `width`, in order, with their former `positions`. Returns how many.
int64_t keep_below(uint32_t width, int64_t length, uint32_t* slots, uint32_t* positions);

}  // namespace wootz::cpu::scatter
