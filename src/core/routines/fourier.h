#pragma once

#include <cstdint>

namespace wootz {

/// A discrete Fourier transform of `length` points along one axis of a row-major input, times
/// `scale`. Input and output are complex64 with that length, unless `real`: then the signal is
/// float32, and the spectrum holds only its first `length / 2 + 1` terms. The inverse of a real
/// transform ignores the imaginary parts that a real signal's spectrum cannot have.
struct Fourier {
  int axis;
  int64_t length;
  bool real;
  bool inverse;  ///< Whether the exponent is positive.
  float scale;
};

}  // namespace wootz
