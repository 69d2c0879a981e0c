#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "core/buffer.h"
#include "core/primitives.h"

// What the planner hands to a back end. No stage has an empty shape.
namespace wootz {

/// A strided view of a buffer, over a stage's shape.
struct Operand {
  Ref<Buffer> buffer;  ///< Null for the input of Op::Position.
  int64_t offset = 0;  ///< In elements.
  Strides strides;
  Dtype dtype = float32;
  /// The element at `offset`, on the stage's device. It is aligned only for the dtype. The runtime
  /// sets it just before the stage runs; back ends use this and never `buffer`.
  std::byte* data = nullptr;
};

/// One value of a program. `args` are earlier instructions, all of one dtype but for Select's
/// bool condition and Draw's key. For Load and Position `args[0]` is an input of the stage, and for
/// Constant one of `constants`. Each result is rounded to its own dtype.
struct Instruction {
  Op op;
  Dtype dtype;
  uint16_t args[3];
};

/// Straight-line scalar code that runs at each point of a stage's shape.
struct Program {
  SmallVector<Instruction, 8> code;
  SmallVector<uint64_t, 4> constants;  ///< The bits of each, in its dtype, in the low bytes.
  SmallVector<uint16_t, 4> results;    ///< The instruction behind each output.
};

inline constexpr int kMaxStageOps = 128;
inline constexpr int kMaxStageInputs = 24;
inline constexpr int kMaxStageOutputs = 12;

/// Stores each result of the program to its output. Axes are collapsed, in the first output's
/// memory order; there is at least one. Outputs may be strided, and an output may be the memory
/// of an input with the same strides and element size.
struct MapStage {
  Program program;
};

/// Folds the program's one result. The shape's axes form three runs, any of which may be empty,
/// so that in row-major order the values are [outer, length, inner], with length > 1. The output
/// is a dense [outer, inner]. The order of a fold may depend on the shape alone.
struct ReduceStage {
  Reduce reduce;
  Program program;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

/// Maps and reductions over the same rows. The shape is [rows, length]. Each row of a pass reads
/// only the same row of earlier passes' values, so a back end can take a few rows through every
/// pass and keep those values in its cache. The bits are those of the passes run as stages of their
/// own. The stage's inputs only name memory, which each pass walks with its own strides. Outputs
/// are dense and distinct from them.
struct RowStage {
  /// A result of a pass: a dense [rows, length], or [rows].
  struct Value {
    Dtype dtype;
    bool per_row;
    int output = -1;  ///< The stage's output that it is stored to, if any.
  };
  struct Source {
    enum Kind : uint8_t { none, input, value };  ///< `none` is for Op::Position.
    Kind kind;
    int index;
  };
  /// A map or, with `reduce`, a fold of each row. Its shape is collapsed, and has the stage's
  /// points in row-major order or, if `per_row`, one for each row. Its operands have no buffers.
  struct Pass {
    Program program;
    std::optional<Reduce> reduce;
    bool per_row;
    Shape shape;
    SmallVector<Operand, 3> inputs;
    SmallVector<Source, 4> sources;  ///< Of each input.
    SmallVector<Operand, 1> outputs;
    int first_value;  ///< Its outputs are the values from this one on.
  };
  std::vector<Pass> passes;
  SmallVector<Value, 8> values;
};

/// The shape is [outer, length, inner]. Input and output are dense and distinct. An exclusive
/// scan starts from the op's identity.
struct ScanStage {
  Scan scan;
};

/// The output is dense over the collapsed shape. Its element at p is input 0's at p, moved by
/// `index * lookup.stride` for each lookup, where `index` is the matching later input's value at
/// p. All index inputs are int32, all uint32 or all int64. With `locate`, input 0 has no memory
/// and the output, int32 or int64, is the element offset that would have been read.
struct GatherStage {
  struct Lookup {
    int64_t extent;  ///< Never 0.
    int64_t stride;
  };
  SmallVector<Lookup, 2> lookups;
  bool locate;
  const char* caller;
};

/// The shape is [outer, count, inner], over which input 0 (indices: int32, uint32 or int64) and
/// input 1 (updates, of the output's dtype) have any strides, 0 included. The output is a dense
/// [outer, slots, inner] that already holds the target, with slots > 0.
struct ScatterStage {
  Scatter scatter;
  int64_t slots;
};

/// The shape is [rows, length]. The input is dense. The output is distinct and dense: [rows, k]
/// for Mode::top (0 < k <= length), else [rows, length] (0 <= k < length for Mode::partition).
/// Indices are uint32, or uint64 where `length` needs it.
struct SortStage {
  Sort sort;
};

/// The shape is the output's. Each input has a shape of its own, which its strides are over.
struct RoutineStage {
  Routine routine;
  std::vector<Shape> shapes;
};

struct Stage {
  std::variant<MapStage, ReduceStage, RowStage, ScanStage, GatherStage, ScatterStage, SortStage,
               RoutineStage>
      work;
  Device device;
  Shape shape;
  SmallVector<Operand, 3> inputs;
  SmallVector<Operand, 1> outputs;
};

}  // namespace wootz
