#include "core/error.h"
#include "cuda/stages.h"

namespace wootz::cuda {

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call) {
  std::visit(
      [&]<class Work>(const std::shared_ptr<const Work>& work) {
        if constexpr (std::is_same_v<Work, Read>) {
          fail<std::logic_error>(call.routine.caller, "A file is read on the CPU.");
        } else {
          run(launcher, stage, call, *work);
        }
      },
      call.routine.work);
}

}  // namespace wootz::cuda
