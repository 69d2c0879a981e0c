#pragma once

#include "core/routines/fourier.h"
#include "cuda/device/fourier_arguments.cuh"
#include "cuda/fourier/tables.h"
#include "cuda/launcher.h"
#include "plan/stage.h"

namespace wootz::cuda::fourier {

struct Axis {
  int64_t extent = 1;
  int64_t stride = 0;
};

/// A transform of one axis by one kernel: the host's side of device/fourier.cuh.
class Sweep {
 public:
  /// `layout` is not `pairs`, which `run` chooses. The input's strides are in elements, and
  /// `lines.stride` is the one between rows, or along a column.
  Sweep(const Fourier& work, Dtype input, LineLayout layout, Axis lines, Axis groups);

  /// Whether the lines fit a block, and are enough to fill it.
  bool suits(const Launcher::Limits& limits) const;

  /// `taper` may be null.
  void run(Launcher& launcher, const void* input, const Operand* taper, void* output) const;

 private:
  size_t shared_bytes() const;

  Fourier work_;
  Dtype input_;
  LineLayout layout_;
  Axis lines_;
  Axis groups_;
  int points_ = 0;
  Radices radices_;
  int block_lines_ = 0;  // 0 if the lines are too long or short.
};

}  // namespace wootz::cuda::fourier
