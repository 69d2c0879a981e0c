#pragma once

#include <optional>

#include "core/node.h"
#include "plan/stage.h"

// Stride arithmetic: views, loop order and the collapsing of axes.
namespace wootz::plan {

/// Strides over `from`, as strides over a shape of `rank` axes that `from` broadcasts to.
Strides broadcast_strides(const Shape& from, const Strides& strides, size_t rank);

/// Strides that read the same row-major sequence in the shape `to`, if there are any.
std::optional<Strides> reshaped_strides(const Shape& from, const Strides& strides, const Shape& to);

/// Whether a row-major walk of `shape` reads consecutive elements, each `repeat` times in a row.
bool walks_in_order(const Shape& shape, const Strides& strides, int64_t repeat);

/// Narrows `operand` to the view that `restride` describes.
void apply(const Restride& restride, Operand& operand);

/// The axes longer than 1, from the largest stride to the smallest.
Axes memory_order(const Shape& shape, const Strides& strides);

/// The axes longer than 1, in the memory order that all of a stage's unbroadcast inputs share, or
/// else in their own order.
Axes common_order(const Stage& stage);

/// The strides of a dense array whose axes lie in `order`; the others have extent 1.
Strides dense_strides(const Shape& shape, const Axes& order);

/// Puts a stage's axes in `order`, dropping the others, and merges neighbours that every operand
/// walks as one. No merge crosses a position of `order` whose bit is set in `breaks`.
void collapse(Stage& stage, const Axes& order, uint64_t breaks = 0);

}  // namespace wootz::plan
