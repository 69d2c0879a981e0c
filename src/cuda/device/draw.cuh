#pragma once

#include "scalar/threefry.h"

// Op::Draw. core/routines/random_bits.h says which counter gives each word of a stream.
namespace wootz::cuda {

/// A position in a stream, as its counter and which of that counter's two words it is. Two that
/// share a counter share the rounds too, if the compiler sees both.
struct StreamPosition {
  __forceinline__ operator int64_t() const { return position; }

  int64_t position;
  uint32_t counter;
  bool second;
};

/// The word, or as a float the fraction that it stands for.
template <class T>
__forceinline__ T draw(StreamPosition at, uint64_t key, uint32_t last) {
  uint32_t x = at.counter;
  uint32_t y = x + (last / 2 + 1);
  if (y > last) y = 0;
  scalar::threefry(uint32_t(key), uint32_t(key >> 32), x, y);
  const uint32_t word = at.second ? y : x;
  if constexpr (scalar::kIsFloat<T>) return fminf(word * scalar::kWordScale, scalar::kBelowOne);
  return word;
}

template <class T>
__forceinline__ T draw(int64_t position, uint64_t key, uint32_t last) {
  const uint32_t half = last / 2 + 1;
  const bool second = uint32_t(position) >= half;
  return draw<T>(StreamPosition{position, uint32_t(position) - (second ? half : 0), second}, key,
                 last);
}

}  // namespace wootz::cuda
