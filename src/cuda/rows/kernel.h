#pragma once

#include <span>
#include <string>

#include "cuda/device/row_layout.cuh"
#include "cuda/walk.h"

// The host's side of device/rows.cuh: one kernel that takes rows through all the passes of a stage,
// with their values in registers.
namespace wootz::cuda {

/// The longest row that the kernel takes.
inline constexpr int64_t kLongestRow = 1 << 19;

/// An operand, as in device/row_view.cuh.
struct RowView {
  struct Axis {
    int64_t extent;
    int64_t stride;
    bool operator==(const Axis&) const = default;
  };
  using Axes = SmallVector<Axis, 2>;  ///< Innermost first.

  Dtype dtype;
  uint64_t address;
  Axes rows;
  Axes columns;  ///< None if it has one element for each row.
  Access access = Access::strided;
  bool held = false;  ///< In registers, from its first sweep to its last. Others are read at use.
  int source = -1;    ///< The stage's input, if it is one.
  int first_sweep = 0;
  int last_sweep = 0;
};

/// All that the kernel's source depends on, and its operands.
struct RowKernel {
  const RowStage& work;
  int lanes = 1;
  int values = 0;  ///< The most that a thread has of a row.
  int resident_blocks = 0;
  bool wide = false;
  int team = 0;
  bool split = false;
  SmallVector<RowView, 6> views;  ///< The distinct inputs, and then the outputs.
  size_t inputs = 0;
  /// The sweep of each pass. A sweep takes each pack through some maps and perhaps a fold, so
  /// that values between them need few registers. A pass with one point for each row is alone.
  SmallVector<int, 16> sweeps;
  /// For each input of each pass in turn: its view, or the complement of its value's number.
  SmallVector<int, 16> operands;

  /// Equal keys stand for equal sources.
  std::string key() const;
  std::string source() const;
};

/// Launches the stage as one kernel, unless it returns false. It takes every lone fold of rows up
/// to kLongestRow. The order of a fold depends on the length alone.
bool launch_rows(Launcher& launcher, const RowStage& work, int64_t rows, int64_t length,
                 std::span<const Operand> inputs, std::span<const Operand> outputs);

}  // namespace wootz::cuda
