#pragma once

#include <string_view>

#include "core/threads.h"
#include "cuda/device/scatter_arguments.cuh"
#include "cuda/launcher.h"
#include "plan/stage.h"

namespace wootz::cuda::scatter {

/// One kernel: `function(reader, arguments)` of the header device/scatter_`header`.cuh.
struct Kernel {
  std::string_view header;
  std::string_view function;
  int64_t blocks;
  int threads;
  size_t shared_bytes = 0;
  int resident_blocks = 1;  ///< What the compiler must leave registers for.
};

/// A scatter stage, with its op and dtype reduced to the fewest that give the same bits.
struct Problem {
  Problem(Launcher& launcher, const Stage& stage, const ScatterStage& scatter);

  int64_t positions() const { return operands.outer * operands.count * operands.inner; }
  int64_t slots() const { return operands.outer * operands.slots * operands.inner; }
  bool flat() const { return operands.outer == 1 && operands.inner == 1; }
  /// The elements that each index moves.
  int64_t row_length() const { return operands.index_strides[2] == 0 ? operands.inner : 1; }
  /// The size of the fold's state.
  size_t state_bytes() const;

  /// The same indices, for kernels that never look at the updates, so that all ops share them.
  Problem indices_only() const;

  void launch(const Kernel& kernel, NoArguments plan) const {
    launch(kernel, "NoArguments", &plan);
  }
  void launch(const Kernel& kernel, Windows plan) const { launch(kernel, "Windows", &plan); }
  void launch(const Kernel& kernel, Buckets plan) const { launch(kernel, "Buckets", &plan); }
  void launch(const Kernel& kernel, Segments plan) const { launch(kernel, "Segments", &plan); }

  Launcher& launcher;
  Operands operands;
  Combine combine;
  Dtype dtype;
  Dtype index_dtype;
  bool narrow;  ///< Whether positions, slots and offsets fit in 32 bits, with room to step past.

 private:
  void launch(const Kernel& kernel, std::string_view plan_type, void* plan) const;
};

}  // namespace wootz::cuda::scatter
