#pragma once

#include "cuda/device/divisor.cuh"

// The arguments of the convolution kernels, for host C++ and NVRTC alike.
namespace wootz::cuda::convolution {

inline constexpr int kAxes = 3;
inline constexpr int kLast = kAxes - 1;
inline constexpr int kThreads = 128;

/// Tap t of output o reads the input at `(start + o * stride + t * dilation) / spread`.
struct Axis {
  long long size = 1;
  long long outputs = 1;
  long long taps = 1;
  long long start = 0;
  long long stride = 1;
  long long dilation = 1;
  long long spread = 1;
  /// Outputs that are a period apart meet a dilated input at the same taps, and form a phase.
  long long period = 1;
  long long tap_period = 1;  ///< How far apart those taps are.
};

struct Geometry {
  Axis axes[kAxes];
  long long batch;
  long long groups;
  long long channels;  ///< In a group.
  long long filters;   ///< In a group.

  long long taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  long long depth() const { return taps() * channels; }
  long long phases() const { return axes[0].period * axes[1].period * axes[2].period; }
  long long pixels() const { return batch * axes[0].outputs * axes[1].outputs * axes[2].outputs; }
  long long outputs() const { return pixels() * groups * filters; }
};

struct Dots {
  Geometry geometry;
  Divisor all_filters, filters, outputs[kAxes], vectors, taps[kAxes], spreads[kAxes];
  const int*
      spoiled;  ///< If given, only outputs that are not finite are computed, and only if it is set.
  long long terms_per_part;  ///< In vectors.
  int log_lanes;             ///< Of the threads that share a sum.
  bool flip;
};

/// A block takes `kSignalRun` outputs for each thread. Runs of this length start in different
/// banks.
inline constexpr int kSignalRun = 20;
struct Signal {
  Geometry geometry;
  int tiles;  ///< In each signal of the batch.
  int taps_per_part;
  bool flip;
};

/// The most taps for which a strip loads its pixels once.
inline constexpr int kWidestWindow = 8;
/// A place is an output's number within its phase.
struct Strips {
  Geometry geometry;
  Divisor lanes, band, chunks, strips, places[kLast], columns_per_group;
  int columns;
  int steps;  ///< Through a group's channels.
};

inline constexpr int kSlice = 16;  ///< The terms that a product takes from shared memory at a time.
struct Products {
  Geometry geometry;
  Divisor filter_tiles, groups, phases, places[kAxes], taps[kAxes], channels;
  int pitch;  ///< Of a group's rows in the packed weight.
  int slices_per_part;
};

inline constexpr int kPoints = 6;
inline constexpr int kWinogradThreads = 64 * kPoints;
/// The last axis's places are tiles, and its taps are chunks. There is one group.
struct Winograd : Products {
  Divisor dilation;  ///< Of the last axis of a phase.
  Divisor slices;
  int* spoiled;  ///< Set if a result is not finite.
  bool flip;
};

}  // namespace wootz::cuda::convolution
