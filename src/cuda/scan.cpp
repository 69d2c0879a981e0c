#include "core/threads.h"
#include "cuda/emitter.h"
#include "cuda/fold.h"
#include "cuda/mailboxes.h"
#include "cuda/stages.h"
#include "cuda/walk.h"

namespace wootz::cuda {
namespace {

struct Tiling {
  int run;  // A thread's successive values.
  FoldBlock block;
  int64_t tiles;  // Blocks along the length.
  int resident_threads;
};

Tiling choose_tiling(int64_t outer, int64_t length, int64_t inner, int element_bytes) {
  constexpr int kShortRun = 4;
  // With this many columns, a thread for each fills a GPU, and no block need wait for another.
  constexpr int64_t kEnoughColumns = 1 << 16;

  // Blocks that wait for earlier ones move no data, so a multiprocessor must hold much of it. Long,
  // narrow scans wait the most, and do best with fewer and larger tiles.
  const int usual_run = 64 / std::max(4, element_bytes);
  const bool large = inner <= kWarpThreads && length * inner > int64_t{usual_run} * kFoldThreads;
  const int run = large ? 2 * usual_run : length <= 2 * kShortRun ? kShortRun : usual_run;
  const int resident_threads = large ? 1024 : 1536;
  if (inner >= kWarpThreads && outer * inner >= kEnoughColumns) {
    return {run, FoldBlock(1, inner, kWarpThreads), 1, resident_threads};
  }
  // Wider strips have fewer edges at which to write part of a sector.
  const int width = inner * element_bytes % kSectorBytes == 0 ? kWarpThreads : 2 * kWarpThreads;
  const FoldBlock block(ceil_div(length, run), inner, width);
  return {run, block, ceil_div(length, int64_t{run} * block.height()), resident_threads};
}

}  // namespace

void run(Launcher& launcher, const Stage& stage, const ScanStage& work) {
  const Scan& scan = work.scan;
  int64_t outer = stage.shape[0];
  int64_t length = stage.shape[1];
  int64_t inner = stage.shape[2];
  const Dtype dtype = stage.inputs[0].dtype;
  const auto [run, block, tiles, resident_threads] =
      choose_tiling(outer, length, inner, static_cast<int>(size_of(dtype)));
  const int64_t blocks = ceil_div(outer, block.depth()) * tiles * ceil_div(inner, block.width());

  const Mailboxes mailboxes(launcher, tiles == 1 ? 0 : 2 * blocks * block.width(),
                            total_bytes(scan.op, dtype));
  Mail mail = mailboxes.mail();

  const Kernel kernel{
      "scan.cuh",
      fmt::format(FMT_COMPILE("using T = {};\nusing Result = {};\n"), type_name(dtype),
                  type_name(stage.outputs[0].dtype)),
      "const T* input, Result* output, int64_t outer, int64_t length, int64_t inner, Mail mail",
      fmt::format(
          FMT_COMPILE(
              "scan<{}, {}, {}, {}, {}, {}, {}>(input, output, outer, length, inner, mail)"),
          fold_name(scan.op, dtype), index_name(needs_wide_index(outer * length * inner)),
          block.width_bits, block.height_bits, run, scan.reverse, scan.inclusive),
      nullptr,
      0,
      resident_threads};
  void* input = stage.inputs[0].data;
  void* output = stage.outputs[0].data;
  void* arguments[] = {&input, &output, &outer, &length, &inner, &mail};
  launch(launcher, kernel, {static_cast<unsigned>(blocks), kFoldThreads}, arguments);
}

}  // namespace wootz::cuda
