#pragma once

#include <absl/functional/function_ref.h>

#include <type_traits>

#include "core/memory.h"
#include "cpu/sort/format.h"

namespace wootz::cpu::sorting {

/// Elements to order, and the memory, distinct from them, that takes the result.
struct Row {
  size_t out_size() const { return index_size != 0 ? index_size : format.element_size; }
  const std::byte* element(size_t i) const { return elements + i * format.element_size; }

  /// What the result is an arrangement of. Null stands for the positions 0, 1, 2 and so on.
  const std::byte* payload() const { return index_size != 0 ? origins : elements; }

  const Format& format;
  const std::byte* elements;
  size_t count;
  std::byte* out;
  size_t index_size = 0;  ///< 0 if the result is the elements, else the size of an index.
  const std::byte* origins = nullptr;  ///< The index of each element, unless it is its position.
};

/// Long rows are turned into keys this many at a time, so the keys stay in the first-level cache.
inline constexpr size_t kKeyBlock = 1024;

struct KeyBlock {
  alignas(64) std::byte keys[(kKeyBlock + kSlack) * sizeof(uint64_t)];
};

/// The elements in a task that only streams through memory.
inline constexpr size_t kStreamGrain = size_t{1} << 16;

/// A loop that scatters through cursors claims this many places, and prefetches them, before it
/// stores anything. Otherwise each load of a cursor waits for the address of the store before it.
inline constexpr size_t kScatterGroup = 8;

/// Calls `f(std::type_identity<T>())` with the unsigned integer of `size` bytes.
template <class F>
void visit_size(size_t size, F&& f) {
  if (size == 4) return f(std::type_identity<uint32_t>());
  if (size == 8) return f(std::type_identity<uint64_t>());
  return size == 2 ? f(std::type_identity<uint16_t>()) : f(std::type_identity<uint8_t>());
}

/// Key `i` of an array of keys.
uint64_t key_at(const KeyKernels& kernels, const std::byte* keys, size_t i);

/// Calls `body(begin, end)` for consecutive ranges of `grain` items: on the pool, if `threads` > 1.
void for_ranges(size_t count, size_t grain, int threads,
                absl::FunctionRef<void(size_t begin, size_t end)> body);

/// The length of pieces of a row that each need tables of their own: one piece for each thread, as
/// long as each has `min_length`. Counts within a piece fit 32 bits.
size_t piece_length(size_t count, size_t min_length, int threads);

/// Writes the payload in its own order, or with `reversed` in the opposite one.
void copy_payload(const Row& row, bool reversed, int threads);

/// Samples are runs of this many neighbours, which share a cache miss.
inline constexpr size_t kSampleRun = 4;

/// The keys of `samples` elements from all over the row, always the same ones. `samples` is a
/// multiple of kSampleRun, and at most the row's count.
Memory sample_keys(const Row& row, size_t samples);

}  // namespace wootz::cpu::sorting
