#include "core/error.h"
#include "cuda/stages.h"

// The routines that have no GPU kernel yet. A definition elsewhere takes the place of each.
namespace wootz::cuda {
namespace {

void refuse(const char* caller) {
  fail<std::runtime_error>(caller, "This op has no GPU kernel yet. Run it with `stream=mx.cpu`.");
}

}  // namespace

[[gnu::weak]] void run(Launcher& /*launcher*/, const Stage& /*stage*/, const RowStage& /*rows*/) {
  refuse("eval");
}

[[gnu::weak]] void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call,
                       const Matmul& /*work*/) {
  if (!launcher.dry()) refuse(call.routine.caller);
}

[[gnu::weak]] void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call,
                       const Convolution& /*work*/) {
  if (!launcher.dry()) refuse(call.routine.caller);
}

[[gnu::weak]] void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call,
                       const Fourier& /*work*/) {
  if (!launcher.dry()) refuse(call.routine.caller);
}

[[gnu::weak]] void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call,
                       const Hadamard& /*work*/) {
  if (!launcher.dry()) refuse(call.routine.caller);
}

[[gnu::weak]] void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call,
                       const Factor& /*work*/) {
  if (!launcher.dry()) refuse(call.routine.caller);
}

[[gnu::weak]] void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call,
                       const RandomBits& /*work*/) {
  if (!launcher.dry()) refuse(call.routine.caller);
}

[[gnu::weak]] void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call,
                       const Compact& /*work*/) {
  if (!launcher.dry()) refuse(call.routine.caller);
}

[[gnu::weak]] void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call,
                       const Search& /*work*/) {
  if (!launcher.dry()) refuse(call.routine.caller);
}

[[gnu::weak]] void run(Launcher& launcher, const Stage& /*stage*/, const RoutineStage& call,
                       const Splice& /*work*/) {
  if (!launcher.dry()) refuse(call.routine.caller);
}

}  // namespace wootz::cuda
