#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// Moving elements of `size` bytes (1, 2, 4 or 8) between strided memory and dense tiles. Strides
// and offsets count elements.
namespace wootz::cpu {

/// Calls `f(T())` with the unsigned integer of that size.
template <class F>
decltype(auto) visit_size(size_t size, F&& f) {
  if (size == 4) return f(uint32_t{});
  if (size == 2) return f(uint16_t{});
  if (size == 1) return f(uint8_t{});
  return f(uint64_t{});
}

/// Where a tile's elements are: `runs` runs of `length`, which start at `starts`.
struct Runs {
  const int64_t* starts;
  size_t runs;
  size_t length;
  int64_t stride;  ///< Within a run.
};

struct Moves {
  void (*read)(size_t size, void* tile, const void* memory, const Runs& runs);
  void (*write)(size_t size, void* memory, const void* tile, const Runs& runs);

  /// `panel[row * pitch + i] = memory[offsets[i] + row]`, for `rows` rows of `count`.
  void (*transpose)(size_t size, void* panel, size_t pitch, const void* memory,
                    const int64_t* offsets, size_t count, size_t rows);

  /// A copy that goes around the cache. Call `end_streams` before another thread reads it.
  void (*stream)(void* memory, const void* tile, size_t bytes);
  void (*end_streams)();
};

const Moves& moves();

}  // namespace wootz::cpu
