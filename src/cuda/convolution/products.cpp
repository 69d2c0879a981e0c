#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/threads.h"
#include "cuda/convolution/strategies.h"

namespace wootz::cuda::convolution {
namespace {

// What a large GPU holds at once. It is a constant so that the order of a sum follows from its
// shape.
constexpr int64_t kBusyBlocks = 264;

struct Tile {
  int rows;
  int columns;
  int lanes;
  double cost;  ///< Of a multiply-add.

  int64_t pixels() const { return rows * kThreads / lanes; }
  int64_t filters() const { return int64_t{columns} * lanes; }
  /// How many blocks' registers fit a multiprocessor, for sums of float32.
  int resident() const { return columns == 12 && lanes == 4 ? 2 : 3; }
};

// Larger shares read less shared memory for each multiply-add. Doubles fit only the last two.
constexpr Tile kTiles[] = {{8, 12, 8, 1},  {8, 8, 8, 1.08}, {8, 12, 4, 1.13}, {8, 8, 4, 1.25},
                           {8, 4, 4, 1.8}, {4, 8, 4, 1.4},  {4, 8, 8, 1.28},  {4, 4, 8, 1.7}};

// The work of one tile shape: its blocks, the parts that each sum is cut into, and a time in
// multiply-adds of one block.
struct Layout {
  Layout(const Problem& problem, const Tile& tile) : tile(tile) {
    const int64_t pixels =
        problem.batch * problem.places(0) * problem.places(1) * problem.places(2);
    filter_tiles = ceil_div(problem.filters, tile.filters());
    blocks = ceil_div(pixels, tile.pixels()) * problem.phases() * problem.groups * filter_tiles;
    const int64_t slices = ceil_div(problem.terms(), kSlice);
    // Very long sums are cut finer, which evens out the last wave.
    const int64_t wanted = kBusyBlocks * (slices > 4096 ? 3 : 1) / blocks;
    parts = slices < 16 ? 1 : std::clamp<int64_t>(wanted, 1, slices / 4);
    const double waves = blocks < 8 * kBusyBlocks
                             ? static_cast<double>(ceil_div(blocks * parts, kBusyBlocks))
                             : static_cast<double>(blocks) / kBusyBlocks;
    const int64_t overhead = parts > 1 ? 6 : 2;  // In slices.
    time = waves * tile.cost *
           static_cast<double>((ceil_div(slices, parts) + overhead) * kSlice * tile.pixels() *
                               tile.filters());
  }

  Tile tile;
  int64_t filter_tiles;
  int64_t blocks;
  int64_t parts;
  double time;
};

Layout best_layout(const Problem& problem) {
  const std::span tiles = std::span(kTiles).last(problem.dtype == float64 ? 2 : std::size(kTiles));
  Layout best(problem, tiles.front());
  for (const Tile& tile : tiles.subspan(1)) {
    if (const Layout layout(problem, tile); layout.time < best.time) best = layout;
  }
  return best;
}

}  // namespace

bool by_products(Launcher& launcher, const Problem& problem) {
  const Layout layout = best_layout(problem);
  const Tile& tile = layout.tile;
  const int length = problem.vector_of(problem.channels);
  // `by_dots` spends about this many instructions on a vector of terms.
  const double dots = 48.0 * problem.outputs() * problem.depth() / length;
  if (layout.time * kBusyBlocks > dots || layout.blocks > INT32_MAX) return false;

  const int64_t pitch = ceil_div(problem.filters, 4) * 4;
  const int64_t row = problem.channels * pitch;
  Temporary packed(launcher, {problem.groups, problem.taps(), problem.channels, pitch},
                   problem.sum_dtype());
  packed.operand.strides = {row, row * problem.taps(), 1, pitch};
  Operand weight = weight_by_taps(problem);
  weight.strides = {weight.strides.begin() + kLast, weight.strides.end()};
  copy(launcher, {problem.taps(), problem.groups, problem.filters, problem.channels}, weight,
       packed.operand);

  int64_t deepest = problem.channels;
  Products arguments{.geometry = problem,
                     .filter_tiles = narrow(layout.filter_tiles),
                     .groups = narrow(problem.groups),
                     .phases = narrow(problem.phases()),
                     .channels = narrow(problem.channels),
                     .pitch = static_cast<int>(pitch)};
  for (int i = 0; i < kAxes; ++i) {
    arguments.places[i] = narrow(problem.places(i));
    arguments.taps[i] = narrow(problem.axes[i].taps);
    deepest *= problem.phase_taps(i);
  }
  arguments.slices_per_part = static_cast<int>(ceil_div(deepest, kSlice * layout.parts));

  // A bound on the size of the kernel's `Shared`.
  const size_t slice_bytes =
      (tile.pixels() + 8 + tile.filters()) * kSlice * size_of(problem.sum_dtype());
  const size_t bytes = tile.pixels() * 5 * sizeof(int) + 2 * slice_bytes;
  launch(launcher, problem,
         {"products",
          "Products",
          fmt::format("{}, {}, {}, {}, {}", length, tile.rows, tile.columns, tile.lanes,
                      problem.phased()),
          {dim3(layout.blocks), dim3(kThreads), bytes},
          &arguments,
          &packed.operand,
          problem.dtype == float64 ? 2 : tile.resident()},
         layout.parts);
  return true;
}

}  // namespace wootz::cuda::convolution
