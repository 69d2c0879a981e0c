#pragma once

#include <optional>

#include "core/threads.h"
#include "cuda/copy.h"
#include "cuda/device/matmul_arguments.cuh"

// How the matrices of a product lie in memory, and the same product in other forms.
namespace wootz::cuda {

inline int64_t round_up(int64_t x, int64_t unit) { return ceil_div(x, unit) * unit; }

/// A matrix as lines of consecutive elements: its rows, or else its columns.
struct Lines {
  bool rows;
  int64_t count;
  int64_t length;
  int64_t stride;  ///< 0 for a single line.
};

/// Nothing if neither the rows nor the columns are dense.
std::optional<Lines> lines_of(const Matrices& x, int64_t rows, int64_t columns);

/// The largest power of two, up to `most`, that divides the address of every line of `x`.
uint64_t alignment(const Matrices& x, const Lines& lines, Dtype dtype, uint64_t most = 16);

/// Whether every line of both factors starts a 16-byte vector.
bool has_aligned_factors(const Gemm& gemm, Dtype dtype);

/// The product of the transposes, in the other order, which stores the same elements.
Gemm transposed(Gemm gemm);

/// Items that share `b`, and whose rows are evenly spaced, become one taller product.
void stack_rows(Gemm& gemm);

/// Moves a pointer by `count` elements. Those of a dry run are only numbers.
inline void advance(void*& data, int64_t count, Dtype dtype) {
  data = reinterpret_cast<void*>(reinterpret_cast<uint64_t>(data) + count * size_of(dtype));
}

/// Moves every matrix by `count` items along one axis of the batch. There are no picks.
void move_along(Gemm& gemm, int axis, int64_t count, Dtype dtype);

/// Keeps only the first item along one axis of the batch.
void remove_axis(Gemm& gemm, int axis);

/// Copies `x` to scratch memory with dense rows, and points it there.
[[nodiscard]] Memory make_rows_dense(Launcher& launcher, Dtype dtype, const Gemm& gemm, Matrices& x,
                                     int64_t rows, int64_t columns);

}  // namespace wootz::cuda
