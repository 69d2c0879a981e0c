#include "core/routines/read.h"

#include "cpu/stages.h"

namespace wootz::cpu {

void run(const Stage& stage, const RoutineStage& /*call*/, const Read& work) {
  std::exchange(work.fill, nullptr)(stage.outputs[0].data);
}

}  // namespace wootz::cpu
