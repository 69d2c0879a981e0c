#include <algorithm>

#include "cuda/sort/rows.h"
#include "cuda/stages.h"

namespace wootz::cuda {
namespace sort {
namespace {

void sort_rows(Launcher& launcher, const Rows& rows, const Target& target) {
  if (fits_block(launcher, rows)) {
    block_sort(launcher, rows, target);
  } else {
    radix_sort(launcher, rows, target);
  }
}

void partition_rows(Launcher& launcher, const Rows& rows, int64_t k, const Target& target) {
  // On a shorter row, the network takes less time than the several reads of a selection.
  constexpr int64_t kLongestSorted = 8192;
  if (rows.length <= kLongestSorted && fits_block(launcher, rows)) {
    return block_sort(launcher, rows, target);
  }
  radix_split(launcher, rows, k, target);
  const int64_t count = std::min(k + 1, rows.length - k);
  if (count == 1 || count > kMaxSide) return;
  launch(launcher, "select",
         fmt::format("SortSide<{}, {}, {}>", order_name(rows.dtype), target.indices(),
                     word_name(target.indices() ? target.index_bytes : rows.width())),
         rows.count, std::min(ceil_div(count, kWarp), int64_t{kWarp}) * kWarp, 0,
         SideArguments{.input = rows.data,
                       .output = target.data,
                       .length = rows.length,
                       .start = count == k + 1 ? 0 : k,
                       .count = static_cast<int>(count)});
}

/// The vectors in a segment for `filter_segments`, or 0 where it does not pay. Segments of about
/// sqrt(length / k) elements leave as many maxima as candidates.
int segment_lanes(const Launcher& launcher, const Rows& rows, int64_t k) {
  constexpr int64_t kSmallestSegment = 8;
  constexpr int64_t kWorthLaunches = int64_t{1} << 22;
  const auto vector = static_cast<int64_t>(kVectorBytes / rows.width());
  int64_t segment = std::max(vector, kSmallestSegment);
  while (segment < kWarp * vector && 2 * segment * segment * k <= rows.length) segment *= 2;
  const bool pays = fits_block(launcher, rows)
                        ? 16 * segment * k <= rows.length && segment > kSmallestSegment &&
                              rows.count * rows.length >= kWorthLaunches
                        : 4 * segment * k <= rows.length;
  return pays ? static_cast<int>(segment / vector) : 0;
}

/// The k segments of each row whose maxima come last in a stable sort, in the row's order. They
/// hold its top k, since an element of any other segment comes before k of those maxima.
Memory filter_segments(Launcher& launcher, const Rows& rows, int64_t k, int lanes) {
  const auto vector = static_cast<int64_t>(kVectorBytes / rows.width());
  const int64_t segments = ceil_div(rows.length + vector - 1, lanes * vector);
  const Memory maxima = launcher.scratch(rows.count * segments * rows.width());
  const int64_t warps = rows.count * ceil_div(segments * lanes, int64_t{kWarp} * kVectorsInFlight);
  launch(launcher, "select", fmt::format("SegmentMaxima<{}>", order_name(rows.dtype)),
         ceil_div(warps * kWarp, kReadThreads), kReadThreads, 0,
         SegmentArguments{rows.data, maxima.data(), nullptr, rows.count, rows.length, segments,
                          lanes});

  const Dtype index = segments > int64_t{1} << 32 ? uint64 : uint32;
  const Rows keys{maxima.data(), unsigned_dtype(8 * rows.width()), rows.count, segments};
  Memory chosen = launcher.scratch(rows.count * k * size_of(index));
  const Target last{chosen.data(), size_of(index), segments - k};
  if (fits_block(launcher, keys)) {
    block_sort(launcher, keys, last);
  } else {
    radix_split(launcher, keys, last.first, last);
  }
  // Equal integers have equal bits, so the order of their segments does not matter.
  if (k > 1 && is_inexact(rows.dtype)) {
    Memory ordered = launcher.scratch(rows.count * k * size_of(index));
    sort_rows(launcher, {chosen.data(), index, rows.count, k}, {ordered.data()});
    chosen = std::move(ordered);
  }

  const int64_t vectors = rows.count * k * lanes;
  Memory candidates = launcher.scratch(vectors * kVectorBytes);
  launch(launcher, "select",
         fmt::format("GatherSegments<{}, {}>", order_name(rows.dtype), word_name(size_of(index))),
         ceil_div(vectors, kReadThreads), kReadThreads, 0,
         SegmentArguments{rows.data, candidates.data(), chosen.data(), rows.count, rows.length, k,
                          lanes});
  return candidates;
}

void top_of_rows(Launcher& launcher, Rows rows, int64_t k, void* output) {
  Memory kept;
  while (const int lanes = segment_lanes(launcher, rows, k)) {
    kept = filter_segments(launcher, rows, k, lanes);
    rows.data = kept.data();
    rows.length = k * lanes * static_cast<int64_t>(kVectorBytes / rows.width());
  }
  const int64_t first = rows.length - k;
  if (fits_block(launcher, rows)) return block_sort(launcher, rows, {output, 0, first});
  if (first == 0) return radix_sort(launcher, rows, {output});
  const Memory top = launcher.scratch(rows.count * k * rows.width());
  radix_split(launcher, rows, first, {top.data(), 0, first});
  sort_rows(launcher, {top.data(), rows.dtype, rows.count, k}, {output});
}

}  // namespace
}  // namespace sort

void run(Launcher& launcher, const Stage& stage, const SortStage& sort) {
  const Operand& input = stage.inputs[0];
  const Operand& output = stage.outputs[0];
  const sort::Rows rows{input.data, input.dtype, stage.shape[0], stage.shape[1]};
  const sort::Target target{output.data, sort.sort.indices ? size_of(output.dtype) : 0};
  switch (sort.sort.mode) {
    case Sort::Mode::full:
      return sort::sort_rows(launcher, rows, target);
    case Sort::Mode::partition:
      return sort::partition_rows(launcher, rows, sort.sort.k, target);
    case Sort::Mode::top:
      return sort::top_of_rows(launcher, rows, sort.sort.k, output.data);
  }
}

}  // namespace wootz::cuda
