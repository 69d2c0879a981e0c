#pragma once

#include "scalar/threefry.h"

// Op::Draw. core/routines/random_bits.h says which counter gives each word of a stream.
namespace wootz::cuda {

/// A word that adds on the multiplier, since Threefry's rotations and xors alone fill the integer
/// unit. The compiler cannot see that the factor is 1.
struct CipherWord {
  __forceinline__ CipherWord(uint32_t bits) : bits(bits) {}

  __forceinline__ CipherWord operator+(CipherWord b) const;
  __forceinline__ CipherWord operator^(CipherWord b) const { return bits ^ b.bits; }
  __forceinline__ CipherWord operator|(CipherWord b) const { return bits | b.bits; }
  __forceinline__ CipherWord operator<<(int count) const { return bits << count; }
  __forceinline__ CipherWord operator>>(int count) const { return bits >> count; }

  uint32_t bits;
};

__constant__ uint32_t opaque_one = 1;

__forceinline__ CipherWord CipherWord::operator+(CipherWord b) const {
  uint32_t sum;
  asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(bits), "r"(opaque_one), "r"(b.bits));
  return sum;
}

/// The word, or as a float the fraction that it stands for.
template <class T>
__forceinline__ T from_word(uint32_t word) {
  if constexpr (scalar::kIsFloat<T>) return fminf(word * scalar::kWordScale, scalar::kBelowOne);
  return word;
}

__forceinline__ uint2 encrypt(uint64_t key, CipherWord x, CipherWord y) {
  scalar::threefry<CipherWord>(uint32_t(key), uint32_t(key >> 32), x, y);
  return {x.bits, y.bits};
}

template <class T>
__forceinline__ T draw(int64_t position, uint64_t key, uint32_t last) {
  const uint32_t half = last / 2 + 1;
  const bool second = uint32_t(position) >= half;
  const uint32_t x = uint32_t(position) - (second ? half : 0);
  const uint2 words = encrypt(key, x, x + half > last ? 0 : x + half);
  return from_word<T>(second ? words.y : words.x);
}

/// One of the two positions, x and y, that share a counter. The first leaves the second its word.
struct PairedPosition {
  __forceinline__ operator int64_t() const { return second ? y : x; }

  uint32_t x;
  uint32_t y;
  bool second;
  uint32_t* spare;
};

template <class T>
__forceinline__ T draw(PairedPosition at, uint64_t key, uint32_t /*last*/) {
  if (at.second) return from_word<T>(*at.spare);
  uint2 words = encrypt(key, at.x, at.y);
  asm volatile("" : "+r"(words.y));  // Or the compiler saves a register by repeating the rounds.
  *at.spare = words.y;
  return from_word<T>(words.x);
}

}  // namespace wootz::cuda
