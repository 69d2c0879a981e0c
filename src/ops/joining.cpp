#include "ops/views.h"

namespace wootz {
namespace {

// Repeats each axis as a whole (`outside`), or each of its elements, by way of a broadcast.
array repeated(std::string_view op, const array& a, const Shape& repeats, bool outside, Where s) {
  Restride view;
  Shape spread;
  Shape shape;
  const auto add_axis = [&](int source, int64_t extent) {
    if (extent == 1) return;
    view.axes.push_back(source);
    view.steps.push_back(1);
    spread.push_back(extent);
  };
  for (int axis = 0; axis < a.ndim(); ++axis) {
    if (repeats[axis] < 0) fail(op, "Cannot repeat {} times.", repeats[axis]);
    if (outside) add_axis(-1, repeats[axis]);
    add_axis(axis, a.shape()[axis]);
    if (!outside) add_axis(-1, repeats[axis]);
  }
  const array all = make_array(op, std::move(view), spread, a.dtype(), to_stream(s), a);
  for (int axis = 0; axis < a.ndim(); ++axis) shape.push_back(a.shape()[axis] * repeats[axis]);
  return reshape(all, shape, s);
}

}  // namespace

array concatenate(const std::vector<array>& arrays, int axis, Where s) {
  if (arrays.empty()) fail("concatenate", "There are no arrays to join.");
  if (arrays.size() == 1 && arrays[0].ndim() == 0) return arrays[0];
  axis = checked_axis("concatenate", axis, arrays[0].ndim());
  Shape shape = arrays[0].shape();
  Dtype dtype = arrays[0].dtype();
  int64_t total = 0;
  for (const array& a : arrays) {
    if (a.shape().size() == shape.size()) shape[axis] = a.shape()[axis];
    if (a.shape() != shape) {
      fail("concatenate", "Shapes {} and {} must differ only along axis {}.",
           to_string(arrays[0].shape()), to_string(a.shape()), axis);
    }
    if (__builtin_add_overflow(total, shape[axis], &total)) total = INT64_MAX;
    dtype = promote_types(dtype, a.dtype());
  }
  if (arrays.size() == 1) return arrays[0];
  shape[axis] = total;
  array result = make_array("concatenate", Concatenate{axis}, shape, dtype, to_stream(s));
  for (const array& a : arrays) result.node()->inputs.push_back(astype(a, dtype, s));
  return result;
}

array concatenate(const std::vector<array>& arrays, Where s) {
  std::vector<array> flat;
  flat.reserve(arrays.size());
  for (const array& a : arrays) flat.push_back(flatten(a, 0, -1, s));
  return concatenate(flat, 0, s);
}

array stack(const std::vector<array>& arrays, int axis, Where s) {
  if (arrays.empty()) fail("stack", "There are no arrays to stack.");
  axis = checked_axis("stack", axis, arrays[0].ndim() + 1);
  std::vector<array> layers;
  layers.reserve(arrays.size());
  for (const array& a : arrays) {
    if (a.shape() != arrays[0].shape()) {
      fail("stack", "Shapes {} and {} differ.", to_string(arrays[0].shape()), to_string(a.shape()));
    }
    layers.push_back(expand_dims(a, axis, s));
  }
  return concatenate(layers, axis, s);
}

array repeat(const array& a, int64_t repeats, int axis, Where s) {
  Shape counts(a.ndim(), 1);
  counts[checked_axis("repeat", axis, a.ndim())] = repeats;
  return repeated("repeat", a, counts, false, s);
}

array tile(const array& a, const Shape& repeats, Where s) {
  Shape counts = repeats;
  Shape shape = a.shape();
  while (counts.size() < shape.size()) counts.insert(counts.begin(), 1);
  while (shape.size() < counts.size()) shape.insert(shape.begin(), 1);
  return repeated("tile", reshape(a, shape, s), counts, true, s);
}

array update_ranges(std::string_view op, const array& a, const Ranges& ranges, const array& update,
                    Stream stream) {
  SliceUpdate window;
  Shape shape;
  for (const auto& [start, count, step] : ranges) {
    window.start.push_back(start);
    window.steps.push_back(step);
    shape.push_back(count);
  }
  array values = broadcast_values(op, astype(update, a.dtype(), stream), shape, stream);
  if (values.size() == 0) return a;
  return make_array(op, std::move(window), a.shape(), a.dtype(), stream, a, std::move(values));
}

array slice_update(const array& a, const array& update, const Shape& start, const Shape& stop,
                   const Shape& strides, Where s) {
  return update_ranges("slice_update", a, clamp_slices("slice_update", a, start, stop, strides),
                       update, to_stream(s));
}

array slice_update(const array& a, const array& update, const Shape& start, const Shape& stop,
                   Where s) {
  return slice_update(a, update, start, stop, Shape(a.ndim(), 1), s);
}

}  // namespace wootz
