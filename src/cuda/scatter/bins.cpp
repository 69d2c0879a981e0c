#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "cuda/scatter/strategies.h"

// The two strategies that fold in shared memory.
namespace wootz::cuda::scatter {
namespace {

constexpr int64_t kStaticSharedBytes = 2048;
constexpr int64_t kMaxBuckets = 4096;
constexpr int64_t kMinPiece = 4 * kBinThreads;

// The sizes of `Bins` of scatter_bins.cuh, for one problem on one GPU.
struct BinSizes {
  explicit BinSizes(const Problem& problem)
      : payload(problem.combine == Combine::assign ? 4 : size_of(problem.dtype)),
        bin(std::max<int64_t>(payload, 4)),
        shared(problem.launcher.limits().shared_bytes_per_block - kStaticSharedBytes) {
    const bool sums_floats = problem.combine == Combine::add && is_inexact(problem.dtype);
    if (sums_floats) bin = 4 * (problem.dtype == complex64 ? 2 * sum_words(4) : sum_words(payload));
    capacity = std::min<int64_t>(shared / bin, sums_floats ? kMaxSumWindow : kMaxWindow);
    // Products, and extremes of complex numbers, have no atomic form that ignores the order.
    if (problem.combine == Combine::multiply || (problem.dtype == complex64 && !sums_floats)) {
      capacity = 0;
    }
  }

  int64_t payload;
  int64_t bin;
  int64_t shared;
  int64_t capacity;  // The bins of a block, or 0 if the fold has none.
};

// The cost of reading an update, and of clearing and finishing a bin.
double read_cost(const Problem& problem) { return problem.flat() ? 1 : 1.5; }
constexpr double kBinCost = 2;

struct WindowGrid {
  WindowGrid(const Problem& problem, const BinSizes& sizes) {
    const Operands& in = problem.operands;
    const int64_t multiprocessors = problem.launcher.limits().multiprocessors;
    const int64_t plane_updates = in.count * in.inner;
    const int64_t plane_slots = in.slots * in.inner;
    const int64_t enough = std::max(kMinPiece, problem.positions() / (8 * multiprocessors));
    const int64_t planes = std::clamp<int64_t>(
        std::min(sizes.capacity / plane_slots, enough / plane_updates), 1, in.outer);
    groups = divide_up(in.outer, planes);
    group_updates = planes * plane_updates;
    group_slots = planes * plane_slots;
    width = divide_up(group_slots, divide_up(group_slots, sizes.capacity));
    windows = divide_up(group_slots, width);
    // Blocks come in whole waves, and a piece is worth more than its bins.
    const int64_t waves = divide_up(problem.positions() * windows, multiprocessors * kMaxPiece);
    pieces = std::min(waves * multiprocessors / (groups * windows),
                      group_updates / std::max(kMinPiece, width / 2));
    pieces = std::max(pieces, divide_up(group_updates, kMaxPiece));
  }

  int64_t blocks() const { return groups * windows * pieces; }

  int64_t groups;
  int64_t group_updates;
  int64_t group_slots;
  int64_t width;
  int64_t windows;
  int64_t pieces;
};

// `write_runs` gives half of the shared memory to its tile, and 12 bytes to each bucket.
int64_t max_buckets(const BinSizes& sizes) { return std::min(kMaxBuckets, sizes.shared / 2 / 12); }

}  // namespace

double windows_cost(const Problem& problem) {
  const BinSizes sizes(problem);
  if (sizes.capacity == 0) return kUnfit;
  const WindowGrid grid(problem, sizes);
  const int64_t multiprocessors = problem.launcher.limits().multiprocessors;
  // Later windows find the updates in the cache, and keep few of them.
  const double read = read_cost(problem) * (0.6 + 0.4 / static_cast<double>(grid.windows));
  const double block = read * grid.group_updates / grid.pieces + kBinCost * grid.width + kMinPiece;
  const double blocks = divide_up(grid.blocks(), multiprocessors) * multiprocessors;
  return kLaunchCost * (grid.pieces > 1 ? 2 : 1) + block * blocks;
}

void scatter_by_windows(const Problem& problem) {
  const BinSizes sizes(problem);
  const WindowGrid grid(problem, sizes);
  const int64_t room = std::min(sizes.capacity, grid.group_updates / grid.pieces / 4) / grid.width;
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
  problem.launch({"bins", "fold_windows", grid.blocks(), kBinThreads,
                  static_cast<size_t>(grid.width * copies * sizes.bin)},
                 plan);
  if (grid.pieces == 1) return;
  const int64_t sharers = std::clamp<int64_t>(grid.pieces / 4, 1, kWarp);
  plan.width = static_cast<int>(kBinThreads / std::bit_floor<uint64_t>(sharers));
  problem.launch({"bins", "merge_windows", divide_up(problem.slots(), plan.width), kBinThreads},
                 plan);
}

double buckets_cost(const Problem& problem) {
  const BinSizes sizes(problem);
  if (!problem.narrow || problem.slots() > sizes.capacity * max_buckets(sizes)) return kUnfit;
  // With more buckets the runs get shorter than a sector.
  const double buckets = static_cast<double>(problem.slots()) / sizes.capacity;
  return 8 * kLaunchCost + (2 + 2 * read_cost(problem) + buckets / 1000) * problem.positions() +
         kBinCost * problem.slots();
}

void scatter_by_buckets(const Problem& problem) {
  Launcher& launcher = problem.launcher;
  const BinSizes sizes(problem);
  const int64_t multiprocessors = launcher.limits().multiprocessors;
  const int64_t updates = problem.positions();
  const int64_t waves = divide_up(problem.slots(), sizes.capacity * multiprocessors);
  const int64_t width =
      divide_up(problem.slots(), std::min(waves * multiprocessors, max_buckets(sizes)));
  const int64_t buckets = divide_up(problem.slots(), width);

  const int threads = 512;
  int items = 8;
  while (threads * items * (4 + sizes.payload) + 12 * (buckets + 1) > sizes.shared) items /= 2;
  const int64_t tile = threads * items;
  const int resident = 2;
  // A piece ends with a whole run, so it is at most `piece + chunk` long.
  const int64_t chunk = std::min<int64_t>(
      divide_up(updates, resident * multiprocessors * tile) * tile, kMaxPiece / 2);
  const int64_t chunks = divide_up(updates, chunk);
  const int64_t piece =
      std::min<int64_t>(std::max(5 * updates / (4 * buckets), 4 * width), kMaxPiece / 2);
  const int64_t max_splits = 2 * updates / piece;

  const Memory runs = launcher.scratch((chunks + 1) * buckets * sizeof(unsigned));
  const Memory starts = launcher.scratch(buckets * sizeof(unsigned));
  const Memory splits = launcher.scratch((buckets + 1) * sizeof(unsigned));
  const Memory bins = launcher.scratch(updates * sizeof(uint16_t));
  const Memory payloads = launcher.scratch(updates * sizes.payload);
  const Memory partials = launcher.scratch((max_splits * width + 1) * problem.state_bytes());
  const Buckets plan{
      runs.data<unsigned>(),       starts.data<unsigned>(),   splits.data<unsigned>(),
      bins.data<uint16_t>(),       payloads.data(),           partials.data(),
      Divisor(width, false),       static_cast<int>(buckets), static_cast<int>(width),
      static_cast<int>(chunks),    static_cast<int>(chunk),   static_cast<int>(piece),
      static_cast<int>(max_splits)};

  const Problem indices = problem.indices_only();
  indices.launch({"buckets", "count_runs", chunks, kBinThreads, (buckets + 1) * sizeof(unsigned)},
                 plan);
  indices.launch({"buckets", "place_runs", divide_up(buckets, kWarp), kBinThreads}, plan);
  problem.launch({"buckets", fmt::format("write_runs<{}, {}>", threads, items), chunks, threads,
                  static_cast<size_t>(tile * (4 + sizes.payload) + 12 * (buckets + 1)), resident},
                 plan);
  problem.launch({"buckets", "fold_buckets", max_splits + buckets, kBinThreads,
                  static_cast<size_t>(width * sizes.bin)},
                 plan);
  if (max_splits > 0) problem.launch({"buckets", "merge_buckets", max_splits, kBinThreads}, plan);
}

}  // namespace wootz::cuda::scatter
