// Transforms of lines that fit shared memory: the host's side of device/fourier.cuh.

#include <fmt/format.h>

#include "core/threads.h"
#include "cuda/device/fourier_arguments.cuh"
#include "cuda/fourier/strategies.h"
#include "cuda/fourier/tables.h"

namespace wootz::cuda::fourier {
namespace {

// Each length has a kernel of its own, which a smaller problem would not repay.
constexpr int64_t kLeastElements = 1 << 16;
constexpr int kLeastLength = 3;
constexpr int kMaxPoints = 16384;
constexpr int kTilePoints = 2048;
constexpr int kMaxThreads = 512;
// The adjacent columns that fill a sector, and as many as are worth a larger tile.
constexpr int kLeastColumns = 4;
constexpr int kEnoughColumns = 8;
constexpr int kMaxColumnPoints = 8192;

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
  const auto axes = line_axes(problem.input_shape, problem.input.strides);
  const auto [count, line_stride] = axes[0];
  const auto [groups, group_stride] = axes[1];
  const int64_t point_stride = problem.input.strides.back();
  const bool columns = point_stride != 1;
  if (work.rank > 1 || axes.size() > 2 || (columns && line_stride != 1) ||
      groups * count * work.length < kLeastElements || work.length < kLeastLength ||
      work.length > kMaxPoints) {
    return false;
  }
  const auto length = static_cast<int>(work.length);
  int points = work.real && length % 2 == 0 ? length / 2 : length;
  Radices radices = choose_radices(points);
  if (radices.empty()) {
    points = convolved_points(length);
    radices = choose_radices(points);
  }
  if (points > (columns ? kMaxColumnPoints / kLeastColumns : kMaxPoints)) return false;

  int lines = std::max(1, kTilePoints / points);
  if (columns) {
    lines = std::min(std::max(lines, kEnoughColumns), kMaxColumnPoints / points);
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
  const bool pairs = points < length && !work.inverse && addresses % sizeof(float2) == 0 &&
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
        twiddle_text(length, points, radices), threads, type);
  };
  void* arguments[] = {&job};
  launcher.launch_keyed(type, source, {static_cast<unsigned>(groups * chunks), threads, bytes},
                        arguments);
  return true;
}

}  // namespace wootz::cuda::fourier
