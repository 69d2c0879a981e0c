#include "core/routines/read.h"

#include "core/shape.h"
#include "cpu/stages.h"

namespace wootz::cpu {

void run(const Stage& stage, const RoutineStage& /*call*/, const Read& work) {
  const Operand& output = stage.outputs[0];
  const int64_t size = extent_product(stage.shape, 0, stage.shape.size());
  std::exchange(work.fill, nullptr)(output.data, 0, size * size_of(output.dtype));
}

}  // namespace wootz::cpu
