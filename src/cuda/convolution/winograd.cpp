#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/threads.h"
#include "cuda/convolution/strategies.h"
#include "cuda/emitter.h"

namespace wootz::cuda::convolution {
namespace {

// Less does not repay the launches.
constexpr double kLeastWork = 1 << 30;

// What a large GPU holds at once. It is a constant so that the order of a sum follows from its
// shape.
constexpr int64_t kBusyBlocks = 132;

struct Block {
  int slice;
  int rows;
  int columns;
  int lanes;
  double cost;  ///< Of a multiply-add.

  int64_t tiles() const { return rows * kWinogradThreads / kPoints / lanes; }
  int64_t filters() const { return int64_t{columns} * lanes; }
  /// The size of the kernel's `Shared`. Any excess would come out of the L1 cache, which the copies
  /// of pixels need.
  size_t shared_bytes() const {
    const int64_t arriving = (kPoints + 1) * tiles() * slice;
    const int64_t factors = 2 * ((tiles() + filters()) * slice + 128) * kPoints;
    const int64_t tables = 6 * tiles() + 64;
    return (tables + std::max(arriving + factors, kPoints * tiles() * filters())) * sizeof(float);
  }
};

constexpr Block kBlocks[] = {{16, 8, 16, 8, 1},   {16, 8, 12, 8, 1.02}, {16, 8, 8, 8, 1.12},
                             {8, 8, 12, 4, 1.35}, {8, 12, 8, 4, 1.5},   {8, 8, 4, 4, 2.6}};

// The last axis of a phase: its outputs in tiles, and its taps in chunks of `width`.
struct Tiling {
  Tiling(const Problem& problem, int width) : width(width) {
    const Axis& axis = problem.axes[kLast];
    dilation = axis.dilation * axis.tap_period / axis.spread;
    tiles = ceil_div(problem.places(kLast), (kPoints + 1 - width) * dilation) * dilation;
    chunks = ceil_div(problem.phase_taps(kLast), width);
  }

  int width;
  int64_t dilation;
  int64_t tiles;
  int64_t chunks;
};

// The work of one shape of block.
struct Layout {
  Layout(const Problem& problem, const Tiling& tiling, const Block& block) : block(block) {
    const int64_t tiles = problem.batch * problem.places(0) * problem.places(1) * tiling.tiles;
    filter_tiles = ceil_div(problem.filters, block.filters());
    blocks = ceil_div(tiles, block.tiles()) * problem.phases() * filter_tiles;
    slices =
        ceil_div(problem.phase_taps(0) * problem.phase_taps(1) * tiling.chunks * problem.channels,
                 block.slice);
    parts = std::max<int64_t>(1, std::min(kBusyBlocks / blocks, slices / 16));
    const int64_t terms = ceil_div(slices, parts) * block.slice + 16;  // Some stand for the ends.
    cost = block.cost * static_cast<double>(ceil_div(blocks * parts, kBusyBlocks) * kBusyBlocks) *
           static_cast<double>(terms * kPoints * block.tiles() * block.filters());
  }

  Block block;
  int64_t filter_tiles;
  int64_t blocks;
  int64_t slices;
  int64_t parts;
  double cost;
};

std::optional<Layout> best_layout(const Problem& problem, const Tiling& tiling,
                                  size_t shared_bytes) {
  // What plain products cost, which rises for few filters.
  double least = problem.work() * (1 + 12.0 / static_cast<double>(problem.filters)) * 0.85;
  std::optional<Layout> best;
  for (const Block& block : kBlocks) {
    const Layout layout(problem, tiling, block);
    if (layout.cost < least && block.shared_bytes() <= shared_bytes)
      least = best.emplace(layout).cost;
  }
  return best;
}

}  // namespace

bool by_winograd(Launcher& launcher, const Problem& problem) {
  const Axis& last = problem.axes[kLast];
  if (problem.dtype != float32 || problem.groups > 1 || problem.channels % 4 != 0 ||
      problem.filters % 4 != 0 || last.stride * last.period != last.spread ||
      problem.work() < kLeastWork) {
    return false;
  }
  Tiling tiling(problem, 3);
  for (const int width : {4, 2, 5}) {
    const Tiling other(problem, width);
    if (other.tiles * other.chunks < tiling.tiles * tiling.chunks) tiling = other;
  }
  const std::optional<Layout> layout =
      best_layout(problem, tiling, launcher.limits().shared_bytes_per_block);
  if (!layout) return false;
  const auto& [block, filter_tiles, blocks, slices, parts, cost] = *layout;
  const int64_t weights = problem.phases() * filter_tiles * block.filters() * slices * block.slice;
  if (std::max(blocks, weights) > INT32_MAX) return false;

  const Temporary weight(launcher, {weights, kPoints}, float32);
  const Memory spoiled = launcher.scratch(sizeof(int));
  Winograd arguments{
      {.geometry = problem,
       .filter_tiles = narrow(filter_tiles),
       .phases = narrow(problem.phases()),
       .places = {narrow(problem.places(0)), narrow(problem.places(1)), narrow(tiling.tiles)},
       .taps = {{}, narrow(problem.axes[1].taps), narrow(tiling.chunks)},
       .channels = narrow(problem.channels),
       .slices_per_part = static_cast<int>(ceil_div(slices, parts))},
      narrow(tiling.dilation),
      narrow(slices),
      reinterpret_cast<int*>(spoiled.data()),
      problem.flip};
  std::byte* from = problem.weight;
  std::byte* to = weight.operand.data;
  auto threads = static_cast<int>(weights / 4);
  void* pointers[] = {&arguments, &from, &to, &threads};
  launch(launcher,
         {.header = "convolution_winograd.cuh",
          .parameters =
              "const __grid_constant__ convolution::Winograd p, const float* w, float* u, int n",
          .call = fmt::format("convolution::transform_weight<{}, {}, {}, {}>(p, w, u, n)",
                              tiling.width, block.slice, block.filters(), problem.phased())},
         {dim3(ceil_div(threads, kThreads)), dim3(kThreads)}, pointers);
  launch(launcher, problem,
         {"winograd",
          "Winograd",
          fmt::format("{}, {}, {}, {}, {}, {}", tiling.width, block.slice, block.rows,
                      block.columns, block.lanes, problem.phased()),
          {dim3(blocks), dim3(kWinogradThreads), block.shared_bytes()},
          &arguments,
          &weight.operand,
          1},
         parts);
  // The transforms would turn an infinity into NaN, and pass either to outputs that do not read it.
  by_dots(launcher, problem, arguments.spoiled);
  return true;
}

}  // namespace wootz::cuda::convolution
