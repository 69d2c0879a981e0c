#include "plan/layout.h"

#include <cstdlib>

namespace wootz::plan {
namespace {

Axes long_axes(const Shape& shape) {
  Axes axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) axes.push_back(static_cast<int>(axis));
  }
  return axes;
}

}  // namespace

Strides broadcast_strides(const Shape& from, const Strides& strides, size_t rank) {
  Strides result(rank, 0);
  for (size_t back = 1; back <= std::min(rank, from.size()); ++back) {
    if (from[from.size() - back] != 1) result[rank - back] = strides[from.size() - back];
  }
  return result;
}

std::optional<Strides> reshaped_strides(const Shape& from, const Strides& strides,
                                        const Shape& to) {
  // From the innermost axis out, the new axes divide up runs of evenly spaced elements.
  Strides result(to.size(), 0);
  size_t source = from.size();
  int64_t run = 1;  // What is left of the current run.
  int64_t stride = 1;
  for (size_t axis = to.size(); axis-- > 0;) {
    while (run % to[axis] != 0) {
      --source;
      if (from[source] == 1) continue;
      if (run == 1) stride = strides[source];
      if (strides[source] != stride * run) return std::nullopt;
      run *= from[source];
    }
    result[axis] = stride;
    stride *= to[axis];
    run /= to[axis];
  }
  return result;
}

bool walks_in_order(const Shape& shape, const Strides& strides, int64_t repeat) {
  int64_t inside = 1;
  for (size_t axis = shape.size(); axis-- > 0; inside *= shape[axis]) {
    if (shape[axis] == 1) continue;
    const bool repeats = inside < repeat;
    if (repeats && repeat % (inside * shape[axis]) != 0) return false;
    if (strides[axis] != (repeats ? 0 : inside / repeat)) return false;
  }
  return true;
}

void apply(const Restride& restride, Operand& operand) {
  for (size_t axis = 0; axis < restride.start.size(); ++axis) {
    operand.offset += restride.start[axis] * operand.strides[axis];
  }
  Strides strides(restride.axes.size(), 0);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const int source = restride.axes[axis];
    if (source >= 0) strides[axis] = operand.strides[source] * restride.steps[axis];
  }
  operand.strides = std::move(strides);
}

Axes memory_order(const Shape& shape, const Strides& strides) {
  Axes order = long_axes(shape);
  std::sort(order.begin(), order.end(), [&](int a, int b) {
    return std::pair(std::abs(strides[a]), b) > std::pair(std::abs(strides[b]), a);
  });
  return order;
}

Axes common_order(const Stage& stage) {
  Axes own = long_axes(stage.shape);
  if (own.size() < 2) return own;
  std::optional<Axes> common;
  for (const Operand& input : stage.inputs) {
    if (std::ranges::any_of(own, [&](int axis) { return input.strides[axis] == 0; })) continue;
    Axes order = memory_order(stage.shape, input.strides);
    if (order == own || (common && order != *common)) return own;
    common = std::move(order);
  }
  return common.value_or(own);
}

Strides dense_strides(const Shape& shape, const Axes& order) {
  Strides strides(shape.size(), 1);
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
  return strides;
}

void collapse(Stage& stage, const Axes& order, uint64_t breaks) {
  if (stage.shape.size() == 1 && order.size() == 1) return;
  Shape shape;
  Axes innermost;  // Of the old axes that each new one covers.
  for (size_t i = 0; i < order.size(); ++i) {
    const int axis = order[i];
    const auto continues = [&](const Operand& operand) {
      return operand.strides[innermost.back()] == operand.strides[axis] * stage.shape[axis];
    };
    if (i > 0 && (breaks >> i & 1) == 0 && std::ranges::all_of(stage.inputs, continues) &&
        std::ranges::all_of(stage.outputs, continues)) {
      shape.back() *= stage.shape[axis];
      innermost.back() = axis;
    } else {
      shape.push_back(stage.shape[axis]);
      innermost.push_back(axis);
    }
  }
  const auto narrow = [&](Operand& operand) {
    Strides strides;
    for (const int axis : innermost) strides.push_back(operand.strides[axis]);
    if (strides.empty()) strides.push_back(1);
    operand.strides = std::move(strides);
  };
  std::ranges::for_each(stage.inputs, narrow);
  std::ranges::for_each(stage.outputs, narrow);
  if (shape.empty()) shape.push_back(1);
  stage.shape = std::move(shape);
}

}  // namespace wootz::plan
