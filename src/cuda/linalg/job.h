#pragma once

#include <library_types.h>

#include <algorithm>

#include "core/routines/factor.h"
#include "core/threads.h"
#include "cuda/launcher.h"
#include "wootz/dtype.h"

namespace wootz::cuda::factoring {

using Kind = Factor::Kind;

/// A type of element, as the kernels and the libraries name it.
struct Element {
  static Element of(Dtype dtype);

  bool is_complex() const { return type == CUDA_C_32F || type == CUDA_C_64F; }
  Element real() const;
  /// In double precision.
  Element doubled() const;

  const char* name;
  cudaDataType type;
  int64_t bytes;
};

/// A Factor routine's matrices.
struct Job {
  int64_t order() const { return std::min(m, n); }
  /// The columns of the longer set of vectors, or 0 if only the values are wanted.
  int64_t vectors() const {
    if (work.vectors == Factor::Vectors::none) return 0;
    return work.vectors == Factor::Vectors::thin ? order() : std::max(m, n);
  }
  /// The slot where kernels report a `Defect`.
  void* fault() const;

  Launcher& launcher;
  Factor work;
  const char* caller;
  Element element;
  int64_t count;
  int64_t m;
  int64_t n;
  int64_t sides;  ///< The columns of a solve's right side or of an inverse, and else 0.
  std::byte* a;
  std::byte* b;
  std::byte* output;
};

/// `data` moved by so many bytes. The null pointers of a dry run stay null.
inline std::byte* advance(std::byte* data, int64_t bytes) {
  return data == nullptr ? data : data + bytes;
}

/// Gives each matrix to a team of threads. Returns false if `run_large` suits the job better.
bool run_in_teams(const Job& job);

/// Gives the whole GPU to one matrix after another.
void run_large(const Job& job);

}  // namespace wootz::cuda::factoring
