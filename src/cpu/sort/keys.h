#pragma once

#include <cstddef>
#include <cstdint>

namespace wootz::cpu::sorting {

/// The keys from `first` to `last`, both included.
struct KeyRange {
  uint64_t width() const { return last - first; }

  uint64_t first;
  uint64_t last;
};

/// An order-preserving map from keys to short codes: it clamps a key to two ranges, closes the gap
/// between them, and drops low bits.
struct Scale {
  KeyRange lower;
  KeyRange upper;
  int shift;
  bool exact;  ///< No two different keys of those it was fitted to share a code.
};

/// Bit i % 64 of mask i / 64 stands for item i.
constexpr size_t mask_count(size_t items) { return (items + 63) / 64; }

/// The items past `count` that a buffer of keys or words must have room for.
inline constexpr size_t kSlack = 64;

/// Vector loops over unsigned keys of one size. They may read and write a buffer's slack.
struct KeyKernels {
  size_t size;

  /// The least key from `window.first` up and the largest from `window.last` down. Each search
  /// wraps around if it finds none.
  KeyRange (*bounds)(const std::byte* keys, size_t count, KeyRange window);

  /// Marks each of `count` keys that is larger than the one after it, and counts them.
  size_t (*mark_falls)(const std::byte* keys, size_t count, uint64_t* masks);

  /// Makes words of each key's code, followed by the low `position_bits` of its position. A key of
  /// 2 bytes is its own code.
  void (*pack)(const std::byte* keys, size_t count, const Scale& scale, int position_bits,
               uint32_t* words);

  /// Between keys of 4 or 8 bytes and their distances from `base`, which take half the size.
  void (*narrow)(const std::byte* keys, size_t count, uint64_t base, std::byte* distances);
  void (*widen)(const std::byte* distances, size_t count, uint64_t base, std::byte* keys);

  /// Marks the keys in `range`, and counts them.
  size_t (*mark)(const std::byte* keys, size_t count, KeyRange range, uint64_t* masks);

  /// Copies the `marked` items that `masks` picks, which have the size of a key.
  /// Without `items`, each is its position plus `first_position`. Needs no slack.
  void (*compress)(const std::byte* items, size_t first_position, size_t count,
                   const uint64_t* masks, size_t marked, std::byte* out);
};

/// The loops for keys of 2, 4 or 8 bytes, on the best instruction set of this CPU.
const KeyKernels& key_kernels(size_t size);

/// Marks each of `count` packed words whose code equals that of the one after it, and counts them.
size_t mark_ties(const uint32_t* words, size_t count, int position_bits, uint64_t* masks);

/// Takes the position of each packed word within its row of `length`. Needs no slack. If there
/// are several rows, `count * length` is at most 2^20.
void unpack_positions(const uint32_t* words, size_t count, int position_bits, size_t length,
                      uint32_t* positions);

}  // namespace wootz::cpu::sorting
