#include "core/error.h"
#include "cuda/stages.h"

namespace wootz::cuda {

void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call) {
  if (launcher.dry()) return;
  fail<std::runtime_error>(call.routine.caller,
                           "This op has no GPU kernel yet. Run it with `stream=mx.cpu`.");
}

void run(Launcher& /*launcher*/, const Stage& /*stage*/, const RowStage& /*rows*/) {
  fail<std::logic_error>("eval", "The GPU has no kernel for a row stage, and is given none.");
}

}  // namespace wootz::cuda
