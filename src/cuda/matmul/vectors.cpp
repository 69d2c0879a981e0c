// A few rows times a matrix, which memory bounds.

#include <fmt/compile.h>

#include <algorithm>
#include <bit>

#include "core/threads.h"
#include "cuda/emitter.h"
#include "cuda/matmul/layout.h"
#include "cuda/matmul/methods.h"
#include "cuda/type_name.h"
#include "cuda/walk.h"

namespace wootz::cuda {
namespace {

// Below this many steps along k, a second launch costs more than cutting k saves.
constexpr int64_t kFewestStepsToCut = 8;

// The fewest bits that count `lanes`, up to a block.
int lane_bits_for(int64_t lanes) {
  return std::bit_width(static_cast<unsigned>(std::min<int64_t>(lanes, kMatmulThreads) - 1));
}

bool is_batched(const Gemm& gemm) { return gemm.rank != 0 || gemm.b.picks.count != 0; }

void launch_teams(Launcher& launcher, Dtype dtype, Gemm& gemm, std::string call, Teams teams,
                  int64_t blocks, int64_t step, size_t shared_bytes, bool aligned) {
  // With more room for registers, the compiler keeps all of a step's loads in flight.
  const int64_t resident = gemm.m > 1 ? 2 : aligned ? 4 : 3;
  const int64_t steps = ceil_div(gemm.k, step);
  const int64_t room = resident * launcher.limits().multiprocessors / blocks;
  const int64_t most_parts = steps < kFewestStepsToCut ? 1 : std::min(room, steps / 2);
  const Kernel kernel{
      .header = "matmul_vectors.cuh",
      .parameters = "const __grid_constant__ Gemm gemm, const Parts parts, const Teams teams",
      .call = std::move(call),
      .resident_threads = static_cast<int>(resident * kMatmulThreads)};
  launch_in_parts(launcher, dtype, gemm, blocks, most_parts, step, [&](Parts parts, dim3 grid) {
    void* arguments[] = {&gemm, &parts, &teams};
    launch(launcher, kernel, {grid, kMatmulThreads, shared_bytes}, arguments);
  });
}

void dot_products(Launcher& launcher, Dtype dtype, Gemm& gemm, const Lines& lines) {
  const bool dense = gemm.k == 1 || gemm.a.column_stride == 1;
  const Memory rows =
      dense ? Memory() : make_rows_dense(launcher, dtype, gemm, gemm.a, gemm.m, gemm.k);
  const Lines left{true, gemm.m, gemm.k, gemm.m == 1 ? 0 : gemm.a.row_stride};
  const bool aligned =
      std::min(alignment(gemm.a, left, dtype), alignment(gemm.b, lines, dtype)) == kVectorBytes;
  const int64_t columns = gemm.n == 1 ? 1 : gemm.m == 1 && aligned ? 2 : 4;
  const int64_t packs = columns == 4 ? 1 : columns == 1 && aligned ? 4 : 2;
  const int64_t pack = kVectorBytes / size_of(dtype);
  const int64_t per_item = ceil_div(gemm.n, columns);
  const int64_t teams = gemm.items() * per_item;

  // Narrow teams spend less on adding up their lanes. They widen until the GPU is full.
  const int64_t enough = 4096 * launcher.limits().multiprocessors;
  const int64_t loads = ceil_div(gemm.k, pack);
  const int lane_bits = lane_bits_for(
      std::min(ceil_div(loads, packs), std::max<int64_t>(32, ceil_div(enough, teams))));
  launch_teams(launcher, dtype, gemm,
               fmt::format(FMT_COMPILE("dot_products<{}, {}, {}, {}, {}, {}>(gemm, parts, teams)"),
                           type_name(dtype), gemm.m, columns, packs, aligned, is_batched(gemm)),
               {lane_bits, per_item}, ceil_div(teams << lane_bits, kMatmulThreads),
               packs * pack << lane_bits, 0, aligned);
}

void weighted_rows(Launcher& launcher, Dtype dtype, Gemm& gemm, const Lines& lines) {
  const bool aligned = alignment(gemm.b, lines, dtype) == kVectorBytes;
  const int64_t packs = 4;
  const int64_t pack = kVectorBytes / size_of(dtype);
  // Teams are half a warp, or wider if k is too short to give each of them work.
  const int64_t lanes = std::max<int64_t>(16, kMatmulThreads / ceil_div(gemm.k, packs));
  const int lane_bits = lane_bits_for(std::min(lanes, ceil_div(gemm.n, pack)));
  const int64_t per_item = ceil_div(gemm.n, pack << lane_bits);
  const int64_t layers = kMatmulThreads >> std::max(lane_bits, 5);
  launch_teams(launcher, dtype, gemm,
               fmt::format(FMT_COMPILE("weighted_rows<{}, {}, {}, {}, {}>(gemm, parts, teams)"),
                           type_name(dtype), gemm.m, packs, aligned, is_batched(gemm)),
               {lane_bits, per_item}, gemm.items() * per_item,
               packs * (kMatmulThreads >> lane_bits),
               layers * gemm.m * (pack << lane_bits) * sum_bytes(dtype), aligned);
}

}  // namespace

void multiply_vectors(Launcher& launcher, Dtype dtype, Gemm gemm) {
  const Lines lines = lines_of(gemm.b, gemm.k, gemm.n).value();
  if (lines.rows) return weighted_rows(launcher, dtype, gemm, lines);
  dot_products(launcher, dtype, gemm, lines);
}

}  // namespace wootz::cuda
