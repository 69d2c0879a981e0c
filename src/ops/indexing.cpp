#include "wootz/indexing.h"

#include "ops/masks.h"
#include "ops/selection.h"

namespace wootz {
namespace {

const array* mask_of(const Index& index) {
  const auto* mask = std::get_if<array>(&index);
  return mask != nullptr && mask->dtype() == bool_ ? mask : nullptr;
}

int axes_used(const Index& index) {
  if (const array* mask = mask_of(index)) return mask->ndim();
  return std::holds_alternative<NewAxis>(index) || std::holds_alternative<Ellipsis>(index) ? 0 : 1;
}

void check_mask(const char* op, const array& mask, const Shape& shape, size_t axis) {
  if (std::equal(mask.shape().begin(), mask.shape().end(), shape.begin() + axis)) return;
  fail<std::out_of_range>(op, "A mask of shape {} does not match shape {} from axis {}.",
                          to_string(mask.shape()), to_string(shape), axis);
}

// An index expression, matched to the axes of an array.
class Expression {
 public:
  Expression(const char* op, const array& a, const std::vector<Index>& indices, Stream stream)
      : stream_(stream), selection_{op, {}, {}} {
    int used = 0;
    for (const Index& index : indices) used += axes_used(index);
    if (used > a.ndim()) {
      fail(op, "Got {} indices for an array with {} dimensions.", used, a.ndim());
    }
    advanced_ =
        std::ranges::any_of(indices, [](auto& i) { return std::holds_alternative<array>(i); });
    int spare = a.ndim() - used;
    bool had_ellipsis = false;
    for (const Index& index : indices) {
      if (std::holds_alternative<Ellipsis>(index)) {
        if (std::exchange(had_ellipsis, true)) fail(op, "An index can have only one ellipsis.");
        note_basic();
        for (; spare > 0; --spare) add(a, Slice());
      } else {
        std::visit([&](const auto& each) { add(a, each); }, index);
      }
    }
    for (; spare > 0; --spare) add(a, Slice());
    if (advanced_) place_arrays();
  }

  // The shape to give the array first: a mask's axes are merged into one.
  const Shape& source_shape() const { return source_; }
  bool advanced() const { return advanced_; }
  const Selection& selection() const { return selection_; }

  Ranges ranges() const {
    Ranges ranges;
    for (const Selection::Axis& axis : selection_.axes) ranges.push_back(axis.range);
    return ranges;
  }

 private:
  void add(const array& /*a*/, Ellipsis /*ellipsis*/) {}

  void add(const array& /*a*/, NewAxis /*axis*/) {
    note_basic();
    selection_.shape.push_back(1);
  }

  void add(const array& a, const Slice& slice) {
    note_basic();
    const Range range = clamp_slice(selection_.op, slice, next_axes(a, 1));
    selection_.axes.push_back({{}, range, static_cast<int>(selection_.shape.size())});
    selection_.shape.push_back(range.count);
  }

  void add(const array& a, int64_t index) {
    const int64_t extent = next_axes(a, 1);
    if (index < -extent || index >= extent) fail_index(selection_.op, index, extent);
    if (index < 0) index += extent;
    if (advanced_) return add_array(array(index, signed_index_dtype(index)));
    selection_.axes.push_back({{}, {index, 1, 1}});
  }

  void add(const array& a, const array& index) {
    if (index.dtype() == bool_) check_mask(selection_.op, index, a.shape(), axis_);
    next_axes(a, axes_used(index));
    add_array(index.dtype() == bool_ ? true_positions(selection_.op, index, {}, stream_) : index);
  }

  int64_t next_axes(const array& a, int count) {
    source_.push_back(extent_product(a.shape(), axis_, axis_ + count));
    axis_ += count;
    return source_.back();
  }

  // The arrays' common axes stand where the first array does, or first if the arrays are apart.
  void add_array(array index) {
    if (position_ < 0) position_ = static_cast<int>(selection_.shape.size());
    if (interrupted_) position_ = 0;
    common_ = broadcast_shapes(selection_.op, common_, index.shape());
    selection_.axes.push_back({std::move(index)});
  }
  void note_basic() { interrupted_ = position_ >= 0; }

  void place_arrays() {
    Shape& shape = selection_.shape;
    const size_t after = shape.size() - position_;
    for (Selection::Axis& axis : selection_.axes) {
      if (axis.walker >= position_) axis.walker += static_cast<int>(common_.size());
      if (!axis.index) continue;
      axis.index = placed_index(selection_.op, *axis.index,
                                position_ + common_.size() - axis.index->ndim(), after, stream_);
    }
    for (size_t i = 0; i < common_.size(); ++i)
      shape.insert(shape.begin() + position_ + i, common_[i]);
  }

  Stream stream_;
  Selection selection_;
  Shape source_;
  Shape common_;
  size_t axis_ = 0;
  int position_ = -1;
  bool interrupted_ = false;
  bool advanced_;
};

array combined(Combine combine, const array& old, const array& values, Stream stream) {
  switch (combine) {
    case Combine::add:
      return add(old, values, stream);
    case Combine::multiply:
      return multiply(old, values, stream);
    case Combine::minimum:
      return minimum(old, values, stream);
    case Combine::maximum:
      return maximum(old, values, stream);
    default:
      return values;
  }
}

}  // namespace

array index(const array& a, const std::vector<Index>& indices, Where s) {
  const Stream stream = to_stream(s);
  const array* mask = indices.size() == 1 ? mask_of(indices[0]) : nullptr;
  if (mask != nullptr && mask->shape() == a.shape()) {
    return masked_elements("index", a, *mask, stream);
  }
  const Expression expression("index", a, indices, stream);
  const Selection& selection = expression.selection();
  if (expression.advanced()) {
    return read(reshape(a, expression.source_shape(), stream), selection, stream);
  }
  const size_t rank = selection.shape.size();
  Restride view{Axes(rank, -1), Shape(rank, 1), {}};
  for (int i = 0; i < a.ndim(); ++i) {
    const auto& [index, range, walker] = selection.axes[i];
    view.start.push_back(range.start);
    if (walker < 0) continue;
    view.axes[walker] = i;
    view.steps[walker] = range.step;
  }
  return make_array("index", std::move(view), selection.shape, a.dtype(), stream, a);
}

array index_update(const array& a, const std::vector<Index>& indices, const array& values,
                   Combine combine, Where s) {
  const char* op = "index_update";
  const Stream stream = to_stream(s);
  array updates = astype(values, a.dtype(), stream);

  // One value under one mask is a select, and needs no count of the mask.
  const array* mask = indices.size() == 1 ? mask_of(indices[0]) : nullptr;
  if (mask != nullptr && mask->ndim() <= a.ndim() && values.size() == 1) {
    check_mask(op, *mask, a.shape(), 0);
    Shape shape = mask->shape();
    shape.resize(a.ndim(), 1);
    return where(reshape(*mask, shape, stream),
                 combined(combine, a, reshape(updates, {}, stream), stream), a, stream);
  }

  // As in MLX, a mask takes as many of the values as it needs.
  const auto keep_first = [&](int64_t count) {
    if (updates.shape()[0] > count) updates = index(updates, {Slice{0, count}}, stream);
  };
  if (mask != nullptr && mask->shape() == a.shape() && updates.ndim() == 1) {
    if (combine == Combine::assign) return place_under_mask(op, a, *mask, updates, stream);
    const array places = true_positions(op, *mask, {}, stream);
    keep_first(places.size());
    return write_flat(op, a, places, broadcast_values(op, updates, places.shape(), stream), combine,
                      stream);
  }

  const Expression expression(op, a, indices, stream);
  const Selection& selection = expression.selection();
  if (mask != nullptr && updates.shape().size() == selection.shape.size()) {
    keep_first(selection.shape[0]);
  }
  if (expression.advanced()) {
    const array target = reshape(a, expression.source_shape(), stream);
    return reshape(write(target, selection, updates, combine, stream), a.shape(), stream);
  }
  const Ranges ranges = expression.ranges();
  const array old = slice_ranges(a, ranges, stream);
  array window =
      reshape(broadcast_values(op, updates, selection.shape, stream), old.shape(), stream);
  // Stored apart first, so that the slice of `a` is dropped and `a` can be updated in place.
  if (combine != Combine::assign)
    window = contiguous(combined(combine, old, window, stream), stream);
  return update_ranges(op, a, ranges, window, stream);
}

}  // namespace wootz
