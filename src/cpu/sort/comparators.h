#pragma once

#include <array>
#include <cstddef>

// Sorting networks small enough for registers, built at compile time.
namespace wootz::cpu::sorting {

/// The most inputs that one has.
inline constexpr size_t kMaxLeaf = 16;

struct Comparators {
  struct Pair {
    size_t low;
    size_t high;
  };

  /// Batcher's merge exchange, which sorts any `count` inputs from `first` on.
  constexpr void add_sort(size_t first, size_t count) {
    for (size_t run = 1; run < count; run *= 2) {
      for (size_t gap = run; gap > 0; gap /= 2) {
        for (size_t i = gap % run; i + gap < count; ++i) {
          const bool starts_pair = (i - gap % run) / gap % 2 == 0;
          const bool same_merge = i / (2 * run) == (i + gap) / (2 * run);
          if (starts_pair && same_merge) pairs[size++] = {first + i, first + i + gap};
        }
      }
    }
  }

  /// Sorts a bitonic sequence: halves it while its length is even, then sorts what is left.
  constexpr void add_merge(size_t first, size_t count) {
    if (count % 2 == 1) return add_sort(first, count);
    const size_t half = count / 2;
    for (size_t i = first; i < first + half; ++i) pairs[size++] = {i, i + half};
    add_merge(first, half);
    add_merge(first + half, half);
  }

  std::array<Pair, 4 * kMaxLeaf> pairs{};
  size_t size = 0;
};

/// What is known of a network's input.
enum class Input : bool { any, bitonic };

template <size_t kCount, Input kInput>
inline constexpr Comparators kComparators = [] {
  Comparators comparators;
  if (kInput == Input::any) {
    comparators.add_sort(0, kCount);
  } else {
    comparators.add_merge(0, kCount);
  }
  return comparators;
}();

}  // namespace wootz::cpu::sorting
