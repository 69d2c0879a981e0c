#pragma once

#include "scalar/types.h"

namespace wootz::cuda {

/// In half spectra of [_, depth, height, terms], makes the planes of the first and last terms those
/// of a real signal: each element the conjugate of its mirror image. `blockIdx.y` picks the plane.
__forceinline__ void make_hermitian(float2* spectra, int64_t rows, int64_t depth, int64_t height,
                                    int64_t terms) {
  const int64_t row = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t i = row / height % depth;
  const int64_t j = row % height;
  const int64_t mirror =
      row + (i == 0 ? 0 : depth - 2 * i) * height + (j == 0 ? 0 : height - 2 * j);
  if (row >= rows || mirror < row) return;
  float2& a = spectra[row * terms + blockIdx.y * (terms - 1)];
  float2& b = spectra[mirror * terms + blockIdx.y * (terms - 1)];
  if (mirror == row) {
    a.y = 0;
    return;
  }
  const float2 mean = {a.x / 2 + b.x / 2, a.y / 2 - b.y / 2};
  a = mean;
  b = {mean.x, -mean.y};
}

}  // namespace wootz::cuda
