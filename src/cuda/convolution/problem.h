#pragma once

#include <string>

#include "cuda/copy.h"
#include "cuda/device/convolution_geometry.cuh"

// A convolution as the GPU's strategies see it, and what they all do with it.
namespace wootz::cuda::convolution {

/// The operands are dense. But for a signal's, they are aligned to 16 bytes.
struct Problem : Geometry {
  Dtype dtype;
  bool flip;
  std::byte* input;
  std::byte* weight;
  std::byte* output;

  Dtype sum_dtype() const { return dtype == float64 ? float64 : float32; }
  bool phased() const { return axes[0].spread * axes[1].spread * axes[2].spread > 1; }
  /// The most outputs along an axis that one phase has.
  int64_t places(int axis) const;
  /// The same for taps.
  int64_t phase_taps(int axis) const;
  /// The mean number of terms in a sum, not counting the zeros of a dilated input.
  int64_t terms() const;
  /// The multiply-adds in all.
  double work() const { return static_cast<double>(outputs()) * static_cast<double>(terms()); }
  /// Whether every position, count of pixels and offset in the weight has 30 bits.
  bool fits_int() const;
  /// How many of `count` channels make an aligned vector.
  int vector_of(int64_t count) const;
};

inline Divisor narrow(int64_t extent) { return {static_cast<uint64_t>(extent), false}; }

/// The weight as [taps..., groups, filters, channels], which has the taps in the order of use.
Operand weight_by_taps(const Problem& problem);

/// A call of the template `name` of device/convolution_`name`.cuh. It takes `arguments`, a struct
/// named `parameters`, and then the input, the weight and the output.
struct Call {
  std::string_view name;
  std::string_view parameters;
  std::string options;  ///< The template's arguments.
  Grid grid;
  void* arguments;
  const Operand* packed = nullptr;  ///< In place of the weight.
  int resident_blocks = 0;
};

/// Where `parts` is more than 1, each `blockIdx.y` writes its own outputs, which are then added.
void launch(Launcher& launcher, const Problem& problem, Call call, int64_t parts = 1);

}  // namespace wootz::cuda::convolution
