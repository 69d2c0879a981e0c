// Rows that fit shared memory take one trip through memory. Longer ones are begun in tiles, and
// take another trip for each five bits that remain, and one for the small matrix.

#include "core/routines/hadamard.h"

#include <fmt/format.h>

#include <bit>

#include "core/shape.h"
#include "core/threads.h"
#include "cuda/stages.h"
#include "cuda/type_name.h"
#include "cuda/walk.h"

namespace wootz::cuda {
namespace {

constexpr int kRun = 32;  // A thread's values in a tile.
constexpr int kTileBits = 13;
constexpr int64_t kLeastTile = 4096;
constexpr int64_t kMaxTileBytes = 128 << 10;
constexpr int kStepBits = 5;
constexpr int kStepThreads = 128;

struct Pass {
  std::byte* from;
  Dtype from_dtype;
  std::byte* to;
  Dtype to_dtype;
  double scale;
};

Dtype wide_dtype(Dtype dtype) { return dtype == float64 ? float64 : float32; }

size_t shared_bytes(int64_t tile, Dtype dtype) {
  return tile / kRun * (kRun * size_of(wide_dtype(dtype)) + kVectorBytes);
}

std::string matrix_name(const Hadamard& work) {
  if (work.order == 1) return "void";
  SmallVector<unsigned, Hadamard::kMaxOrder> rows(work.order, 0);
  for (int i = 0; i < work.order * work.order; ++i) {
    if (work.signs[i] < 0) rows[i / work.order] |= 1U << i % work.order;
  }
  return fmt::format("SmallMatrix<{}>", fmt::join(rows, ", "));
}

void run_tiles(Launcher& launcher, Pass pass, int64_t size, int64_t tile, int bits,
               const std::string& matrix) {
  int lanes = kVectorBytes / static_cast<int>(size_of(pass.to_dtype));
  const auto address = reinterpret_cast<uintptr_t>(pass.from);
  if (size % lanes != 0 || address % (lanes * size_of(pass.from_dtype)) != 0) lanes = 1;
  const auto threads = static_cast<unsigned>(tile / kRun);
  void* arguments[] = {&pass.from, &pass.to, &size, &pass.scale};
  launch(launcher,
         {"hadamard.cuh", "", "const void* from, void* to, int64_t size, double scale",
          fmt::format("hadamard_tiles<{}, {}, {}, {}, {}, {}>(from, to, size, scale)",
                      type_name(pass.from_dtype), type_name(pass.to_dtype), bits, matrix, threads,
                      lanes)},
         {static_cast<unsigned>(ceil_div(size, tile)), threads, shared_bytes(tile, pass.to_dtype)},
         arguments);
}

void run_step(Launcher& launcher, Pass pass, int64_t groups, int shift, const std::string& step) {
  void* arguments[] = {&pass.from, &pass.to, &shift, &pass.scale};
  launch(launcher,
         {"hadamard.cuh", "", "const void* from, void* to, int shift, double scale",
          fmt::format("hadamard_step<{}, {}, {}>(from, to, shift, scale)", step,
                      type_name(pass.from_dtype), type_name(pass.to_dtype))},
         {static_cast<unsigned>(groups / kStepThreads), kStepThreads}, arguments);
}

}  // namespace

void run(Launcher& launcher, const Stage& stage, const RoutineStage& /*call*/,
         const Hadamard& work) {
  const Operand& output = stage.outputs[0];
  const Dtype dtype = output.dtype;
  const Dtype wide = wide_dtype(dtype);
  const int64_t size = extent_product(stage.shape, 0, stage.shape.size());
  const int bits = std::countr_zero<uint64_t>(stage.shape.back() / work.order);
  const auto fits = [&](int64_t tile) {
    return tile <= kMaxTileBytes / static_cast<int64_t>(size_of(wide)) &&
           shared_bytes(tile, dtype) <= launcher.limits().shared_bytes_per_block;
  };
  int64_t tile = stage.shape.back();
  while (tile < kLeastTile) tile *= 2;
  if (fits(tile)) {
    return run_tiles(launcher, {stage.inputs[0].data, dtype, output.data, dtype, work.scale}, size,
                     tile, bits, matrix_name(work));
  }

  const Memory scratch = dtype == wide ? Memory() : launcher.scratch(size * size_of(wide));
  std::byte* partial = dtype == wide ? output.data : scratch.data();
  const Pass middle{partial, wide, partial, wide, 1};
  const Pass last{partial, wide, output.data, dtype, work.scale};
  const int tile_bits = fits(1 << kTileBits) ? kTileBits : kTileBits - 1;
  int done = std::min(bits, tile_bits);
  run_tiles(launcher, {stage.inputs[0].data, dtype, partial, wide, 1}, size, 1 << tile_bits, done,
            "void");
  while (done < bits) {
    const int step = std::min(kStepBits, bits - done);
    run_step(launcher, done + step == bits && work.order == 1 ? last : middle, size >> step, done,
             fmt::format("Sylvester<{}, {}>", 1 << step, step));
    done += step;
  }
  if (work.order > 1) run_step(launcher, last, size / work.order, bits, matrix_name(work));
}

}  // namespace wootz::cuda
