#include "ops/selection.h"

namespace wootz {
namespace {

// Builds a Gather node, whose index inputs must share one dtype.
array lookup(Gather gather, const array& source, const std::vector<array>& indices,
             const Shape& shape, Dtype dtype, Stream stream) {
  Dtype index_dtype = indices[0].dtype();
  for (const array& index : indices) index_dtype = promote_types(index_dtype, index.dtype());
  const char* op = gather.caller;
  array result = make_array(op, std::move(gather), shape, dtype, stream, source);
  for (const array& index : indices) {
    result.node()->inputs.push_back(astype(index, index_dtype, stream));
  }
  return result;
}

void check_not_empty(const array& a, const Selection& selection) {
  if (a.size() > 0) return;
  fail<std::out_of_range>(selection.op, "Every index is out of range for the empty shape {}.",
                          to_string(a.shape()));
}

// The index array that names the elements of a walked axis.
array walk_indices(const Selection::Axis& axis, size_t rank, Stream stream) {
  const auto [start, count, step] = axis.range;
  Shape shape(rank, 1);
  shape[axis.walker] = count;
  const Dtype dtype = signed_index_dtype(std::max(start, start + count * step));
  return reshape(integer_range(start, start + count * step, step, dtype, stream), shape, stream);
}

// Reshapes to [outer, count, inner]. A run of axes along which `a` does not vary keeps extent 1,
// unless it is the middle one and that is wanted whole.
array three_runs(const array& a, const Shape& shape, size_t first, size_t last, bool whole_middle,
                 Stream stream) {
  Shape spread = a.shape();
  while (spread.size() < shape.size()) spread.insert(spread.begin(), 1);
  Shape runs;
  const size_t bounds[] = {0, first, last, shape.size()};
  for (int run = 0; run < 3; ++run) {
    if (extent_product(spread, bounds[run], bounds[run + 1]) != 1 || (run == 1 && whole_middle)) {
      std::copy(shape.begin() + bounds[run], shape.begin() + bounds[run + 1],
                spread.begin() + bounds[run]);
    }
    runs.push_back(extent_product(spread, bounds[run], bounds[run + 1]));
  }
  return reshape(broadcast_values("scatter", a, spread, stream), runs, stream);
}

}  // namespace

array placed_index(std::string_view op, const array& index, size_t before, size_t after,
                   Stream stream) {
  if (!is_integer(index.dtype())) {
    fail(op, "Indices must be integers, not {}.", to_string(index.dtype()));
  }
  Shape shape(before, 1);
  for (const int64_t extent : index.shape()) shape.push_back(extent);
  shape.resize(shape.size() + after, 1);
  // A huge uint64 must stay out of range, and not wrap to a negative index.
  const array usable = index.dtype() == uint64
                           ? astype(minimum(index, array(INT64_MAX, uint64), stream), int64, stream)
                       : index.itemsize() < 4 ? astype(index, int32, stream)
                                              : index;
  return reshape(usable, shape, stream);
}

array read(const array& a, const Selection& selection, Stream stream) {
  if (checked_size(selection.op, selection.shape, a.dtype()) == 0) {
    return zeros(selection.shape, a.dtype(), stream);
  }
  check_not_empty(a, selection);
  Gather gather{{}, Axes(selection.shape.size(), -1), false, selection.op};
  Ranges ranges = full_ranges(a);
  std::vector<array> indices;
  bool sliced = false;
  for (int i = 0; i < a.ndim(); ++i) {
    const Selection::Axis& axis = selection.axes[i];
    if (axis.index) {
      gather.axes.push_back(i);
      indices.push_back(*axis.index);
      continue;
    }
    gather.walks[axis.walker] = i;
    ranges[i] = axis.range;
    sliced |= axis.range.start != 0 || axis.range.step != 1;
  }
  return lookup(std::move(gather), sliced ? slice_ranges(a, ranges, stream) : a, indices,
                selection.shape, a.dtype(), stream);
}

// Axes at either end that are walked whole, and in order, are the scatter's outer and inner runs.
// Those in between are located as one flat axis, so the target is updated where it lies.
array write(const array& a, const Selection& selection, const array& values, Combine combine,
            Stream stream) {
  const char* op = selection.op;
  const Shape& shape = selection.shape;
  if (broadcast_values(op, values, shape, stream).size() == 0) return a;
  check_not_empty(a, selection);

  const auto walks_whole = [&](size_t axis, size_t walker) {
    const Selection::Axis& each = selection.axes[axis];
    return !each.index && each.walker == static_cast<int>(walker) &&
           each.range.count == a.shape()[axis] && each.range.step == 1;
  };
  size_t first = 0;
  size_t inner = 0;
  while (walks_whole(first, first)) ++first;
  while (walks_whole(a.ndim() - 1 - inner, shape.size() - 1 - inner)) ++inner;
  const size_t last = a.ndim() - inner;
  const Shape middle(a.shape().begin() + first, a.shape().begin() + last);
  const int64_t slots = extent_product(middle, 0, middle.size());

  std::vector<array> indices;
  Gather locate{{}, Axes(shape.size(), -1), true, op};
  Shape located;
  for (size_t i = first; i < last; ++i) {
    const Selection::Axis& axis = selection.axes[i];
    indices.push_back(axis.index ? *axis.index : walk_indices(axis, shape.size(), stream));
    locate.axes.push_back(static_cast<int>(i - first));
    located = broadcast_shapes(op, located, indices.back().shape());
  }
  const array index = indices.size() == 1
                          ? indices[0]
                          : lookup(std::move(locate), zeros(middle, bool_, stream), indices,
                                   located, signed_index_dtype(slots), stream);

  const Shape target{extent_product(a.shape(), 0, first), slots,
                     extent_product(a.shape(), last, a.ndim())};
  const size_t end = shape.size() - inner;
  const Shape& given = values.shape();
  const Shape trimmed(given.end() - std::min(given.size(), shape.size()), given.end());
  const array updates = reshape(astype(values, a.dtype(), stream), trimmed, stream);
  return reshape(
      make_array(op, Scatter{combine, op}, target, a.dtype(), stream, reshape(a, target, stream),
                 three_runs(index, shape, first, end, true, stream),
                 three_runs(updates, shape, first, end, false, stream)),
      a.shape(), stream);
}

array write_flat(const char* op, const array& a, const array& indices, const array& values,
                 Combine combine, Stream stream) {
  if (indices.size() == 0) return a;
  const auto column = [stream](const array& x) { return reshape(x, {1, x.size(), 1}, stream); };
  return reshape(make_array(op, Scatter{combine, op}, {1, a.size(), 1}, a.dtype(), stream,
                            column(a), column(indices), column(astype(values, a.dtype(), stream))),
                 a.shape(), stream);
}

}  // namespace wootz
