#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "cuda/scatter/strategies.h"

// The two strategies that fold in shared memory.
namespace wootz::cuda::scatter {
namespace {

constexpr int64_t kStaticSharedBytes = 2048;

constexpr int64_t kMinPiece = 4 * kBinThreads;

bool sums_floats(const Problem& problem) {
  return problem.combine == Combine::add && is_inexact(problem.dtype);
}

// The sizes of `Bins` of scatter_bins.cuh, for one problem on one GPU.
struct BinSizes {
  explicit BinSizes(const Problem& problem)
      : payload(problem.combine == Combine::assign ? 4 : size_of(problem.dtype)),
        bin(std::max<int64_t>(payload, 4)),
        shared(problem.launcher.limits().shared_bytes_per_block - kStaticSharedBytes),
        limit(sums_floats(problem) ? kMaxSumWindow : kMaxWindow) {
    if (sums_floats(problem))
      bin = 4 * (problem.dtype == complex64 ? 2 * sum_words(4) : sum_words(payload));
    // Products, and extremes of complex numbers, have no atomic form that ignores the order.
    if (problem.combine == Combine::multiply ||
        (problem.dtype == complex64 && !sums_floats(problem)))
      limit = 0;
  }

  // The bins of a block that needs `other_bytes` besides, or 0 if the fold has none.
  int64_t capacity(int64_t other_bytes = 0) const {
    return std::min((shared - other_bytes) / bin - kWarp, limit);
  }
  size_t bytes(int64_t bins) const { return (bins + kWarp) * bin; }

  int64_t payload;
  int64_t bin;
  int64_t shared;
  int64_t limit;
};

// The cost of reading an update into a bin, and of clearing and finishing a bin.
double read_cost(const Problem& problem) {
  return (sums_floats(problem) ? 0.9 : 0.7) + (problem.flat() ? 0 : 0.5);
}
constexpr double kBinCost = 2;

struct WindowGrid {
  WindowGrid(const Problem& problem, const BinSizes& sizes) {
    const Operands& in = problem.operands;
    const int64_t multiprocessors = problem.launcher.limits().multiprocessors;
    const int64_t plane_updates = in.count * in.inner;
    const int64_t plane_slots = in.slots * in.inner;
    const int64_t enough = std::max(kMinPiece, problem.positions() / (8 * multiprocessors));
    const int64_t planes = std::clamp<int64_t>(
        std::min(sizes.capacity() / plane_slots, enough / plane_updates), 1, in.outer);
    groups = ceil_div(in.outer, planes);
    group_updates = planes * plane_updates;
    group_slots = planes * plane_slots;
    width = ceil_div(group_slots, ceil_div(group_slots, sizes.capacity()));
    windows = ceil_div(group_slots, width);
    // Blocks come in whole waves, and a piece is worth more than its bins.
    const int64_t waves = ceil_div(problem.positions() * windows, multiprocessors * kMaxPiece);
    pieces = std::min(waves * multiprocessors / (groups * windows),
                      group_updates / std::max(kMinPiece, width / 2));
    pieces = std::max(pieces, ceil_div(group_updates, kMaxPiece));
  }

  int64_t blocks() const { return groups * windows * pieces; }

  int64_t groups;
  int64_t group_updates;
  int64_t group_slots;
  int64_t width;
  int64_t windows;
  int64_t pieces;
};

struct BucketGrid {
  BucketGrid(const Problem& problem, const BinSizes& sizes)
      : staged_runs(std::bit_floor<uint64_t>(sizes.shared / 6 / kStagedRunBytes)),
        record(sizeof(uint16_t) + sizes.payload),
        max_buckets(sizes.shared / 2 / (3 * sizeof(unsigned) + (kQuad - 1) * record) - 1) {
    const int64_t multiprocessors = problem.launcher.limits().multiprocessors;
    const int64_t capacity = sizes.capacity(staged_runs * kStagedRunBytes);
    const int64_t waves = ceil_div(problem.slots(), capacity * multiprocessors);
    width = ceil_div(problem.slots(), std::min(waves * multiprocessors, max_buckets));
    buckets = ceil_div(problem.slots(), width);
    fits = problem.narrow && width <= capacity;
  }

  // The quads of a sorted tile, in which each run may be padded.
  int64_t pitch(int64_t tile) const {
    return ceil_div(tile + (kQuad - 1) * (buckets + 1), 2 * kQuad) * 2;
  }
  // The shared memory of `write_runs`.
  int64_t tile_bytes(int64_t tile) const {
    return pitch(tile) * kQuad * record + 3 * sizeof(unsigned) * (buckets + 1);
  }

  static constexpr int64_t kStagedRunBytes = 2 * sizeof(unsigned);

  int64_t staged_runs;
  int64_t record;
  int64_t max_buckets;  // They leave half of the shared memory to the tile.
  int64_t width;
  int64_t buckets;
  bool fits;
};

}  // namespace

double windows_cost(const Problem& problem) {
  const BinSizes sizes(problem);
  if (sizes.limit == 0) return kUnfit;
  const WindowGrid grid(problem, sizes);
  const int64_t multiprocessors = problem.launcher.limits().multiprocessors;
  const double block =
      read_cost(problem) * grid.group_updates / grid.pieces + kBinCost * grid.width + kMinPiece;
  const double blocks = ceil_div(grid.blocks(), multiprocessors) * multiprocessors;
  const double merge = grid.pieces > 1 ? kLaunchCost + 1.5 * grid.pieces * problem.slots() : 0;
  return kLaunchCost + block * blocks + merge;
}

void scatter_by_windows(const Problem& problem) {
  const BinSizes sizes(problem);
  const WindowGrid grid(problem, sizes);
  const int64_t room =
      std::min(sizes.capacity(), grid.group_updates / grid.pieces / 4) / grid.width;
  const int copies = std::bit_floor<uint64_t>(std::clamp<int64_t>(room, 1, kWarp));
  const Memory partials =
      grid.pieces > 1
          ? problem.launcher.scratch(grid.pieces * problem.slots() * problem.state_bytes())
          : Memory();
  Windows plan{partials.data(),
               grid.group_updates,
               grid.group_slots,
               static_cast<int>(grid.windows),
               static_cast<int>(grid.width),
               static_cast<int>(grid.pieces),
               copies};
  problem.launch(
      {"bins", "fold_windows", grid.blocks(), kBinThreads, sizes.bytes(grid.width * copies)}, plan);
  if (grid.pieces == 1) return;
  const int64_t sharers = std::clamp<int64_t>(grid.pieces / 4, 1, kWarp);
  plan.width = static_cast<int>(kBinThreads / std::bit_floor<uint64_t>(sharers));
  problem.launch({"bins", "merge_windows", ceil_div(problem.slots(), plan.width), kBinThreads},
                 plan);
}

double buckets_cost(const Problem& problem) {
  const BinSizes sizes(problem);
  if (sizes.limit == 0) return kUnfit;
  const BucketGrid grid(problem, sizes);
  if (!grid.fits) return kUnfit;
  // With more buckets the runs get shorter than a sector.
  const double update = 2.2 + read_cost(problem) + static_cast<double>(grid.buckets) / 1000;
  return 7 * kLaunchCost + update * problem.positions() + kBinCost * problem.slots();
}

void scatter_by_buckets(const Problem& problem) {
  Launcher& launcher = problem.launcher;
  const BinSizes sizes(problem);
  const BucketGrid grid(problem, sizes);
  const int64_t updates = problem.positions();

  const int threads = 1024;
  int items = sizes.payload == 8 || problem.index_dtype == int64 || !problem.flat() ? 8 : 16;
  while (grid.tile_bytes(threads * items) > sizes.shared) items /= 2;
  const int64_t tile = threads * items;
  const int64_t tiles = ceil_div(updates, tile);
  const int resident = 1;
  // A piece ends with a whole chunk, so each may be half of kMaxPiece.
  const int64_t chunk_tiles =
      std::min(ceil_div(tiles, resident * launcher.limits().multiprocessors), kMaxPiece / 2 / tile);
  const int64_t chunks = ceil_div(tiles, chunk_tiles);
  const int64_t piece =
      std::min<int64_t>(std::max(5 * updates / (4 * grid.buckets), 4 * grid.width), kMaxPiece / 2);
  const int64_t max_splits = 2 * updates / piece;

  const int64_t records = tiles * grid.pitch(tile) * kQuad;
  const Memory bins = launcher.scratch(records * sizeof(uint16_t));
  const Memory payloads = launcher.scratch(records * sizes.payload);
  const Memory runs = launcher.scratch(tiles * (grid.buckets + 1) * sizeof(uint16_t));
  const Memory chunk_sizes = launcher.scratch(chunks * grid.buckets * sizeof(unsigned));
  const Memory chunk_starts = launcher.scratch((chunks + 1) * grid.buckets * sizeof(unsigned));
  const Memory splits = launcher.scratch((grid.buckets + 1) * sizeof(unsigned));
  const Memory partials = launcher.scratch((max_splits * grid.width + 1) * problem.state_bytes());
  const Buckets plan{.bins = bins.data(),
                     .payloads = payloads.data(),
                     .runs = runs.data<uint16_t>(),
                     .chunk_sizes = chunk_sizes.data<unsigned>(),
                     .chunk_starts = chunk_starts.data<unsigned>(),
                     .splits = splits.data<unsigned>(),
                     .partials = partials.data(),
                     .by_width = Divisor(grid.width, false),
                     .width = static_cast<int>(grid.width),
                     .buckets = static_cast<int>(grid.buckets),
                     .tiles = static_cast<int>(tiles),
                     .pitch = static_cast<int>(grid.pitch(tile)),
                     .chunks = static_cast<int>(chunks),
                     .chunk_tiles = static_cast<int>(chunk_tiles),
                     .piece = static_cast<int>(piece),
                     .max_splits = static_cast<int>(max_splits),
                     .staged_runs = static_cast<int>(grid.staged_runs)};

  problem.launch({"buckets", fmt::format("write_runs<{}, {}>", threads, items), chunks, threads,
                  static_cast<size_t>(grid.tile_bytes(tile)), resident},
                 plan);
  problem.indices_only().launch({"buckets", "plan_splits", 1, kBinThreads}, plan);
  problem.launch({"buckets", "fold_buckets", max_splits + grid.buckets, kBinThreads,
                  sizes.bytes(grid.width) + grid.staged_runs * BucketGrid::kStagedRunBytes},
                 plan);
  if (max_splits > 0) problem.launch({"buckets", "merge_buckets", max_splits, kBinThreads}, plan);
}

}  // namespace wootz::cuda::scatter
