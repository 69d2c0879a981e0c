#include <fmt/format.h>

#include <algorithm>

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
  size_t shared_bytes() const {
    const int64_t factors = (3 * tiles() + 2 * filters()) * slice + 256;
    return (2 * tiles() + kPoints * std::max(factors, tiles() * filters())) * sizeof(float);
  }
};

constexpr Block kBlocks[] = {{16, 8, 8, 8, 1.1},   {16, 8, 12, 8, 1.03}, {16, 8, 16, 8, 1},
                             {16, 12, 8, 8, 1.11}, {8, 8, 8, 4, 1.4},    {8, 8, 12, 4, 1.25},
                             {8, 8, 4, 4, 2.2},    {16, 4, 8, 4, 1.41},  {16, 4, 12, 4, 1.26},
                             {8, 4, 8, 2, 2.21},   {8, 4, 8, 8, 1.41},   {8, 12, 8, 4, 1.41}};

}  // namespace

bool by_winograd(Launcher& launcher, const Problem& problem) {
  const Axis& last = problem.axes[kLast];
  if (problem.dtype != float32 || problem.groups > 1 || problem.channels % 4 != 0 ||
      problem.filters % 4 != 0 || last.stride * last.period != last.spread ||
      problem.work() < knob("C_WINOGRAD_LEAST", kLeastWork)) {
    return false;
  }
  const int64_t taps = ceil_div(last.taps, last.tap_period);
  const int64_t dilation = last.dilation * last.tap_period / last.spread;
  const auto tiles_for = [&](int width) {
    return ceil_div(problem.places(kLast), (kPoints + 1 - width) * dilation) * dilation;
  };
  const auto products_for = [&](int width) {
    return tiles_for(width) * ceil_div(taps, width) * kPoints;
  };
  const int width = std::ranges::min({3, 4, 2, 5}, {}, products_for);
  const int64_t tiles = problem.batch * problem.places(0) * problem.places(1) * tiles_for(width);
  const auto cost = [&](const Block& b) {
    return b.cost * static_cast<double>(ceil_div(problem.filters, b.filters()) * b.filters()) *
           static_cast<double>(ceil_div(tiles, b.tiles()) * b.tiles());
  };
  const Block block =
      knob("C_BLOCK", -1) >= 0 ? kBlocks[knob("C_BLOCK", -1)] : std::ranges::min(kBlocks, {}, cost);
  const int64_t filter_tiles = ceil_div(problem.filters, block.filters());

  const int64_t blocks = ceil_div(tiles, block.tiles()) * problem.phases() * filter_tiles;
  int64_t depth = ceil_div(taps, width) * problem.channels;
  for (int i = 0; i < kLast; ++i)
    depth *= ceil_div(problem.axes[i].taps, problem.axes[i].tap_period);
  const int64_t slices = ceil_div(depth, block.slice);
  const int64_t parts = std::max<int64_t>(1, std::min(kBusyBlocks / blocks, slices / 16));
  const int64_t weights = problem.phases() * filter_tiles * block.filters() * slices * block.slice;
  // Plain products cost less each, and have narrower tiles.
  const double plain = 1.0 * problem.outputs() * std::max(1.0, 32.0 / problem.filters) * taps;
  const bool saves = cost(block) * problem.phases() * kPoints * ceil_div(taps, width) < 0.9 * plain;
  if ((!saves && knob("C_WAY", 0) != 4) || depth < 48 ||
      blocks * parts < knob("C_WINOGRAD_BLOCKS", kBusyBlocks / 2) ||
      std::max(blocks, weights) > INT32_MAX ||
      block.shared_bytes() > launcher.limits().shared_bytes_per_block) {
    return false;
  }

  const Temporary weight(launcher, {weights, kPoints}, float32);
  const Memory spoiled = launcher.scratch(sizeof(int));
  Winograd arguments{
      {.geometry = problem,
       .filter_tiles = narrow(filter_tiles),
       .phases = narrow(problem.phases()),
       .places = {narrow(problem.places(0)), narrow(problem.places(1)), narrow(tiles_for(width))},
       .taps = {{}, narrow(problem.axes[1].taps), narrow(ceil_div(taps, width))},
       .channels = narrow(problem.channels),
       .slices_per_part = static_cast<int>(ceil_div(slices, parts))},
      narrow(dilation),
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
          .call = fmt::format("convolution::transform_weight<{}, {}, {}, {}>(p, w, u, n)", width,
                              block.slice, block.filters(), problem.phased())},
         {dim3(ceil_div(threads, kThreads)), dim3(kThreads)}, pointers);
  launch(launcher, problem,
         {"winograd",
          "Winograd",
          fmt::format("{}, {}, {}, {}, {}, {}", width, block.slice, block.rows, block.columns,
                      block.lanes, problem.phased()),
          {dim3(blocks), dim3(kWinogradThreads), block.shared_bytes()},
          &arguments,
          &weight.operand,
          block.rows == 4 ? 2 : 1},
         parts);
  // The transforms would turn an infinity into NaN, and pass either to outputs that do not read it.
  by_dots(launcher, problem, arguments.spoiled);
  return true;
}

}  // namespace wootz::cuda::convolution
