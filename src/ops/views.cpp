#include "ops/views.h"

#include <functional>

namespace wootz {
namespace {

array reshaped(std::string_view op, const array& a, const Shape& shape, Where s) {
  if (shape == a.shape()) return a;
  if (const auto* constant = a.node()->as<Constant>(); constant != nullptr && a.size() == 1) {
    return make_array(op, *constant, shape, a.dtype(), to_stream(s));
  }
  return make_array(op, Reshape(), shape, a.dtype(), to_stream(s), a);
}

// Fills in an extent of -1, so that the shape holds `size` elements.
Shape inferred(std::string_view op, Shape shape, int64_t size) {
  const Shape given = shape;
  auto* unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  if (std::ranges::find(shape, -1) != shape.end()) {
    fail(op, "Shape {} has more than one extent of -1.", to_string(given));
  }
  const int64_t known = checked_size(op, shape, uint8);
  if (unknown == shape.end() ? known != size : known == 0 || size % known != 0) {
    fail(op, "Cannot arrange {} elements in shape {}.", size, to_string(given));
  }
  if (unknown != shape.end()) *unknown = size / known;
  return shape;
}

array permuted(const array& a, const Axes& axes, Where s) {
  if (std::ranges::is_sorted(axes)) return a;
  Shape shape;
  for (const int axis : axes) shape.push_back(a.shape()[axis]);
  return make_array("transpose", Restride{axes, Shape(axes.size(), 1), {}}, shape, a.dtype(),
                    to_stream(s), a);
}

Axes own_order(const array& a) {
  Axes axes;
  for (int axis = 0; axis < a.ndim(); ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace

array reshape(const array& a, Shape shape, Where s) {
  return reshaped("reshape", a, inferred("reshape", std::move(shape), a.size()), s);
}

array flatten(const array& a, int start_axis, int end_axis, Where s) {
  if (a.ndim() == 0) return reshaped("flatten", a, {1}, s);
  // As in MLX, a range that sticks out of the axes is cut to them.
  const int first = std::max(start_axis < 0 ? start_axis + a.ndim() : start_axis, 0);
  const int last = std::min(end_axis < 0 ? end_axis + a.ndim() : end_axis, a.ndim() - 1);
  if (first > last) {
    fail("flatten", "Axes {} to {} name none of {} dimensions.", start_axis, end_axis, a.ndim());
  }
  Shape shape(a.shape().begin(), a.shape().begin() + first);
  shape.push_back(extent_product(a.shape(), first, last + 1));
  for (int axis = last + 1; axis < a.ndim(); ++axis) shape.push_back(a.shape()[axis]);
  return reshaped("flatten", a, shape, s);
}

array unflatten(const array& a, int axis, Shape shape, Where s) {
  axis = checked_axis("unflatten", axis, a.ndim());
  if (shape.empty()) fail("unflatten", "The shape needs at least one extent.");
  Shape result(a.shape().begin(), a.shape().begin() + axis);
  for (const int64_t extent : inferred("unflatten", std::move(shape), a.shape()[axis])) {
    result.push_back(extent);
  }
  while (++axis < a.ndim()) result.push_back(a.shape()[axis]);
  return reshaped("unflatten", a, result, s);
}

array squeeze(const array& a, const std::vector<int>& axes, Where s) {
  const auto dropped = axis_flags("squeeze", axes, a.ndim());
  Shape shape;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    const int64_t extent = a.shape()[axis];
    if (!dropped[axis]) shape.push_back(extent);
    if (dropped[axis] && extent != 1) fail("squeeze", "Axis {} has size {}, not 1.", axis, extent);
  }
  return reshaped("squeeze", a, shape, s);
}

array squeeze(const array& a, int axis, Where s) { return squeeze(a, std::vector{axis}, s); }

array squeeze(const array& a, Where s) {
  Shape shape;
  std::ranges::copy_if(a.shape(), std::back_inserter(shape), [](int64_t n) { return n != 1; });
  return reshaped("squeeze", a, shape, s);
}

array expand_dims(const array& a, const std::vector<int>& axes, Where s) {
  Shape shape;
  const int64_t* extent = a.shape().begin();
  for (const bool added :
       axis_flags("expand_dims", axes, a.ndim() + static_cast<int>(axes.size()))) {
    shape.push_back(added ? 1 : *extent++);
  }
  return reshaped("expand_dims", a, shape, s);
}

array expand_dims(const array& a, int axis, Where s) {
  return expand_dims(a, std::vector{axis}, s);
}

array transpose(const array& a, const std::vector<int>& axes, Where s) {
  if (std::ssize(axes) != a.ndim()) {
    fail("transpose", "Got {} axes for an array with {} dimensions.", axes.size(), a.ndim());
  }
  axis_flags("transpose", axes, a.ndim());
  Axes order;
  for (const int axis : axes) order.push_back(axis < 0 ? axis + a.ndim() : axis);
  return permuted(a, order, s);
}

array transpose(const array& a, Where s) {
  Axes order = own_order(a);
  std::ranges::reverse(order);
  return permuted(a, order, s);
}

array swapaxes(const array& a, int axis1, int axis2, Where s) {
  Axes order = own_order(a);
  std::swap(order[checked_axis("swapaxes", axis1, a.ndim())],
            order[checked_axis("swapaxes", axis2, a.ndim())]);
  return permuted(a, order, s);
}

array moveaxis(const array& a, int source, int destination, Where s) {
  source = checked_axis("moveaxis", source, a.ndim());
  destination = checked_axis("moveaxis", destination, a.ndim());
  Axes order = own_order(a);
  order.erase(order.begin() + source);
  order.insert(order.begin() + destination, source);
  return permuted(a, order, s);
}

array broadcast_to(const array& a, const Shape& shape, Where s) {
  if (a.shape().size() > shape.size()) {
    fail("broadcast_to", "Shape {} has more dimensions than {}.", to_string(a.shape()),
         to_string(shape));
  }
  return broadcast_values("broadcast_to", a, shape, to_stream(s));
}

std::vector<array> broadcast_arrays(const std::vector<array>& arrays, Where s) {
  Shape shape;
  for (const array& a : arrays) shape = broadcast_shapes("broadcast_arrays", shape, a.shape());
  std::vector<array> results;
  results.reserve(arrays.size());
  for (const array& a : arrays) results.push_back(broadcast_to(a, shape, s));
  return results;
}

Ranges full_ranges(const array& a) {
  Ranges ranges;
  for (const int64_t extent : a.shape()) ranges.push_back({0, extent, 1});
  return ranges;
}

Ranges clamp_slices(std::string_view op, const array& a, const Shape& start, const Shape& stop,
                    const Shape& strides) {
  const size_t rank = a.ndim();
  if (start.size() != rank || stop.size() != rank || strides.size() != rank) {
    fail(op, "Start {}, stop {} and strides {} need one entry for each of {} dimensions.",
         to_string(start), to_string(stop), to_string(strides), rank);
  }
  Ranges ranges;
  for (size_t axis = 0; axis < rank; ++axis) {
    ranges.push_back(clamp_slice(op, {start[axis], stop[axis], strides[axis]}, a.shape()[axis]));
  }
  return ranges;
}

array slice_ranges(const array& a, const Ranges& ranges, Stream stream) {
  Restride view{own_order(a), {}, {}};
  Shape shape;
  for (const auto& [start, count, step] : ranges) {
    view.start.push_back(start);
    view.steps.push_back(step);
    shape.push_back(count);
  }
  return make_array("slice", std::move(view), shape, a.dtype(), stream, a);
}

array slice(const array& a, const Shape& start, const Shape& stop, const Shape& strides, Where s) {
  return slice_ranges(a, clamp_slices("slice", a, start, stop, strides), to_stream(s));
}

array slice(const array& a, const Shape& start, const Shape& stop, Where s) {
  return slice(a, start, stop, Shape(a.ndim(), 1), s);
}

array flip(const array& a, const std::vector<int>& axes, Where s) {
  const auto flipped = axis_flags("flip", axes, a.ndim());
  Ranges ranges = full_ranges(a);
  for (int axis = 0; axis < a.ndim(); ++axis) {
    if (flipped[axis]) ranges[axis] = clamp_slice("flip", {.step = -1}, a.shape()[axis]);
  }
  return slice_ranges(a, ranges, to_stream(s));
}

std::vector<array> split(const array& a, const Shape& indices, int axis, Where s) {
  axis = checked_axis("split", axis, a.ndim());
  Ranges ranges = full_ranges(a);
  std::vector<array> pieces;
  for (size_t i = 0; i <= indices.size(); ++i) {
    const Slice bounds{i > 0 ? indices[i - 1] : 0, i < indices.size() ? indices[i] : INT64_MAX};
    ranges[axis] = clamp_slice("split", bounds, a.shape()[axis]);
    pieces.push_back(slice_ranges(a, ranges, to_stream(s)));
  }
  return pieces;
}

std::vector<array> split(const array& a, int64_t sections, int axis, Where s) {
  const int64_t extent = a.shape()[checked_axis("split", axis, a.ndim())];
  if (sections <= 0 || sections > INT32_MAX || extent % sections != 0) {
    fail("split", "Axis {} of size {} does not divide into {} equal parts.", axis, extent,
         sections);
  }
  Shape indices;
  for (int64_t i = 1; i < sections; ++i) indices.push_back(i * (extent / sections));
  return split(a, indices, axis, s);
}

array slice_axis(const array& a, int axis, const Slice& slice, Stream stream) {
  Ranges ranges = full_ranges(a);
  ranges[axis] = clamp_slice("slice", slice, a.shape()[axis]);
  return slice_ranges(a, ranges, stream);
}

array as_strided(const array& a, const Shape& shape, const Strides& strides, int64_t offset,
                 Where s) {
  if (shape.size() != strides.size()) {
    fail("as_strided", "Strides {} do not match shape {}.", to_string(strides), to_string(shape));
  }
  if (checked_size("as_strided", shape, a.dtype()) > 0) {
    const auto too_long = [&](int64_t extent, int64_t stride) {
      const __int128_t reach = __int128_t{extent - 1} * stride;
      return reach >= a.size() || -reach >= a.size();
    };
    const bool overflows = !std::ranges::equal(shape, strides, std::not_fn(too_long));
    const auto [first, last] =
        overflows ? std::pair<int64_t, int64_t>() : offset_range(shape, strides);
    if (overflows || offset < -first || offset >= a.size() - last) {
      fail("as_strided", "Shape {} with strides {} and offset {} leaves an array of {} elements.",
           to_string(shape), to_string(strides), offset, a.size());
    }
  }
  return make_array("as_strided", Reinterpret{strides, offset}, shape, a.dtype(), to_stream(s), a);
}

array view(const array& a, Dtype dtype, Where s) {
  if (dtype == a.dtype()) return a;
  if (dtype == bool_) return astype(view(a, uint8, s), bool_, s);  // A bool's byte is 0 or 1.
  Shape shape = a.shape();
  const auto from = static_cast<int64_t>(a.itemsize());
  const auto to = static_cast<int64_t>(size_of(dtype));
  if (from != to) {
    if (shape.empty() || shape.back() * from % to != 0) {
      fail("view", "The last axis of shape {} in {} is not a whole number of {}.", to_string(shape),
           to_string(a.dtype()), to_string(dtype));
    }
    shape.back() = shape.back() * from / to;
  }
  return make_array("view", Reinterpret{row_major_strides(shape), 0}, shape, dtype, to_stream(s),
                    a);
}

array contiguous(const array& a, Where s) {
  return make_array("contiguous", Reinterpret{row_major_strides(a.shape()), 0}, a.shape(),
                    a.dtype(), to_stream(s), a);
}

array copy(const array& a, Where s) {
  array snapshot = slice_ranges(a, full_ranges(a), to_stream(s));
  if (a.node()->as<Leaf>() != nullptr && a.node()->buffer->loans > 0) snapshot.eval();
  return snapshot;
}

}  // namespace wootz
