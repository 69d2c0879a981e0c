#pragma once

#include "core/routines/fourier.h"
#include "cuda/launcher.h"
#include "plan/stage.h"

namespace wootz::cuda::fourier {

/// A Fourier stage.
struct Problem {
  const Fourier& work;
  const char* caller;
  const Shape& input_shape;
  const Operand& input;
  const Operand* taper;  ///< Null if there is none.
  const Shape& output_shape;
  const Operand& output;
};

/// Whether cuFFT can take the input as it is, with no copy.
bool cufft_can_read(const Problem& problem);

/// Runs any problem, with the passes before and after cuFFT that it needs.
void run_with_cufft(Launcher& launcher, const Problem& problem);

}  // namespace wootz::cuda::fourier
