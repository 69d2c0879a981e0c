// The strategies that are no matrix product.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/threads.h"
#include "cuda/convolution/strategies.h"

namespace wootz::cuda::convolution {
namespace {

// Enough to fill a large GPU. It is a constant so that the order of a sum follows from its shape.
constexpr int64_t kBusyThreads = 1 << 17;

// How many neighbouring columns the threads of one row take: a few cache lines, in whole sectors.
int64_t lanes_for(int64_t columns, int split) {
  for (int64_t lanes = 16; lanes <= 32; lanes += std::max(2, split)) {
    if (columns % lanes == 0) return lanes;
  }
  return columns;
}

}  // namespace

void by_dots(Launcher& launcher, const Problem& problem, const int* spoiled) {
  const int64_t outputs = problem.outputs();
  const bool wide = !problem.fits_int() || outputs >= 1 << 30;
  const auto divisor = [&](int64_t extent) { return Divisor(extent, wide); };
  const int length = problem.vector_of(problem.channels);
  const int64_t terms = problem.depth() / length;
  // Lanes share a sum to read neighbouring channels, or for want of other work.
  const int64_t wanted = std::max<int64_t>(problem.channels / length, kBusyThreads / outputs);
  const auto lanes = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(wanted, terms / 2), 1, 32)));
  const int64_t parts =
      std::clamp<int64_t>(std::min(4 * kBusyThreads / lanes / outputs, terms / lanes / 32), 1,
                          spoiled != nullptr ? 1 : 1024);
  Dots arguments{.geometry = problem,
                 .all_filters = divisor(problem.groups * problem.filters),
                 .filters = divisor(problem.filters),
                 .vectors = divisor(problem.channels / length),
                 .spoiled = spoiled,
                 .terms_per_part = ceil_div(terms, parts),
                 .log_lanes = std::countr_zero<uint64_t>(lanes),
                 .flip = problem.flip};
  for (int i = 0; i < kAxes; ++i) {
    arguments.outputs[i] = divisor(problem.axes[i].outputs);
    arguments.taps[i] = divisor(problem.axes[i].taps);
    arguments.spreads[i] = divisor(problem.axes[i].spread);
  }
  const dim3 blocks(
      std::min<int64_t>(ceil_div(outputs, kThreads / lanes), 2 * kBusyThreads / kThreads));
  launch(launcher, problem,
         {"dots",
          "Dots",
          fmt::format("{}, {}", wide ? "long long" : "int", length),
          {blocks, dim3(kThreads)},
          &arguments},
         parts);
}

void by_signal(Launcher& launcher, const Problem& problem) {
  const Axis& axis = problem.axes[kLast];
  const int64_t tiles = ceil_div(axis.outputs, kThreads * kSignalRun);
  const int64_t blocks = tiles * problem.batch;
  const int64_t parts =
      std::max<int64_t>(1, std::min<int64_t>(kBusyThreads / kThreads / blocks, axis.taps / 256));
  Signal arguments{problem, static_cast<int>(tiles), static_cast<int>(ceil_div(axis.taps, parts)),
                   problem.flip};
  launch(launcher, problem, {"signal", "Signal", "", {dim3(blocks), dim3(kThreads)}, &arguments},
         parts);
}

bool by_strips(Launcher& launcher, const Problem& problem) {
  const bool depthwise = problem.channels == 1 && problem.filters == 1;
  const int length = problem.vector_of(depthwise ? problem.groups : problem.channels);
  int filters = depthwise ? length : 4;
  while (!depthwise && problem.filters % filters != 0) --filters;
  const int64_t vectors = depthwise ? 1 : problem.channels / length;
  const int split = problem.filters == filters ? static_cast<int>(std::gcd(vectors, 8)) : 1;
  const int64_t columns = problem.groups * problem.filters / filters * split;
  const int64_t single_threads = problem.pixels() * columns;
  if (problem.terms() / split > std::max<int64_t>(256, single_threads / 64)) return false;

  const Axis& last = problem.axes[kLast];
  const int64_t stride = last.stride * last.period / last.spread;
  const bool slides = problem.phase_taps(kLast) > 1 && stride <= 2 &&
                      last.dilation * last.tap_period == last.spread;
  const int64_t width = slides ? std::min<int64_t>(problem.phase_taps(kLast), kWidestWindow) : 1;
  const bool plenty = single_threads >= 2 * kBusyThreads && problem.places(kLast) >= 7;
  const int run = !plenty ? 2 : slides && stride == 1 ? 8 : 4;

  const bool shares_rows = problem.axes[1].taps > 1;
  const int64_t lanes = shares_rows ? lanes_for(columns, split) : columns;
  const int64_t rows = problem.batch * problem.places(0) * problem.places(1);
  const int64_t band = shares_rows ? std::min<int64_t>(rows, lanes <= 8 ? 16 : 8) : 1;
  const int64_t strips = ceil_div(problem.places(kLast), run);
  const int64_t threads = ceil_div(rows, band) * band * strips * columns;
  if (threads > INT32_MAX - kThreads || problem.phases() > 65535 ||
      problem.groups * problem.channels > INT32_MAX / 32 / stride)
    return false;

  // The axes are the taps, the groups, a group's columns, a column's filters, and the channels by
  // step, thread and place in a vector.
  const int64_t own = depthwise ? 1 : filters;
  const int64_t held = depthwise ? 1 : length;
  const int64_t steps = vectors / split;
  const Shape shape{problem.taps(), steps, own, problem.groups * problem.filters / own,
                    split,          held};
  Operand weight = weight_by_taps(problem);
  weight.strides = {weight.strides[kLast], split * held, problem.depth(),
                    own * problem.depth(), held,         1};
  const Temporary packed(launcher, shape, problem.sum_dtype());
  copy(launcher, shape, weight, packed.operand);

  Strips arguments{.geometry = problem,
                   .lanes = narrow(lanes),
                   .band = narrow(band),
                   .chunks = narrow(columns / lanes),
                   .strips = narrow(strips),
                   .places = {narrow(problem.places(0)), narrow(problem.places(1))},
                   .columns_per_group = narrow(std::max<int64_t>(1, columns / problem.groups)),
                   .columns = static_cast<int>(columns),
                   .steps = static_cast<int>(steps)};
  launch(launcher, problem,
         {"strips",
          "Strips",
          fmt::format("{}, {}, {}, {}, {}, {}, {}, {}", depthwise, length, filters, split, run,
                      width, slides ? stride : 1, problem.phased()),
          {dim3(ceil_div(threads, kThreads), problem.phases()), dim3(kThreads)},
          &arguments,
          &packed.operand});
  return true;
}

}  // namespace wootz::cuda::convolution
