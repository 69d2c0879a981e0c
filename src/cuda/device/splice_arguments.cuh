#pragma once

#include "cuda/device/divisor.cuh"

// For host C++ and NVRTC alike.
namespace wootz::cuda::splice {

inline constexpr int kMost = 8;
inline constexpr int kThreads = 256;
inline constexpr int kPacks = 2;  ///< Of 16 bytes, for each thread.

/// The output, as rows of words.
struct Output {
  void* data;
  long long size;
  Divisor width;
};

/// From the index `first` of an axis up to the next piece, index i lies `origin + i * step` into
/// the source, or has no source if that is negative. Unused pieces start at the axis's end.
struct Piece {
  long long first;
  long long origin;
  long long step;
};

struct Rebuild {
  struct Axis {
    Divisor extent;
    Piece pieces[kMost];
  };
  Output output;
  const void* source;
  const void* fill;  ///< If it is null, `fill_bits` is the value.
  unsigned long long fill_bits;
  Axis axes[kMost + 1];
};

struct Join {
  struct Input {
    const void* data;
    long long first;  ///< Its first column of the output.
    long long width;
  };
  Output output;
  Input inputs[kMost];
};

}  // namespace wootz::cuda::splice
