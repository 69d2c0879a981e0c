#pragma once

#include <optional>

#include "wootz/array.h"

namespace wootz {

/// The `bincount` of integers, which it evaluates, or nothing if any is negative or reaches
/// `limit`.
std::optional<array> count_if_below(const char* op, const array& x, int64_t limit, Stream s);

}  // namespace wootz
