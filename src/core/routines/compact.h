#pragma once

#include <cstdint>

namespace wootz {

/// Reads or writes what a mask of `count` elements picks, in two steps, since their number may have
/// to be read in between. All inputs are dense.
struct Compact {
  enum class Step : uint8_t {
    /// From the mask to its summary, in uint64: a bit for each element, low bits first, and then
    /// for each block of kBlock the number of true elements up to its end.
    summarise,
    /// From a summary to the positions of the true elements, in 4 or 8 bytes. An output that is
    /// too short takes the first, and one that is too long is padded with `count`.
    positions,
    /// From a summary and `count` elements, to those that it picks. The rest of an output that is
    /// too
    /// long holds anything.
    elements,
    /// From a summary, enough values and a target, to the target with the values in the places
    /// picked. The stage has the target in its output already, and not as an input.
    place,
  };
  static constexpr int64_t kBlock = 1 << 15;

  int64_t words() const { return (count + 63) / 64; }
  int64_t blocks() const { return (count + kBlock - 1) / kBlock; }

  Step step;
  int64_t count;
};

}  // namespace wootz
