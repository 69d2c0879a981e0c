#pragma once

#include <span>
#include <vector>

#include "cpu/moves.h"
#include "plan/stage.h"

namespace wootz::cpu {

/// What a program runs over: a map stage, or a part of another kind of stage.
struct Loop {
  const Shape& shape;
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
  /// Whether it is run in ranges, on memory that is named later. No output is an input then.
  bool in_ranges = false;
  int64_t unit = 0;  ///< If not 0, a range may start at any multiple of this.
};

/// How one operand's part of a tile lies in memory.
struct Access {
  enum class Kind : uint8_t {
    dense,    ///< Consecutive, so it is used where it lies.
    uniform,  ///< One element.
    runs,     ///< Anything else, copied through a register.
    panel,    ///< Consecutive along the panel axis, so several tiles are transposed at once.
  };

  /// The first `count` elements of a tile.
  Runs runs(size_t count) const {
    static constexpr int64_t kOrigin = 0;
    return starts.empty() ? Runs{&kOrigin, 1, count, stride}
                          : Runs{starts.data(), count / length, length, stride};
  }

  Kind kind;
  int64_t stride;
  size_t length;
  std::vector<int64_t> starts;  ///< Empty if the whole tile is one run.
};

/// Cuts a shape into tiles: `chunk` steps of one axis, with all of the axes inside it. So a tile is
/// consecutive in row-major order, and short inner axes cost nothing per row. Tiles are visited in
/// items: one tile, or with a transposed input a panel of them along the axis where it is dense.
struct Tiling {
  /// A tile has at most `capacity` elements.
  Tiling(const Loop& loop, int64_t capacity);

  enum class Use : uint8_t { load, position, store };
  Access access(const Operand& operand, Use use) const;

  /// Where an item lies.
  struct Place {
    Shape index;    ///< Of its first element, along the axes up to `axis`.
    int64_t count;  ///< Elements in each tile.
    int64_t rows;   ///< Tiles.
    int64_t offset(const Operand& operand) const {
      int64_t total = 0;
      for (size_t i = 0; i < index.size(); ++i) total += index[i] * operand.strides[i];
      return total;
    }
  };
  void seek(int64_t item, Place& place) const;
  /// The tile from a row-major position, cut at `end`. Both are multiples of `block`.
  void seek(int64_t position, int64_t end, Place& place) const;
  /// Moves to the next item, without `seek`'s divisions.
  void advance(Place& place) const;

  int64_t tile() const { return chunk * block; }

  const Shape& shape;
  int axis;
  int64_t block = 1;  ///< Elements inside `axis`.
  int64_t chunk;
  int panel_axis = -1;
  int64_t panel_rows = 1;
  int64_t items = 1;

 private:
  int64_t step(int along) const {
    return along == axis ? chunk : along == panel_axis ? panel_rows : 1;
  }
  void measure(Place& place) const;
  bool is_transposed(const Operand& input, int along) const;
};

}  // namespace wootz::cpu
