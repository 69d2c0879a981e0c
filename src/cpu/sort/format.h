#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/sort/keys.h"
#include "scalar/order.h"

namespace wootz::cpu::sorting {

/// All that sorting knows of a dtype: vector loops between its elements and the keys of
/// scalar/order.h. Keys of 8-bit elements take 16 bits. No loop touches anything past `count`.
struct Format {
  order::Encoding encoding;
  size_t element_size;
  const KeyKernels& keys;

  /// Returns whether `decode` would restore the bits: there is no -0.0, NaN or complex number.
  bool (*encode)(const std::byte* elements, size_t count, std::byte* keys);
  void (*decode)(const std::byte* keys, size_t count, std::byte* elements);

  /// The largest or least key of each `group` elements. The last group may be short; the size of
  /// the others is a multiple of kMinGroup.
  void (*group_extremes)(const std::byte* elements, size_t count, size_t group, bool largest,
                         std::byte* keys);
};

inline constexpr size_t kMinGroup = 32;

const Format& format_of(order::Encoding encoding, size_t element_size);

/// The format in which keys are themselves elements.
inline const Format& format_of(const KeyKernels& keys) {
  return format_of(order::Encoding::unsigned_integer, keys.size);
}

}  // namespace wootz::cpu::sorting
