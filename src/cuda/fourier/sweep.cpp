#include "cuda/fourier/sweep.h"

#include <fmt/format.h>

#include "core/threads.h"

namespace wootz::cuda::fourier {
namespace {

constexpr int kLeastLength = 3;
constexpr int kMaxPoints = 16384;
constexpr int kTilePoints = 2048;
constexpr int kMaxThreads = 512;
// The adjacent columns that fill a sector, and as many as are worth a larger tile.
constexpr int kLeastColumns = 4;
constexpr int kEnoughColumns = 8;
constexpr int kMaxColumnPoints = 8192;

constexpr std::string_view kLayoutNames[] = {"rows", "pairs", "columns", "inner"};

}  // namespace

Sweep::Sweep(const Fourier& work, Dtype input, LineLayout layout, Axis lines, Axis groups)
    : work_(work), input_(input), layout_(layout), lines_(lines), groups_(groups) {
  if (work.length < kLeastLength || work.length > kMaxPoints) return;
  const auto length = static_cast<int>(work.length);
  points_ = work.real && length % 2 == 0 ? length / 2 : length;
  radices_ = choose_radices(points_);
  if (radices_.empty()) {
    points_ = convolved_points(length);
    radices_ = choose_radices(points_);
  }
  if (layout == LineLayout::rows) {
    block_lines_ = points_ > kMaxPoints ? 0 : std::max(1, kTilePoints / points_);
  } else {
    block_lines_ =
        std::min(std::max(kTilePoints / points_, kEnoughColumns), kMaxColumnPoints / points_);
    block_lines_ -= block_lines_ % kLeastColumns;
  }
}

size_t Sweep::shared_bytes() const {
  return sizeof(float2) * block_lines_ * line_pitch(points_, radices_[0]);
}

bool Sweep::suits(const Launcher::Limits& limits) const {
  return block_lines_ > 0 && 2 * lines_.extent >= block_lines_ &&
         shared_bytes() <= limits.shared_bytes_per_block;
}

void Sweep::run(Launcher& launcher, const void* input, const Operand* taper, void* output) const {
  const int64_t butterflies = block_lines_ * points_ / radices_[0];
  const int64_t turns = ceil_div(butterflies, kMaxThreads);
  const auto threads = static_cast<unsigned>(ceil_div(butterflies, 32 * turns) * 32);
  const int64_t chunks = ceil_div(lines_.extent, block_lines_);
  FourierLines job{input,
                   output,
                   taper ? reinterpret_cast<const float*>(taper->data) : nullptr,
                   lines_.extent,
                   groups_.stride,
                   lines_.stride,
                   Divisor(chunks, false),
                   work_.scale};
  const uintptr_t addresses =
      reinterpret_cast<uintptr_t>(input) | reinterpret_cast<uintptr_t>(job.taper);
  const bool pairs = layout_ == LineLayout::rows && input_ == float32 && points_ < work_.length &&
                     addresses % sizeof(float2) == 0 && (lines_.stride | groups_.stride) % 2 == 0;
  const std::string type =
      fmt::format("LineTransform<{}, {}, {}, {}, LineLayout::{}, {}, {}, {}, {}>",
                  input_ == float32 ? "float" : "float2", work_.length, work_.real, work_.inverse,
                  kLayoutNames[static_cast<int>(pairs ? LineLayout::pairs : layout_)],
                  taper != nullptr, block_lines_, threads, fmt::join(radices_, ", "));
  const auto source = [&] {
    return fmt::format(
        "#include \"cuda/device/fourier.cuh\"\n"
        "namespace wootz::cuda {{\n"
        "__device__ const float2 kTwiddles[] = {{{}}};\n"
        "extern \"C\" __global__ void __launch_bounds__({})\n"
        "kernel(const __grid_constant__ FourierLines job) {{ {}(job, kTwiddles).run(); }}\n"
        "}}\n",
        twiddle_text(static_cast<int>(work_.length), points_, radices_), threads, type);
  };
  void* arguments[] = {&job};
  const auto blocks = static_cast<unsigned>(groups_.extent * chunks);
  launcher.launch_keyed(type, source, {blocks, threads, shared_bytes()}, arguments);
}

}  // namespace wootz::cuda::fourier
