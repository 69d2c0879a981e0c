#pragma once

#include "cuda/device/mail.cuh"

// For host C++ and NVRTC alike.
namespace wootz::cuda {

/// The most threads in a block of the row kernel.
inline constexpr int kRowThreads = 256;
/// Room for the Total of any fold.
inline constexpr int kLargestTotal = 16;

/// How blocks share [rows, length]. A block takes whole rows, or one part of a row. Each warp of a
/// row has a section of it, and the threads of a section take its packs in rotation.
struct RowLayout {
  long long rows;
  int length;
  int parts;
  int section_length;
  int thread_bits;  ///< The logarithm of the threads in a row or part.
  int turns;        ///< How many rows a thread takes, one after another.
  int folds;
  long long rows_ahead;  ///< How far ahead a block asks for its part of a later row.
  Mail mail;             ///< For [rows, folds, parts], if there are several parts.
};

}  // namespace wootz::cuda
