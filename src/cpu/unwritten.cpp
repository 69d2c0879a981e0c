#include "core/error.h"
#include "cpu/stages.h"

namespace wootz::cpu {

[[gnu::weak]] void run(const Stage& /*stage*/, const RoutineStage& call, const Matmul& /*work*/) {
  fail<std::runtime_error>(call.routine.caller, "This op has no CPU kernel yet.");
}
[[gnu::weak]] void run(const Stage& /*stage*/, const RoutineStage& call,
                       const Convolution& /*work*/) {
  fail<std::runtime_error>(call.routine.caller, "This op has no CPU kernel yet.");
}
[[gnu::weak]] void run(const Stage& /*stage*/, const RoutineStage& call, const Fourier& /*work*/) {
  fail<std::runtime_error>(call.routine.caller, "This op has no CPU kernel yet.");
}
[[gnu::weak]] void run(const Stage& /*stage*/, const RoutineStage& call, const Hadamard& /*work*/) {
  fail<std::runtime_error>(call.routine.caller, "This op has no CPU kernel yet.");
}
[[gnu::weak]] void run(const Stage& /*stage*/, const RoutineStage& call, const Factor& /*work*/) {
  fail<std::runtime_error>(call.routine.caller, "This op has no CPU kernel yet.");
}
[[gnu::weak]] void run(const Stage& /*stage*/, const RoutineStage& call,
                       const RandomBits& /*work*/) {
  fail<std::runtime_error>(call.routine.caller, "This op has no CPU kernel yet.");
}
[[gnu::weak]] void run(const Stage& /*stage*/, const RoutineStage& call, const Compact& /*work*/) {
  fail<std::runtime_error>(call.routine.caller, "This op has no CPU kernel yet.");
}
[[gnu::weak]] void run(const Stage& /*stage*/, const RoutineStage& call, const Search& /*work*/) {
  fail<std::runtime_error>(call.routine.caller, "This op has no CPU kernel yet.");
}
[[gnu::weak]] void run(const Stage& /*stage*/, const RoutineStage& call, const Read& /*work*/) {
  fail<std::runtime_error>(call.routine.caller, "This op has no CPU kernel yet.");
}

}  // namespace wootz::cpu
