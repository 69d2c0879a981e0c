// Transforms of lines that fit shared memory: the host's side of device/fourier.cuh.

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <numbers>
#include <numeric>

#include "core/threads.h"
#include "cuda/device/fourier_arguments.cuh"
#include "cuda/fourier/strategies.h"

namespace wootz::cuda::fourier {
namespace {

int tune(const char* name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

// Each length has a kernel of its own, which a smaller problem would not repay.
constexpr int64_t kLeastElements = 1 << 16;
constexpr int kMaxPoints = 8192;
#define kTilePoints tune("FFT_TILE", 2048)
#define kMaxThreads tune("FFT_THREADS", 512)
// The adjacent columns that fill a sector, and as many as are worth a larger tile.
constexpr int kLeastColumns = 4;
#define kEnoughColumns tune("FFT_COLUMNS", 8)
constexpr int kRadices[] = {31, 29, 23, 20, 19, 18, 17, 16, 15, 14, 13,
                            12, 11, 10, 9,  8,  7,  6,  5,  4,  3,  2};

using Radices = SmallVector<int, 4>;

// The fewest passes and then the least radices, largest first. Empty if there is no way.
Radices choose_radices(int points, int largest = kRadices[0]) {
  const auto cost = [](const Radices& radices) {
    return std::pair(radices.size(), std::accumulate(radices.begin(), radices.end(), 0));
  };
  Radices best;
  for (const int radix : kRadices) {
    if (radix > largest || points % radix != 0) continue;
    if (radix == points) return {radix};
    Radices radices = choose_radices(points / radix, radix);
    if (radices.empty()) continue;
    radices.insert(radices.begin(), radix);
    if (best.empty() || cost(radices) < cost(best)) best = radices;
  }
  return best;
}

// In the order that the kernel reads them. An array cannot be empty, so a spare one ends them.
std::string twiddles(int points, bool halved, const Radices& radices) {
  std::string text;
  const auto add = [&](int k, int n) {
    const double angle = -2 * std::numbers::pi * k / n;
    fmt::format_to(std::back_inserter(text), "{{{:.8e}f,{:.8e}f}},\n",
                   static_cast<float>(4 * k == n ? 0 : std::cos(angle)),
                   static_cast<float>(std::sin(angle)));
  };
  for (int k = 0; halved && k < points; ++k) add(k, 2 * points);
  for (int span = points; const int radix : radices) {
    const int part = span / radix;
    for (int i = part; part > 1 && i < span; ++i) add(i / part * (i % part), span);
    span = part;
  }
  return text + "{}";
}

struct Axis {
  int64_t extent = 1;
  int64_t stride = 0;
};

// The axes before the last, innermost first, merged where their strides allow. At least two.
SmallVector<Axis, 4> line_axes(const Shape& shape, const Strides& strides) {
  SmallVector<Axis, 4> axes;
  for (size_t axis = shape.size() - 1; axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!axes.empty() && strides[axis] == axes.back().extent * axes.back().stride) {
      axes.back().extent *= shape[axis];
    } else {
      axes.push_back({shape[axis], strides[axis]});
    }
  }
  while (axes.size() < 2) axes.push_back({});
  return axes;
}

}  // namespace

bool run_in_blocks(Launcher& launcher, const Problem& problem) {
  const Fourier& work = problem.work;
  const bool halved = work.real && work.length % 2 == 0;
  const auto axes = line_axes(problem.input_shape, problem.input.strides);
  const auto [count, line_stride] = axes[0];
  const auto [groups, group_stride] = axes[1];
  const int64_t point_stride = problem.input.strides.back();
  const bool columns = point_stride != 1;
  if (work.rank > 1 || axes.size() > 2 || groups * count * work.length < kLeastElements ||
      (columns && line_stride != 1) ||
      work.length / (halved ? 2 : 1) * (columns ? kLeastColumns : 1) > kMaxPoints) {
    return false;
  }
  const auto points = static_cast<int>(halved ? work.length / 2 : work.length);
  const Radices radices = choose_radices(points);
  if (radices.empty()) return false;

  int lines = std::max(1, kTilePoints / points);
  if (columns) {
    lines = std::min(std::max(lines, kEnoughColumns), kMaxPoints / points);
    lines -= lines % kLeastColumns;
  }
  const size_t bytes = sizeof(float2) * lines * line_pitch(points, radices[0]);
  const bool mostly_idle = groups > 1 && 2 * count < lines;
  if (mostly_idle || bytes > launcher.limits().shared_bytes_per_block) return false;
  const int64_t butterflies = lines * points / radices[0];
  const int64_t turns = ceil_div(butterflies, kMaxThreads);
  const auto threads = static_cast<unsigned>(ceil_div(butterflies, 32 * turns) * 32);

  const int64_t chunks = ceil_div(count, lines);
  FourierLines job{problem.input.data,
                   problem.output.data,
                   problem.taper ? reinterpret_cast<const float*>(problem.taper->data) : nullptr,
                   count,
                   group_stride,
                   columns ? point_stride : line_stride,
                   Divisor(chunks, false),
                   work.scale};
  const uintptr_t addresses =
      reinterpret_cast<uintptr_t>(job.input) | reinterpret_cast<uintptr_t>(job.taper);
  const bool pairs = halved && !work.inverse && addresses % sizeof(float2) == 0 &&
                     (line_stride | group_stride) % 2 == 0;
  const std::string type = fmt::format(
      "LineTransform<{}, {}, {}, {}, LineLayout::{}, {}, {}, {}, {}>",
      problem.input.dtype == float32 ? "float" : "float2", work.length, work.real, work.inverse,
      columns ? "columns"
      : pairs ? "pairs"
              : "rows",
      problem.taper != nullptr, lines, threads, fmt::join(radices, ", "));
  const auto source = [&] {
    return fmt::format(
        "#include \"cuda/device/fourier.cuh\"\n"
        "namespace wootz::cuda {{\n"
        "__device__ const float2 kTwiddles[] = {{{}}};\n"
        "extern \"C\" __global__ void __launch_bounds__({})\n"
        "kernel(const __grid_constant__ FourierLines job) {{ {}(job, kTwiddles).run(); }}\n"
        "}}\n",
        twiddles(points, halved, radices), threads, type);
  };
  void* arguments[] = {&job};
  launcher.launch_keyed(type, source, {static_cast<unsigned>(groups * chunks), threads, bytes},
                        arguments);
  return true;
}

}  // namespace wootz::cuda::fourier
