#pragma once

#include <cstdint>

#include "wootz/small_vector.h"

namespace wootz {

/// Inputs: a dense [batch, ..., groups * channels] and a dense weight of [groups * filters, ...,
/// channels], with one to three spatial axes. They have the output's dtype, a real floating one,
/// and 16-bit floats are summed in float32. The output is [batch, ..., groups * filters].
///
/// Along each spatial axis, tap t of output o reads the input at
/// `(o * stride + t * kernel_dilation - padding) / input_dilation`. Where that is a fraction or
/// lies outside the input it reads zero, so the output's shape implies the padding at the far end.
struct Convolution {
  struct Axis {
    int64_t stride = 1;
    int64_t padding = 0;  ///< May be negative.
    int64_t kernel_dilation = 1;
    int64_t input_dilation = 1;
  };
  SmallVector<Axis, 3> axes;
  int64_t groups = 1;
  bool flip = false;  ///< Whether taps count from the end of the weight's spatial axes.
};

}  // namespace wootz
