#pragma once

#include <array>
#include <cstdint>

namespace wootz {

/// Fills an output of n elements, at most 2^32, with the stream of a key. With h = ceil(n / 2),
/// elements i and h + i are the two words of Threefry (scalar/threefry.h) at the counter
/// (i, h + i). If n is odd, the last counter is (h - 1, 0) and its second word is dropped.
///
/// A uint32 output takes the words, and a float32 one the fractions that they stand for. A GPU
/// gets Op::Draw in place of this routine.
struct RandomBits {
  /// Unused if there is an input, which is then the key: two dense uint32.
  std::array<uint32_t, 2> key;
};

}  // namespace wootz
