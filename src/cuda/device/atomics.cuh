#pragma once

#include "scalar/fold.h"

// Atomic operations on every storage type, in global or shared memory, with relaxed ordering across
// the device. Those that modify return the previous value. Values are compared as bits, so a NaN
// never makes a loop spin. An 8- or 16-bit value is changed through the aligned 32-bit word that
// holds it, which must be in bounds; its neighbours keep their bits.
namespace wootz::atomic {

using scalar::bit_cast;
using scalar::Bits;

/// The machine word around a T.
template <class T>
class Packed {
 public:
  using Word = scalar::If<sizeof(T) == 8, uint64_t, uint32_t>;

  explicit Packed(T* address) {
    const int byte = sizeof(T) < 4 ? reinterpret_cast<uint64_t>(address) % 4 : 0;
    word = reinterpret_cast<Word*>(reinterpret_cast<char*>(address) - byte);
    shift_ = 8 * byte;
  }

  T extract(Word bits) const { return bit_cast<T>(static_cast<Bits<T>>(bits >> shift_)); }
  Word insert(Word bits, T value) const {
    const Word mask = Word{scalar::kLargest<Bits<T>>} << shift_;
    return (bits & ~mask) | Word{bit_cast<Bits<T>>(value)} << shift_;
  }

  Word* word;

 private:
  int shift_;
};

template <class T>
inline constexpr bool kIsWordInteger = scalar::kIsInteger<T> && sizeof(T) >= 4;

template <class T>
T load(const T* address) {
  return bit_cast<T>(Bits<T>{*reinterpret_cast<const volatile Bits<T>*>(address)});
}

template <class T>
void store(T* address, T value) {
  *reinterpret_cast<volatile Bits<T>*>(address) = bit_cast<Bits<T>>(value);
}

/// Replaces the value x by `change(x)`. It writes nothing when the bits would stay the same.
template <class T, class Change>
T update(T* address, Change change) {
  const Packed<T> packed(address);
  auto seen = load(packed.word);
  while (true) {
    const auto expected = seen;
    const auto desired = packed.insert(expected, change(packed.extract(expected)));
    if (desired != expected) seen = atomicCAS(packed.word, expected, desired);
    if (seen == expected) return packed.extract(seen);
  }
}

/// Stores `desired` if the value has the bits of `expected`, and returns true. Otherwise it copies
/// the value to `expected`. It never fails spuriously.
template <class T>
bool compare_exchange(T* address, T& expected, T desired) {
  const T wanted = expected;
  expected = update(address, [=](T x) { return scalar::same_bits(x, wanted) ? desired : x; });
  return scalar::same_bits(expected, wanted);
}

/// Subnormals are kept.
template <class T>
T add(T* address, T value) {
  if constexpr (kIsWordInteger<T>) {
    return atomicAdd(reinterpret_cast<Bits<T>*>(address), static_cast<Bits<T>>(value));
  } else if constexpr (scalar::kIs<T, double>) {
    return atomicAdd(address, value);
  } else {
    if constexpr (scalar::kIs<T, float>) {
      // The instruction flushes subnormals. From this size on, a subnormal operand is lost in the
      // rounding anyway, and the sum is never subnormal.
      if (fabsf(value) >= 0x1p-100F) return atomicAdd(address, value);
    }
    return update(address, [=](T x) { return scalar::apply<scalar::Add>(x, value); });
  }
}

template <class T>
T multiply(T* address, T value) {
  return update(address, [=](T x) { return scalar::apply<scalar::Multiply>(x, value); });
}

template <class Formula, class T>
T extreme(T* address, T value) {
  if constexpr (kIsWordInteger<T>) {
    return scalar::kIs<Formula, scalar::Minimum> ? atomicMin(address, value)
                                                 : atomicMax(address, value);
  } else {
    using Fold = scalar::Fold<Formula, T>;
    return update(address, [=](T x) { return Fold::onto(x, Fold::lift(value)); });
  }
}

/// A NaN wins. For real types the bits of the result do not depend on the order of the calls.
template <class T>
T minimum(T* address, T value) {
  return extreme<scalar::Minimum>(address, value);
}

template <class T>
T maximum(T* address, T value) {
  return extreme<scalar::Maximum>(address, value);
}

template <class T>
concept HasBits = scalar::kIsInteger<T> || scalar::kIs<T, bool>;

template <HasBits T>
T bitwise_and(T* address, T value) {
  const Packed<T> packed(address);
  return packed.extract(atomicAnd(packed.word, packed.insert(-1, value)));
}

template <HasBits T>
T bitwise_or(T* address, T value) {
  const Packed<T> packed(address);
  return packed.extract(atomicOr(packed.word, packed.insert(0, value)));
}

}  // namespace wootz::atomic
