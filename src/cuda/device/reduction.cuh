#pragma once

#include "cuda/device/divisor.cuh"
#include "cuda/device/mail.cuh"

// For host C++ and NVRTC alike.
namespace wootz::cuda {

/// How many steps a thread takes before it merges its Partial into its Total.
inline constexpr int kReduceRun = 8;

/// How the blocks of a reduction share values of [outer, length, inner]. Each slice of a block
/// takes a strip: some adjacent folds of one outer index. blockIdx.y names a part of the length.
struct Reduction {
  long long outer;
  long long length;
  long long inner;
  long long part_length;
  Divisor strips;  ///< For each outer index.
  int width_bits;
  int height_bits;
  /// The results or, if a second kernel merges the parts, totals of [outer, parts, inner].
  void* destination;
  Mail mail;  ///< For those totals, if the last part's block merges them.
};

}  // namespace wootz::cuda
