#pragma once

#include <optional>

#include "core/routines/search.h"
#include "wootz/array.h"

// Lookups in a vector that is in the order of `sort`, for any two dtypes.
namespace wootz {

/// An answer for each value. It is not Answer::histogram.
array look_up(const char* op, Search::Answer answer, const array& table, const array& values,
              Stream s);

/// A histogram of real values in one stage, or nothing if that does not suit them.
std::optional<array> count_between(const char* op, const array& edges, const array& values,
                                   Stream s);

}  // namespace wootz
