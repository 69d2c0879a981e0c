#pragma once

#include "ops/arguments.h"

namespace wootz {

/// One range for each axis of an array.
using Ranges = SmallVector<Range, 4>;

Ranges clamp_slices(std::string_view op, const array& a, const Shape& start, const Shape& stop,
                    const Shape& strides);

/// The whole of each axis.
Ranges full_ranges(const array& a);

array slice_ranges(const array& a, const Ranges& ranges, Stream stream);

/// A Python slice of one axis, which is not negative.
array slice_axis(const array& a, int axis, const Slice& slice, Stream stream);

/// `a` with those ranges replaced by `update`, which broadcasts to them.
array update_ranges(std::string_view op, const array& a, const Ranges& ranges, const array& update,
                    Stream stream);

}  // namespace wootz
