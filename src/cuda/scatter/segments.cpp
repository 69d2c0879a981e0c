#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "cuda/scatter/strategies.h"
#include "cuda/stages.h"
#include "cuda/type_name.h"

namespace wootz::cuda::scatter {
namespace {

// The same problem with a position and a slot for each row, where each index moves one.
Problem by_rows(Problem problem) {
  problem.operands.inner /= problem.row_length();
  return problem;
}

// The sort takes a pass for each byte. A bad index has the key after the last row's.
Dtype key_dtype(const Problem& rows) {
  const int bits = std::bit_width(static_cast<uint64_t>(rows.slots()));
  return bits <= 8 ? uint8 : bits <= 16 ? uint16 : bits <= 32 ? uint32 : uint64;
}

// Whether rows can be read and written in aligned packs of this many elements.
bool fits_packs(const Problem& problem, int pack) {
  const Operands& in = problem.operands;
  const auto aligned = [&](const void* data) {
    return reinterpret_cast<uintptr_t>(data) % (pack * size_of(problem.dtype)) == 0;
  };
  return in.update_strides[2] == 1 && aligned(in.updates) && aligned(in.target) &&
         (problem.row_length() | in.update_strides[0] | in.update_strides[1]) % pack == 0;
}

void argsort(Launcher& launcher, int64_t size, Operand keys, Operand order) {
  keys.strides = order.strides = {size, 1};
  const SortStage sort = {{.mode = Sort::Mode::full, .indices = true, .k = 0}};
  run(launcher, {sort, Device::gpu, {1, size}, {keys}, {order}}, sort);
}

}  // namespace

double segments_cost(const Problem& problem) {
  constexpr int64_t kSortedInOneBlock = 8192;
  const Problem rows = by_rows(problem);
  const auto passes = static_cast<double>(size_of(key_dtype(rows)));
  const double launches = rows.positions() <= kSortedInOneBlock ? 6 : 7 + 2 * passes;
  return launches * kLaunchCost + (10 + 3 * passes) * rows.positions() + 0.7 * problem.positions();
}

void scatter_by_segments(const Problem& problem) {
  Launcher& launcher = problem.launcher;
  const Problem rows = by_rows(problem);
  const int64_t size = rows.positions();
  const int64_t columns = problem.row_length();
  const Dtype key = key_dtype(rows);
  const Dtype position = size > int64_t{1} << 32 ? uint64 : uint32;

  const int pack = size_of(problem.dtype) == 8 ? 2 : 4;
  const bool packed = fits_packs(problem, pack);
  int each = packed || problem.operands.update_strides[2] == 1 ? pack : 1;
  // Unpacked, a thread's columns are a warp apart.
  while (!packed && each > 1 && columns <= each * kWarp / 2) each /= 2;
  const int lanes = std::min<int64_t>(std::bit_ceil<uint64_t>(ceil_div(columns, each)), kWarp);
  const int64_t tiles = ceil_div(columns, lanes * each);
  const int groups = kSegmentThreads / lanes;
  const int64_t wanted = size * tiles / (groups * 8 * launcher.limits().multiprocessors);
  const int64_t longest = std::min(32, kMaxSegmentPiece / each / groups);
  const int span = std::clamp<int64_t>(wanted / 4 * 4, 4, longest);
  const int64_t pieces = ceil_div(size, groups * span);

  const Memory keys = launcher.scratch(size * size_of(key));
  const Memory order = launcher.scratch(size * size_of(position));
  const int64_t edges = problem.combine == Combine::assign ? 1 : 2 * pieces;
  const Memory edge_keys = launcher.scratch(edges * sizeof(int64_t));
  const Memory edge_folds = launcher.scratch(edges * columns * problem.state_bytes());
  const Segments plan{
      keys.data(), order.data(), edge_keys.data<long long>(),        edge_folds.data(),
      pieces,      columns,      problem.operands.update_strides[2], static_cast<int>(tiles),
      lanes,       span};

  rows.indices_only().launch({"segments", fmt::format("write_keys<{}>", type_name(key)),
                              ceil_div(size, kDirectThreads * kDirectItems), kDirectThreads},
                             plan);
  argsort(launcher, size, {.dtype = key, .data = keys.data()},
          {.dtype = position, .data = order.data()});
  const std::string fold = fmt::format("fold_segments<{}, {}, {}, {}>", type_name(key),
                                       type_name(position), each, packed);
  rows.launch({"segments", fold, pieces * tiles, kSegmentThreads, 0, 3}, plan);
  if (pieces == 1 || problem.combine == Combine::assign) return;
  const std::string join = fmt::format("join_segments<{}, {}>", each, packed);
  rows.launch({"segments", join, (pieces - 1) * tiles, kSegmentThreads}, plan);
}

}  // namespace wootz::cuda::scatter
