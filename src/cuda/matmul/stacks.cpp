// Batches of small products, many to a block.

#include <fmt/compile.h>

#include <algorithm>

#include "core/threads.h"
#include "cuda/emitter.h"
#include "cuda/matmul/layout.h"
#include "cuda/matmul/methods.h"
#include "cuda/type_name.h"

namespace wootz::cuda {
namespace {

// Small enough that the blocks of a multiprocessor are at different phases, and memory stays busy.
constexpr int64_t kBlockBytes = 48 << 10;

Sweep::Steps steps_of(int64_t item, int64_t line, int64_t place) {
  return {static_cast<int>(item), static_cast<int>(line), static_cast<int>(place)};
}

// In shared memory, items are `item` elements apart, and their rows `pitch`.
Sweep sweep_of(const Matrices& x, int64_t rows, int64_t columns, int64_t item, int64_t pitch,
               bool by_columns) {
  Sweep::Steps global = steps_of(x.batch_strides[0], x.row_stride, x.column_stride);
  Sweep::Steps shared = steps_of(item, pitch, 1);
  if (by_columns) {
    std::swap(rows, columns);
    std::swap(global.line, global.place);
    std::swap(shared.line, shared.place);
  }
  const int64_t lines = kMatmulThreads / columns;
  return {Divisor(columns, false),
          Divisor(std::min(rows, lines), false),
          static_cast<int>(std::max<int64_t>(1, lines / rows)),
          static_cast<int>(rows),
          global,
          shared};
}

}  // namespace

bool fits_stacks(const Gemm& gemm) {
  // An item takes at least 4 of a block's bytes, and offsets within a block have 32 bits.
  const auto near = [](const Matrices* x) {
    const int64_t item = std::abs(x->row_stride) + std::abs(x->column_stride);
    return std::abs(x->batch_strides[0]) * (kBlockBytes / 4) + item * kMaxStackedSide <= INT32_MAX;
  };
  return gemm.rank <= 1 && std::max({gemm.m, gemm.n, gemm.k}) <= kMaxStackedSide &&
         std::ranges::all_of(std::array{&gemm.a, &gemm.b, &gemm.c, &gemm.addend}, near);
}

void multiply_stacks(Launcher& launcher, Dtype dtype, const Gemm& gemm) {
  const int64_t m = gemm.m;
  const int64_t n = gemm.n;
  const int64_t k = gemm.k;
  const int64_t size = size_of(dtype);
  const int64_t rows = std::min<int64_t>(m, 4);
  const int64_t down = ceil_div(m, rows);
  const int64_t across = ceil_div(n, 4);

  // Odd distances put the rows and items that a warp reads together in different banks.
  const int64_t a_pitch = k | 1;
  const int64_t b_pitch = 4 * across;
  const int64_t a_size = m * a_pitch | 1;
  const int64_t b_size = 4 * (k * across | 1);
  const int64_t a_item = gemm.a.batch_strides[0] == 0 ? 0 : a_size;
  const int64_t b_item = gemm.b.batch_strides[0] == 0 ? 0 : b_size;
  const int64_t item_bytes = (a_item + b_item) * size + m * n * sum_bytes(dtype);
  const int64_t spread = ceil_div(gemm.batch[0], 2 * launcher.limits().multiprocessors);
  const int64_t common_bytes = (a_size - a_item + b_size - b_item) * size;
  int64_t items = std::clamp<int64_t>((kBlockBytes - common_bytes) / item_bytes, 1, spread);
  // A last round of products with few threads in it takes as long as a full one.
  const int64_t rounds = items * down * across / kMatmulThreads;
  if (rounds > 0) items = rounds * kMatmulThreads / (down * across);

  const int64_t b_start = round_up(((items - 1) * a_item + a_size) * size, 32);
  const int64_t c_start = round_up(b_start + ((items - 1) * b_item + b_size) * size, 32);
  const auto by_columns = [](const Matrices& x) {
    return std::abs(x.row_stride) < std::abs(x.column_stride);
  };
  Stacks stacks{static_cast<int>(items),
                static_cast<int>(b_start),
                static_cast<int>(c_start),
                Divisor(down, false),
                Divisor(across, false),
                sweep_of(gemm.a, m, k, a_item, a_pitch, by_columns(gemm.a)),
                sweep_of(gemm.b, k, n, b_item, b_pitch, by_columns(gemm.b)),
                sweep_of(gemm.c, m, n, m * n, n, false)};
  stacks.addend =
      steps_of(gemm.addend.batch_strides[0], gemm.addend.row_stride, gemm.addend.column_stride);
  stacks.a_pitch = static_cast<int>(a_pitch);
  stacks.b_pitch = static_cast<int>(b_pitch);
  Gemm whole = gemm;
  void* arguments[] = {&whole, &stacks};
  launch(
      launcher,
      {"matmul_stacks.cuh", "",
       "const __grid_constant__ Gemm gemm, const __grid_constant__ Stacks stacks",
       fmt::format(FMT_COMPILE("multiply_stacks<{}, {}>(gemm, stacks)"), type_name(dtype), rows)},
      {dim3(ceil_div(gemm.batch[0], items)), kMatmulThreads,
       static_cast<size_t>(c_start + items * m * n * sum_bytes(dtype))},
      arguments);
}

}  // namespace wootz::cuda
