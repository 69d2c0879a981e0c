// Products in tiles of our own, for the shapes, alignments and indices that cuBLAS serves badly.

#include <fmt/compile.h>

#include <algorithm>

#include "core/threads.h"
#include "cuda/emitter.h"
#include "cuda/matmul/layout.h"
#include "cuda/matmul/methods.h"
#include "cuda/type_name.h"
#include "cuda/walk.h"

namespace wootz::cuda {
namespace {

// The template arguments of device/matmul_tiles.cuh, and what follows from them.
class Tiling {
 public:
  // For products of about `rows` rows.
  Tiling(const Launcher::Limits& limits, Dtype dtype, const Gemm& gemm, int64_t rows)
      : dtype_(dtype),
        size_(size_of(dtype)),
        a_deep_(lines_of(gemm.a, gemm.m, gemm.k).value().rows),
        b_deep_(!lines_of(gemm.b, gemm.k, gemm.n).value().rows),
        aligned_(has_aligned_factors(gemm, dtype)),
        shape_(choose_shape(limits, gemm, rows)),
        stages_(size_ == 2 && aligned_ ? 3 : 2) {
    if (shared_bytes() > static_cast<int64_t>(limits.shared_bytes_per_block) - 2048) stages_ = 2;
    const int64_t by_registers = (needs_registers() ? 384 : 512) / threads();
    resident_ = std::clamp<int64_t>(limits.shared_bytes_per_block / (shared_bytes() + 1024), 1,
                                    by_registers);
  }

  int64_t height() const { return shape_.height; }

  // A band is a row of tiles. Groups leave some of theirs empty.
  void launch(Launcher& launcher, Gemm gemm, int64_t bands, int64_t expected_bands,
              Grouping grouping) const {
    // The lines that a matrix lacks are never read, but their addresses must be aligned too.
    if (gemm.m == 1) gemm.a.row_stride = 0;
    if (gemm.n == 1) gemm.b.column_stride = 0;
    if (gemm.k == 1) gemm.a.column_stride = gemm.b.row_stride = 0;
    const int64_t across = ceil_div(gemm.n, shape_.width);
    const int64_t room = resident_ * launcher.limits().multiprocessors / (expected_bands * across);
    const int64_t steps = ceil_div(gemm.k, shape_.depth);
    const Kernel kernel{
        .header = "matmul_tiles.cuh",
        .parameters =
            "const __grid_constant__ Gemm gemm, const Parts parts, const Grouping grouping",
        .call =
            fmt::format(FMT_COMPILE("multiply_tiles<{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, "
                                    "{}>(gemm, parts, grouping)"),
                        type_name(dtype_), shape_.height, shape_.width, shape_.depth, shape_.down,
                        shape_.across, stages_, a_deep_, b_deep_, aligned_, grouping.count != 0),
        .resident_threads = static_cast<int>(resident_ * threads())};
    launch_in_parts(
        launcher, dtype_, gemm, bands * across, steps < 8 ? 1 : std::min(room, steps / 2),
        shape_.depth, [&](Parts parts, dim3 grid) {
          void* arguments[] = {&gemm, &parts, &grouping};
          cuda::launch(launcher, kernel,
                       {grid, dim3(threads()), static_cast<size_t>(shared_bytes())}, arguments);
        });
  }

 private:
  struct TileShape {
    int64_t height, width, depth;
    int64_t down, across;  // In warps.
  };

  TileShape choose_shape(const Launcher::Limits& limits, const Gemm& gemm, int64_t rows) const {
    const int64_t line = 128 / size_;
    const int64_t unit = size_ == 2 ? 16 : 8;
    const int64_t height = std::min<int64_t>(32, ceil_div(rows, unit) * unit);
    // Smaller tiles finish sooner if the GPU is not full, even with k cut into parts.
    const auto fills_gpu = [&](int64_t tile) {
      return gemm.items() * gemm.m * gemm.n * ceil_div(gemm.k, 1024) >=
             tile * limits.multiprocessors;
    };
    if ((rows <= 32 && gemm.n <= 32) || !fills_gpu(height * 64)) return {height, 32, line, 1, 2};
    if (rows <= 32) {
      return size_ == 2 && b_deep_ ? TileShape{height, 64, 2 * line, 1, 4}
                                   : TileShape{height, 128, line, 1, 4};
    }
    const bool roomy = limits.shared_bytes_per_block > 96 << 10;
    if (rows <= 64 || gemm.n <= 64 || size_ == 8 || !roomy || !fills_gpu(128 * 128)) {
      return {64, 64, size_ == 2 ? line : line / 2, 2, 2};
    }
    return size_ == 2 ? TileShape{128, 128, aligned_ ? line : line / 2, 2, 4}
                      : TileShape{128, 64, line / 2, 4, 1};
  }

  // Whether a thread needs more than 128, for shifted packs or for many wide sums.
  bool needs_registers() const {
    return size_ == 2 ? !aligned_ && shape_.height < 128 : size_ == 8 || shape_.height > 32;
  }

  int64_t threads() const { return 32 * shape_.down * shape_.across; }

  int64_t shared_bytes() const {
    const auto panel = [&](int64_t extent, bool deep) {
      return extent * shape_.depth * size_ + (deep ? extent : shape_.depth) * kVectorBytes;
    };
    return std::max(stages_ * (panel(shape_.height, a_deep_) + panel(shape_.width, b_deep_)),
                    shape_.height * (shape_.width + 8) * sum_bytes(dtype_));
  }

  Dtype dtype_;
  int64_t size_;
  bool a_deep_;
  bool b_deep_;
  bool aligned_;
  TileShape shape_;
  int64_t stages_;
  int64_t resident_;  // Blocks on a multiprocessor.
};

}  // namespace

void multiply_tiles(Launcher& launcher, Dtype dtype, const Gemm& gemm) {
  const Tiling tiling(launcher.limits(), dtype, gemm, gemm.m);
  const int64_t bands = gemm.items() * ceil_div(gemm.m, tiling.height());
  tiling.launch(launcher, gemm, bands, bands, {});
}

void multiply_groups(Launcher& launcher, Dtype dtype, const Gemm& gemm) {
  const int64_t rows = gemm.items() * gemm.m;
  const int64_t matrices = std::min(gemm.items(), gemm.b.picks.count);
  // Most matrices get fewer than one and a half times the mean.
  const Tiling tiling(launcher.limits(), dtype, gemm, ceil_div(3 * rows, 2 * matrices));
  const int64_t full = rows / tiling.height();
  const int64_t count = full + matrices;
  const Memory order = launcher.scratch(gemm.items() * sizeof(int));
  const Memory groups = launcher.scratch(count * sizeof(Group));
  Grouping grouping{reinterpret_cast<int*>(order.data()), reinterpret_cast<Group*>(groups.data()),
                    static_cast<int>(count), static_cast<int>(tiling.height())};
  Gemm whole = gemm;
  void* arguments[] = {&whole, &grouping};
  launch(launcher,
         {"matmul_passes.cuh", "", "const __grid_constant__ Gemm gemm, const Grouping grouping",
          "group_items(gemm, grouping)"},
         {1, kGroupingThreads}, arguments);
  tiling.launch(launcher, gemm, count, std::max(full, matrices), grouping);
}

}  // namespace wootz::cuda
