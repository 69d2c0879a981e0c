// Chooses how to multiply.

#include "cuda/matmul/gemm.h"

#include <algorithm>

#include "cuda/matmul/layout.h"
#include "cuda/matmul/methods.h"

namespace wootz::cuda {
namespace {

// Up to this many rows, reading `b` takes longer than the arithmetic.
constexpr int64_t kFewRows = 32;

bool is_indexed(const Gemm& gemm) {
  return gemm.segmented || gemm.a.picks.count != 0 || gemm.b.picks.count != 0;
}

double work_of(const Gemm& gemm) { return 1.0 * gemm.items() * gemm.m * gemm.n * gemm.k; }

// Whether `a` is tall, and `b` so small that a tile would be mostly empty.
bool is_thin(const Gemm& gemm) {
  return gemm.rank == 0 && gemm.m > kMaxStackedSide && std::max(gemm.k, gemm.n) <= 16;
}

Gemm with_rows_as_items(Gemm gemm) {
  for (Matrices* x : {&gemm.a, &gemm.c, &gemm.addend}) x->batch_strides[0] = x->row_stride;
  gemm.b.batch_strides[0] = 0;
  gemm.batch[0] = std::exchange(gemm.m, 1);
  gemm.rank = 1;
  return gemm;
}

// Whether short items are likely to pick the same matrix of `b`.
bool suits_groups(const Gemm& gemm) {
  const int64_t matrices = gemm.b.picks.count;
  const int64_t rows = gemm.items() * gemm.m;
  return matrices != 0 && matrices <= kGroupingThreads && gemm.m <= kFewRows && gemm.k > 1 &&
         rows <= INT32_MAX / 2 && gemm.items() > 8 && 2 * gemm.items() > matrices;
}

bool suits_vectors(Dtype dtype, const Gemm& gemm) {
  // Tensor cores keep up with memory at any number of rows, but take longer to start.
  const bool tensor = size_of(dtype) == 2 && gemm.n >= 256 && gemm.n * gemm.k >= 1 << 24;
  return !gemm.segmented && gemm.m <= (tensor ? 2 : kMaxVectors);
}

bool suits_cublas(Dtype dtype, const Gemm& gemm) {
  if (is_indexed(gemm)) return false;
  // It takes one axis of a batch, and the others are calls.
  const int64_t calls = gemm.items() / *std::ranges::max_element(gemm.batch);
  if (calls > 1 && work_of(gemm) < 2e8 * calls) return false;
  if (size_of(dtype) == 2) {
    // Aligning costs a copy of each matrix.
    const bool aligned =
        has_aligned_factors(gemm, dtype) && gemm.k % 8 == 0 && gemm.n % 8 == 0 &&
        (gemm.m % 8 == 0 || (gemm.a.column_stride == 1 && gemm.c.column_stride == 1));
    if (aligned) return true;
    return std::min(gemm.m, gemm.n) >= (gemm.k >= 1024 ? 65 : 256) && work_of(gemm) >= 5e8;
  }
  // Its tiles waste most of their arithmetic on a few rows, which shows once `b` is large and deep.
  const bool deep = dtype == float32 && gemm.k >= 256 && gemm.n * gemm.k >= 1 << 20;
  return gemm.m > kFewRows || (gemm.rank == 0 && !deep);
}

// One call for each place on all axes of the batch but the longest.
void loop_over_cublas(Launcher& launcher, Dtype dtype, const Gemm& gemm) {
  if (gemm.rank <= 1) return multiply_with_cublas(launcher, dtype, gemm);
  const auto axis =
      static_cast<int>(std::min_element(gemm.batch, gemm.batch + gemm.rank) - gemm.batch);
  for (int64_t index = 0; index < gemm.batch[axis]; ++index) {
    Gemm slice = gemm;
    move_along(slice, axis, index, dtype);
    remove_axis(slice, axis);
    loop_over_cublas(launcher, dtype, slice);
  }
}

}  // namespace

void multiply(Launcher& launcher, Dtype dtype, Gemm gemm) {
  if (gemm.beta == 0) gemm.addend = {};
  if (gemm.rank == 1 && gemm.batch[0] == 1) remove_axis(gemm, 0);
  if (!is_indexed(gemm)) {
    stack_rows(gemm);
    const Gemm small = is_thin(gemm) ? with_rows_as_items(gemm) : gemm;
    if (fits_stacks(small)) return multiply_stacks(launcher, dtype, small);
  }
  const bool grouped = suits_groups(gemm);
  if (!grouped && gemm.n < gemm.m && gemm.n <= kFewRows) {
    gemm = transposed(gemm);
    stack_rows(gemm);
  }

  const std::optional<Lines> lines = lines_of(gemm.a, gemm.m, gemm.k);
  const Memory a = lines && (lines->rows || !grouped)
                       ? Memory()
                       : make_rows_dense(launcher, dtype, gemm, gemm.a, gemm.m, gemm.k);
  const Memory b = lines_of(gemm.b, gemm.k, gemm.n)
                       ? Memory()
                       : make_rows_dense(launcher, dtype, gemm, gemm.b, gemm.k, gemm.n);
  if (grouped) return multiply_groups(launcher, dtype, gemm);
  if (suits_vectors(dtype, gemm)) return multiply_vectors(launcher, dtype, gemm);
  if (!suits_cublas(dtype, gemm)) return multiply_tiles(launcher, dtype, gemm);
  loop_over_cublas(launcher, dtype, gemm.c.column_stride == 1 ? gemm : transposed(gemm));
}

}  // namespace wootz::cuda
