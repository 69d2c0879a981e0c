#include "core/error.h"
#include "cuda/stages.h"

namespace wootz::cuda {

void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call) {
  if (launcher.dry()) return;
  fail<std::runtime_error>(call.routine.caller,
                           "This op has no GPU kernel yet. Run it with `stream=mx.cpu`.");
}

}  // namespace wootz::cuda
