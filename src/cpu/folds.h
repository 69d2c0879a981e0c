#pragma once

#include <cstddef>
#include <cstdint>

#include "core/op.h"

namespace wootz::cpu {

/// Fewer columns than this are folded several lines to a vector, if they are given in one call.
inline constexpr size_t kNarrowColumns = 64;

/// The vector loops of Add, Multiply, Minimum or Maximum on one dtype. The order of a fold depends
/// on its length and, for narrow columns, their number, but not on what else the call folds.
struct Folds {
  /// Folds each row of a dense [count, length].
  void (*rows)(void* out, const void* in, size_t count, size_t length);

  /// For sums of floats on vectors, else null: `rows` of `(in - centre)²`, to the same bits. The
  /// rows' centres are `step` apart.
  void (*squares)(void* out, const void* in, const void* centres, size_t step, size_t count,
                  size_t length);

  /// Folds each column of [length, width], whose lines are `pitch` apart. They are the lines from
  /// `first` on; unless that is 0, `out` has the fold of those before.
  void (*columns)(void* out, const void* in, size_t length, size_t width, size_t pitch,
                  size_t first);

  /// For extremes: where each row of [count, length] first has the value that `rows` gave for it.
  void (*find)(uint32_t* where, const void* extremes, const void* in, size_t count, size_t length);

  /// For extremes: both `rows` and `find`.
  void (*pick)(uint32_t* where, void* out, const void* in, size_t count, size_t length);

  /// For extremes: as `columns`, and also the line of each column's first extreme or NaN. There
  /// are at most 256 lines in all, or 1,024 of narrow columns.
  void (*track)(uint32_t* where, void* out, const void* in, size_t length, size_t width,
                size_t pitch, size_t first);
};

/// Extremes take bools and integers of any size. Otherwise the dtype has 32 bits or more.
Folds folds_for(Op op, Dtype dtype);

}  // namespace wootz::cpu
