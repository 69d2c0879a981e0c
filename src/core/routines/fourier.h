#pragma once

#include <cstdint>

namespace wootz {

/// A discrete Fourier transform of `length` points along one axis of a row-major input, times
/// `scale`. Input and output are complex64 with that length, unless `real`: then the signal is
/// float32, and the spectrum holds only its first `length / 2 + 1` terms. The inverse of a real
/// transform ignores the imaginary parts that a real signal's spectrum cannot have.
///
/// On a GPU `axis` is the last, and the input has any strides and, unless `real`, may be float32. A
/// forward transform of one axis may have a second input there: a dense float32 taper, which each
/// line is first multiplied by.
struct Fourier {
  int axis;
  int64_t length;
  bool real;
  bool inverse;  ///< Whether the exponent is positive.
  float scale;
  /// The axes that are transformed, each over its whole extent but for the last, which is `axis`.
  /// It is 1 on the CPU, and at most 3 on a GPU.
  int rank = 1;
};

}  // namespace wootz
