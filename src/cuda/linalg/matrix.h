#pragma once

#include "core/threads.h"
#include "cuda/device/factor_arguments.cuh"
#include "cuda/launcher.h"

namespace wootz::cuda::factoring {

/// A matrix in scratch memory. An empty one has no data.
struct Matrix : Strided {
  /// Dense, as cuSOLVER takes it.
  static Matrix by_columns(Launcher& launcher, int64_t element_bytes, int64_t rows,
                           int64_t columns = 1) {
    return of(launcher, rows * columns * element_bytes, 1, rows);
  }

  /// With aligned rows, which cuBLAS's fastest kernels need.
  static Matrix by_rows(Launcher& launcher, int64_t element_bytes, int64_t rows, int64_t columns) {
    const int64_t unit = columns < 256 ? 4 : 32;
    const int64_t pitch = ceil_div(columns, unit) * unit;
    return of(launcher, rows * pitch * element_bytes, pitch, 1);
  }

  Memory memory;

 private:
  static Matrix of(Launcher& launcher, int64_t bytes, int64_t down, int64_t across) {
    Memory memory = bytes > 0 ? launcher.scratch(bytes) : Memory();
    return {{memory.data(), down, across}, std::move(memory)};
  }
};

}  // namespace wootz::cuda::factoring
