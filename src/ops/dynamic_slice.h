#pragma once

#include "wootz/ops.h"

// Blocks that start at `start` along `axes`, and at 0 along the others. `start` need not be
// evaluated yet. Errors name `slice` and `slice_update`.
namespace wootz {

array dynamic_slice(const array& a, const array& start, const std::vector<int>& axes,
                    const Shape& slice_size, Where s = {});
array dynamic_slice_update(const array& a, const array& update, const array& start,
                           const std::vector<int>& axes, Where s = {});

}  // namespace wootz
