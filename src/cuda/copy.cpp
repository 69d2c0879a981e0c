#include "cuda/copy.h"

#include "core/shape.h"
#include "cuda/stages.h"
#include "plan/layout.h"

namespace wootz::cuda {

void copy(Launcher& launcher, const Shape& shape, const Operand& from, const Operand& to) {
  Program program{.code = {{Op::Load, from.dtype, {}}}};
  if (from.dtype != to.dtype) program.code.push_back({Op::Cast, to.dtype, {}});
  program.results = {static_cast<uint16_t>(program.code.size() - 1)};
  Stage stage{MapStage{program}, Device::gpu, shape, {from}, {to}};
  plan::collapse(stage, plan::memory_order(shape, to.strides));
  run(launcher, stage);
}

Temporary::Temporary(Launcher& launcher, const Shape& shape, Dtype dtype)
    : memory(launcher.scratch(extent_product(shape, 0, shape.size()) * size_of(dtype))),
      operand{.strides = row_major_strides(shape), .dtype = dtype, .data = memory.data()} {}

}  // namespace wootz::cuda
