#pragma once

#include "cuda/launcher.h"
#include "plan/stage.h"

namespace wootz::cuda {

/// Copies between any two layouts of `shape`, which is not empty, with a cast if the dtypes differ.
void copy(Launcher& launcher, const Shape& shape, const Operand& from, const Operand& to);

/// A row-major array in scratch memory.
struct Temporary {
  Temporary(Launcher& launcher, const Shape& shape, Dtype dtype);

  Memory memory;
  Operand operand;
};

}  // namespace wootz::cuda
