#pragma once

#include <optional>
#include <utility>

#include "wootz/array.h"

// What a bool array picks, in row-major order. Where the result's size depends on the mask, the
// mask is evaluated at the call.
namespace wootz {

/// The number of true elements, as a pending scalar: int32 if the mask's size fits, else int64.
array count_true(const char* op, const array& mask, Stream stream);

/// The flat positions of the true elements, in the dtype of `count_true`. With `slots`, there are
/// that many: the first, padded with the mask's size. `extra` more slots follow.
array true_positions(const char* op, const array& mask, std::optional<int64_t> slots, Stream stream,
                     int64_t extra = 0);

/// The elements of `a` under a mask of the same shape.
array masked_elements(const char* op, const array& a, const array& mask, Stream stream);

/// The first element and the length of each run of a vector, where a mask says that one starts. The
/// mask's first element is true.
std::pair<array, array> masked_runs(const char* op, const array& a, const array& mask,
                                    Stream stream);

/// `a` with the first of `values`, a vector of its dtype, under a mask of the same shape.
array place_under_mask(const char* op, const array& a, const array& mask, const array& values,
                       Stream stream);

}  // namespace wootz
