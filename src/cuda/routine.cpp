#include "core/shape.h"
#include "cuda/stages.h"

namespace wootz::cuda {

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call) {
  std::visit([&](const auto& work) { run(launcher, stage, call, *work); }, call.routine.work);
}

void run(Launcher& launcher, const Stage& stage, const RoutineStage& /*call*/, const Read& work) {
  const Operand& output = stage.outputs[0];
  const int64_t size = extent_product(stage.shape, 0, stage.shape.size());
  launcher.upload(output.data, size * size_of(output.dtype), work);
}

}  // namespace wootz::cuda
