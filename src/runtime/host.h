#pragma once

#include "wootz/array.h"

namespace wootz {

/// Evaluates `a` and returns its element 0 on the host. The node's strides lead to the others.
const std::byte* host_origin(const array& a);

/// A pending copy of `a` in a row-major buffer of its own.
array row_major_copy(const array& a, Device device);

}  // namespace wootz
