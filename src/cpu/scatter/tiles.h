#pragma once

#include <absl/functional/function_ref.h>

#include "cpu/scatter/loops.h"
#include "cpu/scatter/operands.h"

namespace wootz::cpu::scatter {

inline constexpr int64_t kMaxWindow = int64_t{1} << 30;

/// Hands `consume` the updates at the row-major `positions` that land in `window`, in order. The
/// window is at most kMaxWindow elements of the flattened target. Throws for the first bad index
/// among `positions`, in the window or not.
void read_tiles(const Operands& operands, Range positions, Range window,
                absl::FunctionRef<void(Tile)> consume);

}  // namespace wootz::cpu::scatter
