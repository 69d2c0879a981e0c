#include "core/threads.h"
#include "cuda/device/reduction.cuh"
#include "cuda/emitter.h"
#include "cuda/fold.h"
#include "cuda/mailboxes.h"
#include "cuda/rows/kernel.h"
#include "cuda/stages.h"
#include "cuda/walk.h"

namespace wootz::cuda {
namespace {

// A reduction is split until it has about this many blocks. The GPU's size has no say, since the
// order of a fold depends on the shape alone.
constexpr int64_t kEnoughBlocks = 2048;
constexpr int64_t kEnoughThreads = 1 << 18;
constexpr int64_t kLeastRowThreads = 8;
// The most mailboxes that a thread reads in turn.
constexpr int64_t kMostMail = 32;

struct Sharing {
  Reduction reduction;
  Grid grid;
};

// A thread takes `along` values of one fold at a step, or one value of `across` folds.
Sharing share(int64_t outer, int64_t length, int64_t inner, const FoldBlock& block, int along,
              int across, int64_t enough_blocks, bool wide) {
  const int64_t strips = ceil_div(inner / across, block.width());
  const int64_t blocks = ceil_div(outer * strips, block.depth());
  const int64_t run = int64_t{kReduceRun} * block.height() * along;
  const int64_t runs = ceil_div(length, run);
  const int64_t parts = runs <= 2 ? 1 : std::max<int64_t>(1, enough_blocks / blocks);
  const int64_t part_length = std::min(length, ceil_div(runs, parts) * run);
  return {{outer, length, inner, part_length, Divisor(strips, wide), block.width_bits,
           block.height_bits},
          {dim3(blocks, ceil_div(length, part_length)), kFoldThreads}};
}

// The values in a pack. Rounding depends on it, so for floats it follows from the shape and dtype
// alone, whatever program gives the values. A pack of floats never spans two rows; one of integers
// may, so that rows of any length move as aligned vectors.
int choose_lanes(const ReduceStage& reduce, const Walk& walk, Dtype dtype) {
  constexpr int kMaxFoldsPerThread = 4;
  const auto size = static_cast<int>(size_of(dtype));
  int lanes = kVectorBytes / (is_inexact(dtype) ? size : std::max(size, walk.largest_element()));
  if (!is_inexact(dtype)) lanes = std::min(lanes, affordable_points(reduce.program));
  if (reduce.inner > 1) lanes = std::min(lanes, kMaxFoldsPerThread);
  const bool may_span = reduce.outer == 1 || !is_inexact(dtype);
  const int64_t row = reduce.inner > 1 ? reduce.inner : may_span ? lanes : reduce.length;
  while (row % lanes != 0) lanes /= 2;
  return lanes;
}

// Rows go through the row kernel, so that they are folded as in a row stage. Folds of narrow
// integers are exact in any order, and long rows of them need wider packs than that kernel has.
bool fold_as_row_stage(Launcher& launcher, const Stage& stage, const ReduceStage& reduce,
                       Dtype dtype) {
  constexpr int64_t kLongNarrowRow = 256;
  const auto narrow = [](const Operand& input) { return size_of(input.dtype) < 4; };
  if (reduce.inner > 1 || reduce.length > kLongestRow ||
      (!is_inexact(dtype) && reduce.length > kLongNarrowRow &&
       std::ranges::all_of(stage.inputs, narrow))) {
    return false;
  }
  RowStage work{.values = {{stage.outputs[0].dtype, true, 0}}};
  RowStage::Pass& pass = work.passes.emplace_back(
      RowStage::Pass{reduce.program, reduce.reduce, false, stage.shape, stage.inputs});
  for (int i = 0; i < std::ssize(stage.inputs); ++i) {
    pass.sources.push_back({RowStage::Source::input, i});
  }
  for (const Instruction& instruction : reduce.program.code) {
    if (instruction.op != Op::Position) continue;
    pass.sources[instruction.args[0]].kind = RowStage::Source::none;
  }
  return launch_rows(launcher, work, reduce.outer, reduce.length, stage.inputs, stage.outputs);
}

}  // namespace

void run(Launcher& launcher, const Stage& stage, const ReduceStage& reduce) {
  const Program& program = reduce.program;
  const Dtype dtype = program.code[program.results[0]].dtype;
  if (fold_as_row_stage(launcher, stage, reduce, dtype)) return;
  const Operand& output = stage.outputs[0];
  Walk walk(stage, program);
  walk.views.emplace_back(Operand{.strides = Strides(stage.shape.size(), 0), .dtype = dtype});
  const int lanes = choose_lanes(reduce, walk, dtype);
  walk.pack(lanes);

  const bool columns = reduce.inner > 1;
  const int along = columns ? 1 : lanes;
  const int steps = lanes <= 2 && reduce.length > 4 * along ? kReduceRun : kReduceRun / 2;
  int64_t rows = ceil_div(reduce.length, int64_t{along} * steps);
  // Where there are many rows, fewer threads for each have less to merge.
  if (!columns) {
    const int64_t enough = std::bit_ceil<uint64_t>(ceil_div(kEnoughThreads, reduce.outer));
    rows = std::min(rows, std::max(enough, kLeastRowThreads));
  }
  const int across = lanes / along;
  const FoldBlock block(rows, reduce.inner / across, kWarpThreads);
  auto [reduction, grid] = share(reduce.outer, reduce.length, reduce.inner, block, along, across,
                                 kEnoughBlocks, walk.wide());
  const int packs = std::clamp(affordable_points(program) / lanes, 1, steps);
  const std::string fold = fold_name(reduce.reduce, dtype, walk.wide());

  const int64_t parts = grid.blocks.y;
  const size_t bytes =
      reduce.reduce.position ? kLargestTotal : total_bytes(reduce.reduce.op, dtype);
  const int64_t count = reduce.outer * parts * reduce.inner;
  // The last part's block merges the others' totals, unless a second kernel is faster.
  const bool mails = parts > 1 && ceil_div(parts, block.height()) * across <= kMostMail;
  const bool merges = parts > 1 && !mails;
  const Mailboxes mailboxes(launcher, mails ? count : 0, bytes);
  const Memory totals = merges ? launcher.scratch(count * bytes) : Memory();
  reduction.destination = merges ? totals.data() : output.data;
  reduction.mail = mailboxes.mail();
  Words words = walk.argument();
  void* arguments[] = {words.data(), &reduction};
  launch(launcher,
         {"reduce.cuh", walk.declaration(),
          "const __grid_constant__ Stage stage, const __grid_constant__ Reduction reduction",
          fmt::format(FMT_COMPILE("reduce<Program, {}, {}, {}, {}, {}>(stage, reduction)"), fold,
                      type_name(output.dtype), columns, packs, mails),
          &program, walk.inputs},
         grid, arguments);
  if (!merges) return;

  // The totals are few and in the cache, so narrow blocks, of which there are more, are faster.
  const FoldBlock narrow(ceil_div(parts, kReduceRun), reduce.inner, 2);
  Sharing merge = share(reduce.outer, parts, reduce.inner, narrow, 1, 1, 1, false);
  merge.reduction.destination = output.data;
  void* merge_arguments[] = {&reduction.destination, &merge.reduction};
  launch(launcher,
         {"reduce.cuh", "", "const void* parts, const __grid_constant__ Reduction reduction",
          fmt::format(FMT_COMPILE("merge_parts<{}, {}>(parts, reduction)"), fold,
                      type_name(output.dtype))},
         merge.grid, merge_arguments);
}

}  // namespace wootz::cuda
