#include <bit>
#include <cstdlib>

#include "cuda/fourier/strategies.h"
#include "cuda/stages.h"

namespace wootz::cuda {

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Fourier& work) {
  const fourier::Problem problem{work,
                                 call.routine.caller,
                                 call.shapes[0],
                                 stage.inputs[0],
                                 stage.inputs.size() > 1 ? &stage.inputs[1] : nullptr,
                                 stage.shape,
                                 stage.outputs[0]};
  // cuFFT runs these at the speed of memory, and needs no kernel compiled.
  const bool plain =
      std::has_single_bit<uint64_t>(work.length) && work.scale == 1 && cufft_can_read(problem);
  if (plain || getenv("FFT_LIBRARY") || !run_in_blocks(launcher, problem))
    run_with_cufft(launcher, problem);
}

}  // namespace wootz::cuda
