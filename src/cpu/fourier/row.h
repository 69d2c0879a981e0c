#pragma once

#include <memory>

#include "cpu/fourier/bundle.h"

namespace wootz::cpu::fourier {

/// What a row needs besides its input and output, in floats.
struct Needs {
  int64_t bundle = 0;  ///< For each thread that works on it.
  int64_t spare = 0;
};

/// Aligned memory that meets a plan's needs.
struct Scratch {
  float* bundles;
  int64_t pitch;  ///< From one thread's bundle to the next, or 0 to use only the calling thread.
  float* spare;
};

/// Transforms one dense row of any length, with vector lanes and threads that share the row.
class RowPlan {
 public:
  static std::unique_ptr<RowPlan> make(const Problem& problem);
  virtual ~RowPlan() = default;

  /// A complex row may be transformed in place.
  virtual void run(const float* from, float* to, float scale, const Scratch& scratch) const = 0;
  virtual Needs needs() const = 0;
  virtual size_t bytes() const = 0;
};

/// A number of floats, rounded up so that what follows them is aligned.
constexpr int64_t aligned(int64_t floats) { return (floats + 15) / 16 * 16; }

}  // namespace wootz::cpu::fourier
