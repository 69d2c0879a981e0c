#include "wootz/arrangement.h"

#include "core/routines/splice.h"
#include "ops/views.h"

namespace wootz {
namespace {

constexpr int64_t kMaxReflections = 1 << 20;

using Widths = std::vector<std::pair<int64_t, int64_t>>;

// For these ops, MLX counts a bad axis as a bad index.
int indexed_axis(std::string_view op, int axis, int ndim) {
  try {
    return checked_axis(op, axis, ndim);
  } catch (const std::invalid_argument& error) {
    throw std::out_of_range(error.what());
  }
}

int64_t wrapped(int64_t index, int64_t period) {
  index %= period;
  return index < 0 ? index + period : index;
}

// `axes` has an entry for each axis, which is empty if it stays. Joins define the result. They take
// a pass for each axis, so there is a routine for several.
array splice(const char* op, const array& a, std::vector<Splice::Pieces> axes, const array& fill,
             Stream stream) {
  while (!axes.empty() && axes.back().empty()) axes.pop_back();
  const auto changed = std::ranges::count_if(axes, [](auto& pieces) { return !pieces.empty(); });
  const auto few = [](const auto& items) { return items.size() <= Splice::kMost; };
  if (changed > 1 && a.size() > 0 && few(axes) && std::ranges::all_of(axes, few)) {
    Shape shape = a.shape();
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis].empty()) axes[axis].push_back({0, shape[axis], 1});
      shape[axis] = 0;
      for (const Splice::Piece& piece : axes[axis]) shape[axis] += piece.count;
    }
    const auto* constant = fill.node()->as<Constant>();
    Splice work{Splice::Rebuild{std::move(axes), constant != nullptr ? constant->bits : 0}};
    array result = make_array(op, routine(op, std::move(work), 1), shape, a.dtype(), stream, a);
    if (constant == nullptr) result.node()->inputs.push_back(fill);
    return result;
  }
  array result = a;
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    std::vector<array> parts;
    for (const auto& [start, count, step] : axes[axis]) {
      Shape shape = result.shape();
      shape[axis] = count;
      Ranges ranges = full_ranges(result);
      ranges[axis] = {start, step == 0 ? 1 : count, step == 0 ? 1 : step};
      parts.push_back(
          broadcast_to(start < 0 ? fill : slice_ranges(result, ranges, stream), shape, stream));
    }
    if (!parts.empty()) result = concatenate(parts, axis, stream);
  }
  return result;
}

// The pieces of a padded axis from `place` up to `end`, counted from its first original element.
Splice::Pieces padded(int64_t place, int64_t end, int64_t extent, std::string_view mode) {
  const int64_t repeated = mode == "symmetric" ? 1 : 0;
  const int64_t period = 2 * (extent - 1 + repeated);
  Splice::Pieces pieces;
  for (; place < end; place += pieces.back().count) {
    Splice::Piece piece{0, extent, 1};
    if (mode != "constant" && mode != "edge" && extent > 1) {
      const int64_t phase = wrapped(place, period);
      piece = phase < extent ? Splice::Piece{phase, extent - phase, 1}
                             : Splice::Piece{period - repeated - phase, period - phase, -1};
    } else if (place != 0 || extent == 0) {
      const int64_t edge = place < 0 ? 0 : extent - 1;
      piece = {mode == "constant" ? -1 : edge, (place < 0 ? 0 : end) - place, 0};
    }
    piece.count = std::min(piece.count, end - place);
    pieces.push_back(piece);
  }
  return pieces;
}

array diagonal(std::string_view op, const array& a, int64_t offset, int axis1, int axis2, Where s) {
  if (a.ndim() < 2) fail(op, "Shape {} has fewer than two axes.", to_string(a.shape()));
  for (int* axis : {&axis1, &axis2}) *axis = indexed_axis(op, *axis, a.ndim());
  if (axis1 == axis2) fail(op, "The two axes are both {}.", axis1);
  const Strides dense = row_major_strides(a.shape());
  Shape shape;
  Strides strides;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    if (axis == axis1 || axis == axis2) continue;
    shape.push_back(a.shape()[axis]);
    strides.push_back(dense[axis]);
  }
  offset = std::clamp(offset, -a.shape()[axis1], a.shape()[axis2]);
  const int64_t row = std::max<int64_t>(-offset, 0);
  const int64_t column = std::max<int64_t>(offset, 0);
  shape.push_back(std::min(a.shape()[axis1] - row, a.shape()[axis2] - column));
  strides.push_back(dense[axis1] + dense[axis2]);
  return as_strided(a, shape, strides, row * dense[axis1] + column * dense[axis2], s);
}

}  // namespace

array pad(const array& a, const Widths& widths, const array& value, const std::string& mode,
          Where s) {
  if (mode != "constant" && mode != "edge" && mode != "reflect" && mode != "symmetric") {
    fail("pad", "The mode is '{}', not 'constant', 'edge', 'reflect' or 'symmetric'.", mode);
  }
  if (widths.size() != 1 && std::ssize(widths) != a.ndim()) {
    fail("pad", "There are {} pairs of widths for shape {}.", widths.size(), to_string(a.shape()));
  }
  if (value.size() != 1) {
    fail("pad", "The constant must be one value, not of shape {}.", to_string(value.shape()));
  }
  const Stream stream = to_stream(s);
  const array fill = astype(reshape(value, {}, stream), a.dtype(), stream);
  Shape shape = a.shape();
  std::vector<Splice::Pieces> axes(a.ndim());
  for (int axis = 0; axis < a.ndim(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    const int64_t extent = shape[axis];
    if (std::min(before, after) < 0 || std::max(before, after) > (INT64_MAX - extent) / 2) {
      fail("pad", "Axis {} cannot be padded by {} and {}.", axis, before, after);
    }
    if (before + after == 0) continue;
    if (extent == 0 && mode != "constant") {
      fail("pad", "Axis {} is empty, so it cannot be padded by '{}'.", axis, mode);
    }
    const bool mirrors = mode == "reflect" || mode == "symmetric";
    if (mirrors && extent > 1 && (before + after) / extent > kMaxReflections) {
      fail("pad", "Axis {} would be reflected more than {} times.", axis, kMaxReflections);
    }
    shape[axis] += before + after;
    axes[axis] = padded(-before, extent + after, extent, mode);
  }
  checked_size("pad", shape, a.dtype());
  return splice("pad", a, std::move(axes), fill, stream);
}

array pad(const array& a, int64_t width, const array& value, const std::string& mode, Where s) {
  return pad(a, Widths{{width, width}}, value, mode, s);
}

array roll(const array& a, const Shape& shifts, const std::vector<int>& axes, Where s) {
  if (shifts.size() != axes.size() && shifts.size() != 1 && axes.size() != 1) {
    fail("roll", "There are {} shifts for {} axes.", shifts.size(), axes.size());
  }
  Shape totals(a.ndim(), 0);
  for (size_t i = 0; i < (axes.size() == 1 ? shifts.size() : axes.size()); ++i) {
    const int axis = indexed_axis("roll", axes[axes.size() == 1 ? 0 : i], a.ndim());
    const int64_t extent = std::max<int64_t>(a.shape()[axis], 1);
    totals[axis] = (totals[axis] + wrapped(shifts[shifts.size() == 1 ? 0 : i], extent)) % extent;
  }
  std::vector<Splice::Pieces> pieces(a.ndim());
  for (int axis = 0; axis < a.ndim(); ++axis) {
    const int64_t cut = a.shape()[axis] - totals[axis];
    if (totals[axis] != 0) pieces[axis] = {{cut, totals[axis], 1}, {0, cut, 1}};
  }
  return splice("roll", a, std::move(pieces), zeros({}, a.dtype(), s), to_stream(s));
}

array roll(const array& a, int64_t shift, int axis, Where s) {
  return roll(a, Shape{shift}, std::vector{axis}, s);
}

array roll(const array& a, int64_t shift, Where s) {
  return reshape(roll(flatten(a, 0, -1, s), shift, 0, s), a.shape(), s);
}

array diagonal(const array& a, int64_t offset, int axis1, int axis2, Where s) {
  return diagonal("diagonal", a, offset, axis1, axis2, s);
}

array diag(const array& a, int64_t k, Where s) {
  if (a.ndim() == 2) return diagonal("diag", a, k, 0, 1, s);
  if (a.ndim() != 1) fail("diag", "Shape {} is no vector or matrix.", to_string(a.shape()));
  if (k < -INT32_MAX || k > INT32_MAX) fail("diag", "Diagonal {} is too far out.", k);
  const int64_t side = a.size() + std::abs(k);
  const Stream stream = to_stream(s);
  const array flat = zeros({checked_size("diag", {side, side}, a.dtype())}, a.dtype(), stream);
  const Range places{k < 0 ? -k * side : k, a.size(), side + 1};
  return reshape(update_ranges("diag", flat, {places}, a, stream), {side, side}, stream);
}

array trace(const array& a, int64_t offset, int axis1, int axis2, std::optional<Dtype> dtype,
            Where s) {
  const array values = diagonal("trace", a, offset, axis1, axis2, s);
  return sum(astype(values, dtype.value_or(a.dtype()), s), -1, false, s);
}

std::vector<array> meshgrid(const std::vector<array>& arrays, bool sparse,
                            const std::string& indexing, Where s) {
  if (indexing != "xy" && indexing != "ij") {
    fail("meshgrid", "The indexing is '{}', not 'xy' or 'ij'.", indexing);
  }
  std::vector<array> grids;
  for (size_t i = 0; i < arrays.size(); ++i) {
    Shape shape(arrays.size(), 1);
    shape[indexing == "xy" && i < 2 && arrays.size() > 1 ? 1 - i : i] = arrays[i].size();
    grids.push_back(reshape(arrays[i], shape, s));
  }
  return sparse ? grids : broadcast_arrays(grids, s);
}

array diff(const array& a, int n, int axis, Where s) {
  if (n < 0) fail("diff", "The order is {}, which is negative.", n);
  axis = indexed_axis("diff", axis, a.ndim());
  const Stream stream = to_stream(s);
  array result = a;
  for (; n > 0 && result.shape()[axis] > 0; --n) {
    result = subtract(slice_axis(result, axis, {1}, stream),
                      slice_axis(result, axis, {0, -1}, stream), stream);
  }
  return result;
}

}  // namespace wootz
