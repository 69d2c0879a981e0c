#pragma once

#include <memory>
#include <variant>

#include "core/op.h"
#include "wootz/array.h"
#include "wootz/indexing.h"

// What a node computes from its inputs. src/plan/stage.h says what a back end gets for each.
namespace wootz {

using Axes = SmallVector<int, 6>;

/// Data that came from outside the graph.
struct Leaf {};

/// The same value everywhere. `bits` holds it in the node's dtype, in the low bytes.
struct Constant {
  uint64_t bits;
};

/// A scalar op on inputs that broadcast to the node's shape. Op::Position counts the node's
/// elements from 0, in row-major order.
struct Map {
  Op op;
};

/// A view whose axis d walks axis `axes[d]` of the input (none, if -1) in steps of `steps[d]`,
/// from the element `start`. Transposes, slices and broadcasts are all of this form.
struct Restride {
  Axes axes;
  Shape steps;
  Shape start;
};

/// The input's elements in row-major order, in the node's shape.
struct Reshape {};

/// The input's row-major bytes, read in the node's dtype with these strides.
struct Reinterpret {
  Strides strides;
  int64_t offset;
};

/// The input in a row-major buffer of its own.
struct Copy {};

/// Folds the axes whose extent is 1 in the node's shape with Add, Multiply, Minimum or Maximum.
/// The input is bool, complex64, or a type of 32 or 64 bits, and the fold is cast to the node's
/// dtype. With `position`, there is one axis and the result is where the first extreme is.
struct Reduce {
  Op op;
  bool position;
};

/// A running fold along the middle axis of [outer, length, inner]. Ops and dtypes are Reduce's.
struct Scan {
  Op op;
  bool reverse;
  bool inclusive;
};

/// Inputs: a source, and an index array for each of `axes`, which broadcast to the node's shape.
/// The node's axis d also walks axis `walks[d]` of the source (none, if -1). With `locate`, the
/// source's value is unused and the result is each element's row-major position in it.
struct Gather {
  Axes axes;
  Axes walks;
  bool locate;
  const char* caller;  ///< The op to name in an error.
};

/// Inputs: a target of [outer, slots, inner], then indices of [_, count, _] and updates that
/// broadcast to [outer, count, inner]. Combines updates[o, j, i] into target[o, indices[o, j, i],
/// i].
struct Scatter {
  Combine combine;
  const char* caller;
};

/// Orders the last axis of the input.
struct Sort {
  enum class Mode : uint8_t {
    full,       ///< A stable sort.
    partition,  ///< Position `k` is as in a stable sort, and so is a shorter side of up to 1,024.
    top,        ///< The last `k` of a stable sort.
  };
  Mode mode;
  bool indices;  ///< Gives positions in the row instead of values. Not with Mode::top.
  int64_t k;
};

struct Concatenate {
  int axis;
};

/// Inputs: a target, and an update with the shape of the target's slice from `start` by `steps`.
struct SliceUpdate {
  Shape start;
  Shape steps;
};

// Each is described in src/core/routines/.
struct Matmul;
struct Convolution;
struct Fourier;
struct Hadamard;
struct Factor;
struct RandomBits;
struct Compact;
struct Search;
struct Read;
struct Splice;

template <class... Work>
using OneOf = std::variant<std::shared_ptr<const Work>...>;

/// Work that fuses with nothing: it reads whole inputs, none of them empty, and fills a new
/// row-major output.
struct Routine {
  OneOf<Matmul, Convolution, Fourier, Hadamard, Factor, RandomBits, Compact, Search, Read, Splice>
      work;
  const char* caller;
  uint32_t dense;  ///< A bit for each input that must be row-major. Others have any strides.
};

template <class Work>
Routine routine(const char* caller, Work work, uint32_t dense = 0) {
  return {std::make_shared<const Work>(std::move(work)), caller, dense};
}

}  // namespace wootz
