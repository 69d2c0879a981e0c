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
  return launches * kLaunchCost + (10 + 3 * passes) * rows.positions() + 0.8 * problem.positions();
}

void scatter_by_segments(const Problem& problem) {
  Launcher& launcher = problem.launcher;
  const Problem rows = by_rows(problem);
  const int64_t size = rows.positions();
  const int64_t columns = problem.row_length();
  const Dtype key = key_dtype(rows);
  const Dtype position = size > int64_t{1} << 32 ? uint64 : uint32;

  const int each = columns < 16 ? 1 : problem.dtype == complex64 ? 2 : 4;
  const int lanes = std::min<int64_t>(std::bit_ceil<uint64_t>(divide_up(columns, each)), kWarp);
  const int64_t tiles = divide_up(columns, lanes * each);
  const int groups = kSegmentThreads / lanes;
  const int64_t wanted = size * tiles / (groups * 8 * launcher.limits().multiprocessors);
  const int64_t longest = std::min(32, kMaxSegmentPiece / each / groups);
  const int span = std::clamp<int64_t>(wanted / 4 * 4, 4, longest);
  const int64_t pieces = divide_up(size, groups * span);
  const bool shared = pieces > 1 && problem.combine != Combine::assign;

  const Memory keys = launcher.scratch(size * size_of(key));
  const Memory order = launcher.scratch(size * size_of(position));
  const Memory sorted_keys = shared ? launcher.scratch(size * size_of(key)) : Memory();
  const Memory shares =
      shared ? launcher.scratch(pieces * columns * problem.state_bytes()) : Memory();
  const Segments plan{keys.data(),
                      order.data(),
                      sorted_keys.data(),
                      shares.data(),
                      columns,
                      problem.operands.update_strides[2],
                      static_cast<int>(tiles),
                      lanes,
                      span};

  rows.indices_only().launch({"segments", fmt::format("write_keys<{}>", type_name(key)),
                              divide_up(size, kDirectThreads * kDirectItems), kDirectThreads},
                             plan);
  argsort(launcher, size, {.dtype = key, .data = keys.data()},
          {.dtype = position, .data = order.data()});
  const auto launch = [&](std::string_view name) {
    const std::string function =
        fmt::format("{}<{}, {}, {}>", name, type_name(key), type_name(position), each);
    rows.launch({"segments", function, pieces * tiles, kSegmentThreads, 0, 3}, plan);
  };
  if (shared) launch("write_shares");
  launch("fold_segments");
}

}  // namespace wootz::cuda::scatter
