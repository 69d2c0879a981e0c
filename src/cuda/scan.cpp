#include "cpu/threads.h"
#include "cuda/emitter.h"
#include "cuda/fold.h"
#include "cuda/stages.h"
#include "cuda/walk.h"

namespace wootz::cuda {

void run(Launcher& launcher, const Stage& stage, const ScanStage& work) {
  using cpu::ceil_div;
  constexpr int kRunBytes = 64;
  constexpr int kShortRun = 4;
  // With this many columns, a thread for each fills a GPU, and no block need wait for another.
  constexpr int64_t kEnoughColumns = 1 << 16;
  // Blocks that wait for earlier ones move no data, so there must be many.
  constexpr int kResidentThreads = 1536;

  const Scan& scan = work.scan;
  int64_t outer = stage.shape[0];
  int64_t length = stage.shape[1];
  int64_t inner = stage.shape[2];
  const Dtype dtype = stage.inputs[0].dtype;
  const int long_run = kRunBytes / std::max<int>(4, static_cast<int>(size_of(dtype)));
  const int run = length <= 2 * kShortRun ? kShortRun : long_run;
  const bool alone = inner >= kWarpThreads && outer * inner >= kEnoughColumns;
  const FoldBlock block(alone ? 1 : ceil_div(length, run), inner, kWarpThreads);
  const int64_t tiles = alone ? 1 : ceil_div(length, int64_t{run} * block.height());
  const int64_t blocks = ceil_div(outer, block.depth()) * tiles * ceil_div(inner, block.width());

  // Each tile has two mailboxes for each column, and a mailbox is twice the size of its total.
  const size_t bytes = tiles == 1 ? 0 : blocks * block.width() * 4 * total_bytes(scan.op, dtype);
  const Memory scratch = bytes > 0 ? launcher.scratch(bytes) : Memory();
  void* mailboxes = scratch.data();
  if (bytes > 0) launcher.fill_bytes(mailboxes, 0, bytes);

  const Kernel kernel{
      "scan.cuh",
      fmt::format(FMT_COMPILE("using T = {};\nusing Result = {};\n"), type_name(dtype),
                  type_name(stage.outputs[0].dtype)),
      "const T* input, Result* output, int64_t outer, int64_t length, int64_t inner, void* mail",
      fmt::format(
          FMT_COMPILE(
              "scan<{}, {}, {}, {}, {}, {}, {}>(input, output, outer, length, inner, mail)"),
          fold_name(scan.op, dtype), index_name(needs_wide_index(outer * length * inner)),
          block.width_bits, block.height_bits, run, scan.reverse, scan.inclusive),
      nullptr,
      0,
      kResidentThreads};
  void* input = stage.inputs[0].data;
  void* output = stage.outputs[0].data;
  void* arguments[] = {&input, &output, &outer, &length, &inner, &mailboxes};
  launch(launcher, kernel, {static_cast<unsigned>(blocks), kFoldThreads}, arguments);
}

}  // namespace wootz::cuda
