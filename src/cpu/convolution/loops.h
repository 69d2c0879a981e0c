#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/convolution/upcoming.h"
#include "wootz/dtype.h"

// The vector loops for sums that are not products of large matrices. They are named for what the
// lanes of a vector run over. Offsets and steps count lanes, of float32 or float64.
namespace wootz::cpu::convolution {

struct Sums {
  const std::byte* input;
  std::span<const int64_t> runs;  ///< Offsets from a pixel.
  const std::byte* weights;
  int64_t weight_step;
  std::byte* output;
  int64_t filters;
  Upcoming* upcoming = nullptr;  ///< The loops over filters give it a turn for each tile.
};

/// A line of `length` pixels. Runs come in groups of `taps`, at least 2, as far apart as the
/// pixels.
struct Line {
  int64_t length;
  int64_t taps;
  int64_t input_step;
  int64_t output_step;
};

inline constexpr int kLinePixels = 8;

struct Loops {
  int64_t lanes;

  /// output[targets[p] + f] = the sum over r of input[pixels[p] + runs[r] + f] *
  /// weights[r * weight_step + f]. There are at least `lanes` filters.
  void (*over_filters)(const Sums& sums, std::span<const int64_t> pixels, const int64_t* targets);

  /// The same for lines of at least kLinePixels that start at `pixels`. A vector of the input is
  /// loaded once for several taps.
  void (*over_filters_in_lines)(const Sums& sums, std::span<const int64_t> pixels,
                                const int64_t* targets, Line line);

  /// output[targets[p] + f] = the sum over r and k < length of input[pixels[p] + runs[r] + k] *
  /// weights[f * weight_step + r * length + k]. The length is at least `lanes`.
  void (*over_terms)(const Sums& sums, std::span<const int64_t> pixels, const int64_t* targets,
                     int64_t length);

  /// output[f * output_plane + p] = the sum over c and r of input[c * plane + runs[r] + p] *
  /// weights[f * weight_step + r * channels + c], for p up to `pixels` rounded up to kPixelVectors
  /// vectors.
  void (*over_pixels)(const Sums& sums, int64_t pixels, int64_t channels, int64_t plane,
                      int64_t output_plane);
};

inline constexpr int64_t kPixelVectors = 8;

const Loops& loops_for(Dtype lane);

}  // namespace wootz::cpu::convolution
