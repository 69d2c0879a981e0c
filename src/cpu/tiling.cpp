#include "cpu/tiling.h"

#include <bit>
#include <cstdlib>

#include "core/shape.h"
#include "core/threads.h"

namespace wootz::cpu {
namespace {

// A panel reads this much of each source row, and half as much if the stage fits in the cache. Its
// tiles are long, since the ends of each share cache lines with other panels.
constexpr int64_t kPanelRowBytes = 256;
constexpr int64_t kCachedElements = 1 << 20;
constexpr int64_t kPanelTile = 4096;
// With fewer elements inside the panel axis, a tile reads few enough source rows at once as it is.
constexpr int64_t kMinPanelTile = 32;
// Shorter runs are copied an element at a time.
constexpr size_t kMinRun = 8;

}  // namespace

bool Tiling::is_transposed(const Operand& input, int along) const {
  return input.buffer && input.strides[along] == 1 && std::abs(input.strides.back()) > 1;
}

Tiling::Tiling(const Loop& loop, int64_t capacity)
    : shape(loop.shape), axis(static_cast<int>(shape.size()) - 1) {
  for (int along = 0; !loop.in_ranges && along < axis && panel_axis < 0; ++along) {
    if (extent_product(shape, along + 1, shape.size()) < kMinPanelTile) break;
    for (const Operand& input : loop.inputs) {
      const int64_t most = kPanelRowBytes / static_cast<int64_t>(size_of(input.dtype));
      if (is_transposed(input, along)) {
        panel_axis = along;
        const bool cached = extent_product(shape, 0, shape.size()) < kCachedElements;
        panel_rows = std::min(shape[along], cached ? most / 2 : most);
        capacity = kPanelTile;
      } else if (panel_axis < 0 && along + 1 < axis && shape.back() < most &&
                 input.strides.back() == 1 && input.strides[along] == shape.back()) {
        // Short runs that continue along this axis share cache lines with those of the next row.
        panel_axis = along;
        panel_rows = std::min(shape[along], 4 * most / shape.back());
      }
    }
  }
  while (axis > panel_axis + 1 && 2 * block * shape[axis] <= capacity &&
         loop.unit % (block * shape[axis]) == 0) {
    block *= shape[axis--];
  }
  // Tiles of whole cache lines and vectors, where the capacity allows.
  int64_t unit = 64 >> std::min(std::countr_zero(static_cast<uint64_t>(block)), 6);
  chunk = capacity / block;
  if (chunk < unit) unit = ceil_div(unit, 4);  // That is still whole lines of float32.
  chunk = std::min(shape[axis], chunk >= unit ? chunk / unit * unit : chunk);
  for (int along = 0; along <= axis; ++along) items *= ceil_div(shape[along], step(along));
}

Access Tiling::access(const Operand& operand, Use use) const {
  const Strides& strides = operand.strides;
  int outer = static_cast<int>(shape.size()) - 1;  // The outermost axis of a run.
  Access access{Access::Kind::runs, strides[outer], 1, {}};
  while (outer > axis && strides[outer - 1] == strides[outer] * shape[outer]) --outer;
  if (use == Use::load && panel_axis >= 0 && is_transposed(operand, panel_axis)) {
    access.kind = Access::Kind::panel;
  } else if (outer == axis) {
    if (access.stride == 1) access.kind = Access::Kind::dense;
    if (access.stride == 0) access.kind = Access::Kind::uniform;
    if (use != Use::position) return access;
  } else {
    access.length = extent_product(shape, outer, shape.size());
  }
  const bool repeats = use == Use::load && access.stride == 0 && access.length > 1;
  if ((access.length < kMinRun && !repeats) || use == Use::position) {
    access.length = 1;
    outer = static_cast<int>(shape.size());
  }
  access.starts.reserve(tile() / access.length);
  access.starts.push_back(0);
  for (int along = outer - 1; along >= axis; --along) {
    const size_t inside = access.starts.size();
    const size_t total = inside * (along == axis ? chunk : shape[along]);
    for (size_t i = inside; i < total; ++i) {
      access.starts.push_back(access.starts[i - inside] + strides[along]);
    }
  }
  return access;
}

void Tiling::seek(int64_t item, Place& place) const {
  place.index.resize(axis + 1);
  for (int along = axis; along > 0; --along) {
    const int64_t steps = ceil_div(shape[along], step(along));
    place.index[along] = item % steps * step(along);
    item /= steps;
  }
  place.index[0] = item * step(0);
  measure(place);
}

void Tiling::seek(int64_t position, int64_t end, Place& place) const {
  place.index.resize(axis + 1);
  int64_t rest = position / block;
  for (int along = axis; along > 0; --along) {
    place.index[along] = rest % shape[along];
    rest /= shape[along];
  }
  place.index[0] = rest;
  measure(place);
  place.count = std::min(place.count, end - position);
}

void Tiling::advance(Place& place) const {
  for (int along = axis; along >= 0; --along) {
    place.index[along] += step(along);
    if (place.index[along] < shape[along]) break;
    place.index[along] = 0;
  }
  measure(place);
}

void Tiling::measure(Place& place) const {
  place.count = std::min(chunk, shape[axis] - place.index[axis]) * block;
  place.rows =
      panel_axis < 0 ? 1 : std::min(panel_rows, shape[panel_axis] - place.index[panel_axis]);
}

}  // namespace wootz::cpu
