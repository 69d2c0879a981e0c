#pragma once

#include <vector>

#include "wootz/array.h"

// Reductions and scans. 16-bit floats accumulate in float32.
namespace wootz {

#define WOOTZ_REDUCTION(name)                                                                    \
  array name(const array& a, const std::vector<int>& axes, bool keepdims = false, Where s = {}); \
  array name(const array& a, int axis, bool keepdims = false, Where s = {});                     \
  array name(const array& a, bool keepdims = false, Where s = {});
WOOTZ_REDUCTION(sum)
WOOTZ_REDUCTION(prod)
WOOTZ_REDUCTION(mean)
WOOTZ_REDUCTION(min)
WOOTZ_REDUCTION(max)
WOOTZ_REDUCTION(any)
WOOTZ_REDUCTION(all)
#undef WOOTZ_REDUCTION

/// The position of the first extreme value, or of the first NaN. With no axis, in the flat array.
array argmin(const array& a, int axis, bool keepdims = false, Where s = {});
array argmin(const array& a, bool keepdims = false, Where s = {});
array argmax(const array& a, int axis, bool keepdims = false, Where s = {});
array argmax(const array& a, bool keepdims = false, Where s = {});

array cumsum(const array& a, int axis, bool reverse = false, bool inclusive = true, Where s = {});
array cumprod(const array& a, int axis, bool reverse = false, bool inclusive = true, Where s = {});
array cummin(const array& a, int axis, bool reverse = false, bool inclusive = true, Where s = {});
array cummax(const array& a, int axis, bool reverse = false, bool inclusive = true, Where s = {});

}  // namespace wootz
