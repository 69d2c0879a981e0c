#pragma once

#include <array>

#include "cuda/launcher.h"
#include "wootz/dtype.h"

// cuDNN's engines, for the three forms of a layer that it knows.
namespace wootz::cuda::convolution {

/// y is the correlation of x and w. All are dense, with channels last.
struct Layer {
  enum class Unknown { x, w, y };
  struct Axis {
    int64_t x, w, y;  ///< Their extents.
    int64_t low, high, stride, dilation;
    bool operator==(const Axis&) const = default;
  };

  Unknown unknown;  ///< x and w stand for their gradients, given that of y.
  Dtype dtype;
  int64_t batch, groups, channels, filters;
  std::array<Axis, 3> axes;
  bool operator==(const Layer&) const = default;
};

/// Whether the library is there, and has a repeatable engine on tensor cores, which sums in 32
/// bits or more. For float32 that means TF32.
bool has_engine(Launcher& launcher, const Layer& layer);

/// The layer has an engine. The arrays are aligned to 16 bytes.
void run_engine(Launcher& launcher, const Layer& layer, void* x, void* w, void* y);

}  // namespace wootz::cuda::convolution
