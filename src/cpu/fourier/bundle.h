#pragma once

#include <memory>

#include "cpu/fourier/numbers.h"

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

/// An estimate of the work to transform a bundle of `points`, for comparing plans.
double bundle_cost(int64_t points);

/// Transforms a bundle by mixed-radix decimation in time. The reordering that this needs, and the
/// reversal that makes an inverse, are in the slots that a line is loaded to, and so cost nothing.
/// A length with a large prime factor takes Bluestein's algorithm.
class BundlePlan {
 public:
  explicit BundlePlan(const Problem& problem);
  ~BundlePlan();

  /// Loads lines and transforms them, which leaves the terms in their natural order.
  void load(float* bundle, const float* from, const Lines& lines) const;
  /// Transforms complex lines that are in `input_slots` already.
  void transform(float* bundle) const;
  void store(const float* bundle, float* to, const Lines& lines, float scale) const;

  Slots input_slots() const { return input_slots_; }
  int64_t bundle_floats() const;
  size_t bytes() const;

 private:
  struct Convolver;

  void transform(float* bundle, size_t passes) const;

  const Transfers& transfers_ = transfers();
  const Arithmetic& arithmetic_ = arithmetic();
  Problem problem_;
  std::vector<Pass> passes_;
  std::unique_ptr<Convolver> convolver_;  ///< In place of passes.
  std::vector<int32_t> input_slots_;
  std::vector<int32_t> output_slots_;
  std::vector<Complex> untangling_;
};

}  // namespace wootz::cpu::fourier
