#pragma once

#include <utility>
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
WOOTZ_REDUCTION(logsumexp)
WOOTZ_REDUCTION(median)
#undef WOOTZ_REDUCTION

/// `min` and `max`.
std::pair<array, array> minmax(const array& a, const std::vector<int>& axes, bool keepdims = false,
                               Where s = {});
std::pair<array, array> minmax(const array& a, int axis, bool keepdims = false, Where s = {});
std::pair<array, array> minmax(const array& a, bool keepdims = false, Where s = {});

/// The squared distances from the mean, summed and divided by their number less `ddof`.
array var(const array& a, const std::vector<int>& axes, bool keepdims = false, int ddof = 0,
          Where s = {});
array var(const array& a, int axis, bool keepdims = false, int ddof = 0, Where s = {});
array var(const array& a, bool keepdims = false, int ddof = 0, Where s = {});

/// The square root of `var`.
array std(const array& a, const std::vector<int>& axes, bool keepdims = false, int ddof = 0,
          Where s = {});
array std(const array& a, int axis, bool keepdims = false, int ddof = 0, Where s = {});
array std(const array& a, bool keepdims = false, int ddof = 0, Where s = {});

/// `exp(a) / sum(exp(a))`, without overflow. It is as `precise` asks whether that is set or not.
array softmax(const array& a, const std::vector<int>& axes, bool precise = false, Where s = {});
array softmax(const array& a, int axis, bool precise = false, Where s = {});
array softmax(const array& a, bool precise = false, Where s = {});

/// The position of the first extreme value, or of the first NaN. With no axis, in the flat array.
array argmin(const array& a, int axis, bool keepdims = false, Where s = {});
array argmin(const array& a, bool keepdims = false, Where s = {});
array argmax(const array& a, int axis, bool keepdims = false, Where s = {});
array argmax(const array& a, bool keepdims = false, Where s = {});

array cumsum(const array& a, int axis, bool reverse = false, bool inclusive = true, Where s = {});
array cumprod(const array& a, int axis, bool reverse = false, bool inclusive = true, Where s = {});
array cummin(const array& a, int axis, bool reverse = false, bool inclusive = true, Where s = {});
array cummax(const array& a, int axis, bool reverse = false, bool inclusive = true, Where s = {});
array logcumsumexp(const array& a, int axis, bool reverse = false, bool inclusive = true,
                   Where s = {});

}  // namespace wootz
