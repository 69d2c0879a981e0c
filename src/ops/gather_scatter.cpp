#include "ops/selection.h"
#include "wootz/indexing.h"

namespace wootz {
namespace {

Selection::Axis walked(int64_t count, size_t walker) {
  return {{}, {0, count, 1}, static_cast<int>(walker)};
}

// The slices of `gather` and `scatter`. Where a slice is longer than 1 along an indexed axis, the
// index is its first element.
Selection slices(const char* op, const array& a, const std::vector<array>& indices,
                 const std::vector<int>& axes, const Shape& sizes, Stream stream) {
  if (indices.size() != axes.size() || indices.empty()) {
    fail(op, "Got {} index arrays for {} axes; there must be one for each, and at least one.",
         indices.size(), axes.size());
  }
  const auto fits = [](int64_t size, int64_t extent) { return size >= 0 && size <= extent; };
  if (!std::ranges::equal(sizes, a.shape(), fits)) {
    fail(op, "Slices of shape {} do not fit in shape {}.", to_string(sizes), to_string(a.shape()));
  }
  axis_flags(op, axes, a.ndim());
  Selection selection{op, {}, {}};
  for (const array& index : indices) {
    selection.shape = broadcast_shapes(op, selection.shape, index.shape());
  }
  const size_t rank = selection.shape.size();
  for (const int64_t size : sizes) {
    selection.axes.push_back(walked(size, selection.shape.size()));
    selection.shape.push_back(size);
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = checked_axis(op, axes[i], a.ndim());
    array index = placed_index(op, indices[i], rank - indices[i].ndim(), a.ndim(), stream);
    if (sizes[axis] > 1) {
      const array extent(a.shape()[axis], int64);
      const array wraps =
          logical_and(less(index, array(0), stream),
                      greater_equal(index, negative(extent, stream), stream), stream);
      const array start = where(wraps, add(index, extent, stream), index, stream);
      index = add(start,
                  placed_index(op, positions(sizes[axis], stream), rank + axis, a.ndim() - 1 - axis,
                               stream),
                  stream);
    }
    selection.axes[axis].index = index;
  }
  return selection;
}

array scatter_slices(const char* op, Combine combine, const array& a,
                     const std::vector<array>& indices, const array& updates,
                     const std::vector<int>& axes, Stream stream) {
  if (updates.ndim() < a.ndim()) {
    fail(op, "Updates of shape {} have fewer dimensions than the array's shape {}.",
         to_string(updates.shape()), to_string(a.shape()));
  }
  const Shape sizes(updates.shape().end() - a.ndim(), updates.shape().end());
  Selection selection = slices(op, a, indices, axes, sizes, stream);
  // Put the index axes where the first indexed axis is, so that whole axes around it stay runs.
  const int rank = static_cast<int>(selection.shape.size()) - a.ndim();
  const auto first = static_cast<int>(
      std::ranges::find_if(selection.axes,
                           [](const auto& axis) { return axis.index.has_value(); }) -
      selection.axes.begin());
  std::vector<int> order = all_axes(rank + a.ndim());
  std::rotate(order.begin(), order.begin() + rank, order.begin() + rank + first);
  const array values =
      transpose(broadcast_values(op, updates, selection.shape, stream), order, stream);
  selection.shape = values.shape();
  for (int i = 0; i < a.ndim(); ++i) {
    Selection::Axis& axis = selection.axes[i];
    if (i < first) axis.walker = i;
    if (axis.index) axis.index = transpose(*axis.index, order, stream);
  }
  return write(a, selection, values, combine, stream);
}

// The other axes of `a` and of the indices broadcast against each other, so `a` may be replaced.
Selection along_axis(const char* op, array& a, const array& indices, int axis, Stream stream) {
  axis = checked_axis(op, axis, a.ndim());
  if (indices.ndim() != a.ndim()) {
    fail(op, "Indices of shape {} need as many dimensions as the array's shape {}.",
         to_string(indices.shape()), to_string(a.shape()));
  }
  Shape shape = a.shape();
  shape[axis] = indices.shape()[axis];
  Selection selection{op, broadcast_shapes(op, shape, indices.shape()), {}};
  shape = selection.shape;
  shape[axis] = a.shape()[axis];
  a = broadcast_to(a, shape, stream);
  for (size_t i = 0; i < shape.size(); ++i) selection.axes.push_back(walked(shape[i], i));
  selection.axes[axis].index = placed_index(op, indices, 0, 0, stream);
  return selection;
}

array write_along_axis(const char* op, Combine combine, array a, const array& indices,
                       const array& values, int axis, Stream stream) {
  const Selection selection = along_axis(op, a, indices, axis, stream);
  return write(a, selection, values, combine, stream);
}

// One index array for each axis, from a vector of positions.
std::vector<array> corner(const char* op, const array& start, const std::vector<int>& axes,
                          Stream stream) {
  if (start.ndim() > 1 || start.size() != std::ssize(axes)) {
    fail(op, "`start_indices` has shape {}, but there are {} axes.", to_string(start.shape()),
         axes.size());
  }
  const array flat = flatten(start, 0, -1, stream);
  std::vector<array> indices;
  for (int64_t i = 0; i < flat.size(); ++i) indices.push_back(index(flat, {i}, stream));
  return indices;
}

}  // namespace

array dynamic_slice(const array& a, const array& start, const std::vector<int>& axes,
                    const Shape& slice_size, Where s) {
  const char* op = "slice";
  const Stream stream = to_stream(s);
  return read(a, slices(op, a, corner(op, start, axes, stream), axes, slice_size, stream), stream);
}

array dynamic_slice_update(const array& a, const array& update, const array& start,
                           const std::vector<int>& axes, Where s) {
  const char* op = "slice_update";
  const Stream stream = to_stream(s);
  // Along a leading axis that the update lacks, it fills `a`, unless the block starts inside it.
  Shape shape = update.shape();
  for (int axis = a.ndim() - update.ndim() - 1; axis >= 0; --axis) {
    const bool placed =
        std::ranges::count(axes, axis) + std::ranges::count(axes, axis - a.ndim()) > 0;
    shape.insert(shape.begin(), placed ? 1 : a.shape(axis));
  }
  return scatter_slices(op, Combine::assign, a, corner(op, start, axes, stream),
                        broadcast_values(op, update, shape, stream), axes, stream);
}

array gather(const array& a, const std::vector<array>& indices, const std::vector<int>& axes,
             const Shape& slice_sizes, Where s) {
  const Stream stream = to_stream(s);
  return read(a, slices("gather", a, indices, axes, slice_sizes, stream), stream);
}

array take(const array& a, const array& indices, int axis, Where s) {
  axis = checked_axis("take", axis, a.ndim());
  const Stream stream = to_stream(s);
  Selection selection{"take", {}, {}};
  for (int i = 0; i < a.ndim(); ++i) {
    if (i == axis) {
      selection.axes.push_back({placed_index("take", indices, i, a.ndim() - 1 - i, stream)});
      for (const int64_t extent : indices.shape()) selection.shape.push_back(extent);
    } else {
      selection.axes.push_back(walked(a.shape()[i], selection.shape.size()));
      selection.shape.push_back(a.shape()[i]);
    }
  }
  return read(a, selection, stream);
}

array take(const array& a, const array& indices, Where s) {
  return take(flatten(a, 0, -1, s), indices, 0, s);
}

array take_along_axis(const array& a, const array& indices, int axis, Where s) {
  const Stream stream = to_stream(s);
  array source = a;
  const Selection selection = along_axis("take_along_axis", source, indices, axis, stream);
  return read(source, selection, stream);
}

array put_along_axis(const array& a, const array& indices, const array& values, int axis, Where s) {
  return write_along_axis("put_along_axis", Combine::assign, a, indices, values, axis,
                          to_stream(s));
}

array scatter_add_axis(const array& a, const array& indices, const array& values, int axis,
                       Where s) {
  return write_along_axis("scatter_add_axis", Combine::add, a, indices, values, axis, to_stream(s));
}

#define WOOTZ_SCATTER(name, combine)                                                          \
  array name(const array& a, const std::vector<array>& indices, const array& updates,         \
             const std::vector<int>& axes, Where s) {                                         \
    return scatter_slices(#name, Combine::combine, a, indices, updates, axes, to_stream(s));  \
  }                                                                                           \
  array name(const array& a, const array& indices, const array& updates, int axis, Where s) { \
    return name(a, std::vector{indices}, updates, std::vector{axis}, s);                      \
  }
WOOTZ_SCATTER(scatter, assign)
WOOTZ_SCATTER(scatter_add, add)
WOOTZ_SCATTER(scatter_prod, multiply)
WOOTZ_SCATTER(scatter_min, minimum)
WOOTZ_SCATTER(scatter_max, maximum)

}  // namespace wootz
