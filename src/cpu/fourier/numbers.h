#pragma once

#include "cpu/fourier/kernels.h"

// The factors of lengths, and the roots of unity, that plans are made of.
namespace wootz::cpu::fourier {

/// exp(-2 pi i k / n), or its conjugate for an inverse transform. It is exact on the axes.
Complex root(int64_t k, int64_t n, bool inverse = false);

/// The twiddle factors that `untangle` needs for an even number of reals.
std::vector<Complex> untangling_twiddles(int64_t length, bool inverse);

/// Whether no prime factor of `n` is above kMaxRadix.
bool has_small_factors(int64_t n);

/// The radix of each pass, for a length with small factors.
std::vector<int64_t> radices(int64_t n);

/// The tables of Bluestein's algorithm. Since 2jk = j^2 + k^2 - (k - j)^2, a transform of n points
/// is a product with a chirp, a convolution, and the same product again. Two transforms of any
/// length from 2n - 1 compute the convolution.
struct Chirp {
  /// The convolution's length is a multiple of `unit`, with fast radices only.
  Chirp(int64_t n, bool inverse, int64_t unit);

  int64_t padded() const { return std::ssize(filter); }
  size_t bytes() const { return (factors.size() + filter.size()) * sizeof(Complex); }

  std::vector<Complex> factors;
  std::vector<Complex> filter;  ///< Its owner replaces it by its spectrum, over its length.
};

}  // namespace wootz::cpu::fourier
