#pragma once

#include "wootz/fft.h"

namespace wootz::fft {

/// A transform, and the op to name in its errors.
struct Transform {
  const char* op;
  bool real;
  bool inverse;
  const array* taper = nullptr;  ///< Only where the routine takes one: see Fourier.
};

/// `sizes` is null to take them from the input.
array transform(Transform kind, const array& a, const Shape* sizes, const std::vector<int>& axes,
                FFTNorm norm, Where s);

/// `a` cut, or padded with zeros, at the end of an axis that counts from 0.
array resize(const array& a, int axis, int64_t size, Stream stream);

}  // namespace wootz::fft
