#pragma once

#include "cpu/kernels.h"
#include "cpu/tiling.h"

namespace wootz::cpu {

/// A register's size: a few of them stay in the first cache, and a call is a small part of a step.
inline constexpr int64_t kTileBytes = 4096;

/// Beyond this, a stage's operands are unlikely to stay in the last cache.
inline constexpr int64_t kCachedBytes = 24 << 20;

/// Whether the distinct bytes of a loop's operands are more than that.
bool exceeds_cache(const Loop& loop);

/// Whether a program runs as a chain, given enough tiles.
bool chains_in_tiles(const Program& program);

/// The bytes between the rows of a panel: an odd number of cache lines, so that they use every set.
constexpr size_t panel_pitch(size_t tile_bytes) { return ((tile_bytes + 63) / 64 | 1) * 64; }

/// A stage's program, lowered to calls of kernels on tiles. Each value has an address: a register
/// in the thread's scratch memory or, where the layout allows, the operand's own memory.
struct TileProgram {
  TileProgram(const Loop& loop, const Program& program);

  struct Step {
    Kernel kernel;
    uint16_t out;
    uint16_t args[3];
    unsigned uniform;
  };
  struct Transfer {
    const Operand* operand;
    Access access;
    uint16_t value;
    bool counts = false;    ///< For a load: it gives positions, and reads no memory.
    bool in_place = false;  ///< For a store: the step writes the output itself.
    bool streams = false;   ///< For a store: it goes around the cache.
  };
  struct Value {
    size_t scratch = 0;  ///< Where its register is.
    int made = 0;        ///< The instruction whose step computes it; -1 if none does.
    int last_read = -1;
    bool uniform = false;
  };

  const Loop loop;
  const Program& program;
  const bool memory_bound;  ///< Whether it is too large for the cache, so outputs go around it.
  const bool plain;         ///< Whether it should run as a chain.
  const Tiling tiling;
  SmallVector<Value, 16> values;
  SmallVector<Transfer, 4> loads;
  SmallVector<Step, 8> steps;
  SmallVector<Transfer, 2> results;
  size_t scratch_bytes = 0;

 private:
  void add_values();
  void add_results();
  void add_steps();
  int partner(int division) const;
  size_t reserve(size_t bytes);
};

}  // namespace wootz::cpu
