#include "core/routines/splice.h"

#include <fmt/compile.h>

#include "core/shape.h"
#include "core/threads.h"
#include "cuda/device/splice_arguments.cuh"
#include "cuda/stages.h"
#include "cuda/walk.h"
#include "cuda/word_name.h"

namespace wootz::cuda {
namespace {

static_assert(splice::kMost == Splice::kMost);

// What pads and rolls have, unless they go round an axis again.
constexpr size_t kUsualPieces = 3;

void start(Launcher& launcher, std::string_view parameters, std::string call, int64_t bytes,
           void* work) {
  const int64_t blocks = ceil_div(bytes, int64_t{splice::kThreads} * splice::kPacks * kVectorBytes);
  launch(launcher, {"splice.cuh", "", parameters, std::move(call)},
         {static_cast<unsigned>(blocks), splice::kThreads}, &work);
}

splice::Rebuild::Axis axis_of(const Splice::Pieces& pieces, int64_t stride, bool wide) {
  splice::Rebuild::Axis axis;
  int64_t first = 0;
  splice::Piece* next = axis.pieces;
  for (const auto& [start, count, step] : pieces) {
    *next++ = start < 0 ? splice::Piece{first, -1, 0}
                        : splice::Piece{first, (start - first * step) * stride, step * stride};
    first += count;
  }
  std::fill(next, std::end(axis.pieces), splice::Piece{first, -1, 0});
  axis.extent = Divisor(first, wide);
  return axis;
}

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call,
         const Splice::Rebuild& rebuild) {
  const int64_t size = extent_product(stage.shape, 0, stage.shape.size());
  const bool wide = needs_wide_index(size);
  const Strides strides = row_major_strides(call.shapes[0]);
  splice::Rebuild work{.source = stage.inputs[0].data,
                       .fill = stage.inputs.size() > 1 ? stage.inputs[1].data : nullptr,
                       .fill_bits = rebuild.fill};
  size_t rank = 0;
  size_t pieces = kUsualPieces;
  for (const Splice::Pieces& each : rebuild.axes) {
    work.axes[rank] = axis_of(each, strides[rank], wide);
    if (each.size() > kUsualPieces) pieces = Splice::kMost;
    ++rank;
  }
  if (const int64_t inner = extent_product(stage.shape, rank, stage.shape.size()); inner > 1) {
    work.axes[rank++] = axis_of({{0, inner, 1}}, 1, wide);
  }
  work.output = {stage.outputs[0].data, size, work.axes[rank - 1].extent};
  const auto word = static_cast<int64_t>(size_of(stage.outputs[0].dtype));
  start(launcher, "const __grid_constant__ splice::Rebuild work",
        fmt::format(FMT_COMPILE("splice::rebuild<{}, {}, {}, {}>(work)"), word_name(word),
                    index_name(wide), rank, pieces),
        size * word, &work);
}

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call,
         const Splice::Join& join) {
  const auto row_bytes = [&](const Shape& shape) {
    return extent_product(shape, join.axis, shape.size()) *
           static_cast<int64_t>(size_of(stage.outputs[0].dtype));
  };
  uint64_t alignments = kVectorBytes;
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    alignments |= row_bytes(call.shapes[i]) | View(stage.inputs[i]).address;
  }
  const int64_t word = int64_t{1} << std::countr_zero(alignments);

  splice::Join work{};
  int64_t width = 0;
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    work.inputs[i] = {stage.inputs[i].data, width, row_bytes(call.shapes[i]) / word};
    width += work.inputs[i].width;
  }
  const int64_t size = extent_product(stage.shape, 0, join.axis) * width;
  const bool wide = needs_wide_index(size);
  work.output = {stage.outputs[0].data, size, Divisor(width, wide)};
  start(launcher, "const __grid_constant__ splice::Join work",
        fmt::format(FMT_COMPILE("splice::join<{}, {}, {}>(work)"), word_name(word),
                    index_name(wide), stage.inputs.size()),
        size * word, &work);
}

}  // namespace

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Splice& work) {
  std::visit([&](const auto& form) { run(launcher, stage, call, form); }, work.form);
}

}  // namespace wootz::cuda
