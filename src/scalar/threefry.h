#pragma once

#include "scalar/types.h"

// The counter-based generator behind `random`, for both back ends.
namespace wootz::scalar {

/// Four rounds, and then the injection of two words of the key.
template <int a, int b, int c, int d, class Word>
[[gnu::always_inline]] inline void threefry_rounds(Word& x, Word& y, const Word& key_x,
                                                   const Word& key_y) {
  x = x + y;
  y = (y << a | y >> (32 - a)) ^ x;
  x = x + y;
  y = (y << b | y >> (32 - b)) ^ x;
  x = x + y;
  y = (y << c | y >> (32 - c)) ^ x;
  x = x + y;
  y = (y << d | y >> (32 - d)) ^ x;
  x = x + key_x;
  y = y + key_y;
}

/// Encrypts the counter (x, y) in place with Threefry-2x32 of 20 rounds, from Salmon et al.,
/// "Parallel random numbers: as easy as 1, 2, 3" (2011). `Word` acts as uint32_t does.
template <class Word>
[[gnu::always_inline]] inline void threefry(const Word& key0, const Word& key1, Word& x, Word& y) {
  const Word key2 = key0 ^ key1 ^ 0x1BD11BDAU;
  x = x + key0;
  y = y + key1;
  threefry_rounds<13, 15, 26, 6>(x, y, key1, key2 + 1U);
  threefry_rounds<17, 29, 16, 24>(x, y, key2, key0 + 2U);
  threefry_rounds<13, 15, 26, 6>(x, y, key0, key1 + 3U);
  threefry_rounds<17, 29, 16, 24>(x, y, key1, key2 + 4U);
  threefry_rounds<13, 15, 26, 6>(x, y, key2, key0 + 5U);
}

/// A word stands for the fraction `min(float(word) * kWordScale, kBelowOne)`.
inline constexpr float kWordScale = 0x1p-32F;
inline constexpr float kBelowOne = 1 - 0x1p-24F;

}  // namespace wootz::scalar
