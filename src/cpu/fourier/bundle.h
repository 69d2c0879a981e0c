#pragma once

#include "cpu/fourier/kernels.h"

namespace wootz::cpu::fourier {

/// Which transform a plan computes, as `Fourier` describes it.
struct Problem {
  bool operator==(const Problem&) const = default;

  /// An even number of reals is transformed as half as many complex numbers.
  bool paired() const { return real && length % 2 == 0; }
  int64_t points() const { return paired() ? length / 2 : length; }

  int64_t signal_floats() const { return real ? length : 2 * length; }
  int64_t spectrum_floats() const { return real ? length / 2 * 2 + 2 : 2 * length; }
  int64_t input_floats() const { return inverse ? spectrum_floats() : signal_floats(); }
  int64_t output_floats() const { return inverse ? signal_floats() : spectrum_floats(); }

  int64_t length;
  bool real;
  bool inverse;
};

/// exp(-2 pi i k / n), or its conjugate for an inverse transform. It is exact on the axes.
Complex root(int64_t k, int64_t n, bool inverse = false);

/// The twiddle factors that `untangle` needs for a paired problem.
std::vector<Complex> untangling_twiddles(const Problem& problem);

/// Whether no prime factor of `n` is above kMaxRadix.
bool has_small_factors(int64_t n);

/// An estimate of the work to transform a bundle of `points`, for comparing plans.
double bundle_cost(int64_t points);

/// Transforms a bundle by mixed-radix decimation in time. The reordering that this needs, and the
/// reversal that makes an inverse, are in the slots that a line is loaded to, and so cost nothing.
class BundlePlan {
 public:
  /// The problem's points must have small factors.
  explicit BundlePlan(const Problem& problem);

  /// Loads lines and transforms them, which leaves the terms in their natural order.
  void load(float* bundle, const float* from, const Lines& lines) const;
  /// Transforms complex lines that are in `input_slots` already.
  void transform(float* bundle) const { transform(bundle, passes_.size()); }
  void store(const float* bundle, float* to, const Lines& lines, float scale) const;

  Slots input_slots() const { return input_slots_; }
  int64_t bundle_floats() const { return (problem_.points() + 1) * 2 * transfers_.lanes; }
  size_t bytes() const;

 private:
  void transform(float* bundle, size_t passes) const;

  const Transfers& transfers_ = transfers();
  const Arithmetic& arithmetic_ = arithmetic();
  Problem problem_;
  std::vector<Pass> passes_;
  std::vector<int32_t> input_slots_;
  std::vector<int32_t> output_slots_;
  std::vector<Complex> untangling_;
};

}  // namespace wootz::cpu::fourier
