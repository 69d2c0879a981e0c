#pragma once

#include "scalar/lookup.h"

namespace wootz {

/// Looks up each element of input 1 in input 0, a table in the order of `sort`. Both are dense and
/// of one dtype, of 4 or 8 bytes. A table that is out of order gives some position within it.
struct Search {
  using Answer = lookup::Answer;
  Answer answer;
};

}  // namespace wootz
