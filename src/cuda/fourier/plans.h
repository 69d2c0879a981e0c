#pragma once

#include "cuda/launcher.h"
#include "wootz/array.h"

namespace wootz::cuda::fourier {

/// What a cuFFT plan transforms. Input and output are row-major.
struct Layout {
  bool operator==(const Layout&) const = default;

  Shape lengths;  ///< Of one to three axes.
  int64_t batch;
  bool real;
  bool inverse;
};

/// Runs the layout's plan, which is made at first use and kept while it is among the most recent.
/// Pointers are aligned to 8 bytes. They may be equal unless the transform is real,
/// and a real inverse destroys its input.
void execute(Launcher& launcher, const char* caller, const Layout& layout, void* input,
             void* output);

}  // namespace wootz::cuda::fourier
