#include <fmt/compile.h>

#include <bit>
#include <optional>

#include "core/threads.h"
#include "cuda/map.h"

namespace wootz::cuda {
namespace {

constexpr int kThreads = 256;
// Tiles that share sectors must run close in time, to meet in the cache.
constexpr int kBand = 128;
// Writing part of a sector costs more than reading part of one, so outputs get the longer runs.
constexpr int kAspect = 4;
constexpr int kSharedBytes = 48 << 10;
// A thread's points, and the bytes of registers that its inputs may fill.
constexpr int kMinPoints = 4;
constexpr int kMaxPoints = 16;
constexpr int kBytesInFlight = 128;

// The axis along which the view's neighbours in memory lie, if a warp that walks in order would
// miss them. A warp covers inner axes of a few elements anyway.
std::optional<size_t> transposed_axis(const View& view, const Shape& shape) {
  constexpr int64_t kFewElements = 8;
  if (view.access == Access::position) return std::nullopt;
  std::optional<size_t> found;
  int64_t shortest = kSectorBytes / view.size;
  int64_t inner_size = 1;
  int64_t longest_inner = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t stride = std::abs(view.strides[axis]);
    if (inner_size >= kFewElements && stride > 0 && stride < std::min(shortest, longest_inner)) {
      found = axis;
      shortest = stride;
    }
    inner_size *= shape[axis];
    longest_inner = std::max(longest_inner, stride);
  }
  return found;
}

// One side of the matrix that is cut into tiles.
struct Side {
  void add(size_t axis, const Shape& shape) {
    axes.insert(axes.begin(), axis);
    size *= shape[axis];
  }

  SmallVector<size_t, 4> axes;  // Outermost first.
  int64_t size = 1;
};

// The side that is short for a tile takes its next axis until none is left: the columns in the
// outputs' order, the rows in `lead`'s. So both sides have long runs in memory, and few tiles hang
// over an edge.
std::pair<Side, Side> split_axes(const Shape& shape, const View& lead, size_t first_row_axis) {
  SmallVector<size_t, 4> left;
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    if (axis != first_row_axis) left.push_back(axis);
  }
  Side rows;
  Side columns;
  rows.add(first_row_axis, shape);
  columns.add(shape.size() - 1, shape);
  const auto distance = [&](size_t axis) {
    return lead.strides[axis] == 0 ? INT64_MAX : std::abs(lead.strides[axis]);
  };
  while (!left.empty()) {
    const bool to_rows = rows.size * kAspect < columns.size;
    const size_t* next = to_rows ? std::ranges::min_element(left, {}, distance) : &left.back();
    (to_rows ? rows : columns).add(*next, shape);
    left.erase(next);
  }
  return {rows, columns};
}

Shape reordered(const Shape& items, const Side& rows, const Side& columns) {
  Shape result;
  for (const size_t axis : rows.axes) result.push_back(items[axis]);
  for (const size_t axis : columns.axes) result.push_back(items[axis]);
  return result;
}

// In the proportions of kAspect, or as near as the matrix allows.
std::pair<int, int> tile_shape(int area, int64_t rows, int64_t columns) {
  const auto fit = [](int side, int64_t size) {
    return static_cast<int>(std::min<uint64_t>(side, std::bit_ceil<uint64_t>(size)));
  };
  const int usual = 1 << std::countr_zero<unsigned>(area / kAspect) / 2;
  const int height = rows < usual ? fit(usual, rows) : area / fit(area / usual, columns);
  return {height, area / height};
}

}  // namespace

bool map_in_tiles(Launcher& launcher, const Program& program, const Walk& walk) {
  const auto inputs = std::span(walk.views).first(walk.inputs);
  const auto axis_of = [&](const View& view) { return transposed_axis(view, walk.shape); };
  const auto lead = std::ranges::find_if(inputs, [&](const View& v) { return !!axis_of(v); });
  if (lead == inputs.end()) return false;

  const size_t axis = *axis_of(*lead);
  const auto [rows, columns] = split_axes(walk.shape, *lead, axis);
  const int bytes = std::max(walk.input_bytes_per_point(), lead->size);
  const auto in_flight = static_cast<int>(std::bit_floor<unsigned>(kBytesInFlight / bytes));
  const int points =
      std::clamp(std::min(in_flight, affordable_points(program)), kMinPoints, kMaxPoints);
  const auto [height, width] = tile_shape(points * kThreads, rows.size, columns.size);

  Walk tiled = walk;
  tiled.shape = reordered(walk.shape, rows, columns);
  int shared_bytes = 0;
  for (size_t slot = 0; slot < walk.views.size(); ++slot) {
    View& view = tiled.views[slot];
    if (slot < walk.inputs && axis_of(view) == axis) {
      shared_bytes += height * width * view.size + std::max(width, 32) * std::max(view.size, 4);
      if (shared_bytes <= kSharedBytes) view.access = Access::staged;
    }
    view.strides = reordered(view.strides, rows, columns);
  }

  const Kernel kernel{
      "tile.cuh",
      tiled.declaration(),
      "const __grid_constant__ Stage stage, int64_t rows, int64_t columns",
      fmt::format(FMT_COMPILE("map_tiles<Program, {}, {}, {}, {}, {}>(stage, rows, columns)"),
                  kThreads, rows.axes.size(), height, width, kBand),
      &program,
      walk.inputs};
  const int64_t down = ceil_div(rows.size, height);
  const int64_t across = ceil_div(columns.size, width);
  int64_t sizes[] = {rows.size, columns.size};
  Words stage = tiled.argument();
  void* arguments[] = {stage.data(), &sizes[0], &sizes[1]};
  launch(launcher, kernel, {static_cast<unsigned>(down * across), kThreads}, arguments);
  return true;
}

}  // namespace wootz::cuda
