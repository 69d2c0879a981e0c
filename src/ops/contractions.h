#pragma once

#include "ops/arguments.h"

namespace wootz {

/// Some axes of the two operands of a contraction, pair by pair. Each pair has one extent.
struct AxisPairs {
  std::vector<int> a;
  std::vector<int> b;
};

/// Sums the products of `a` and `b` over the `summed` axes. The result's axes are the `shared`
/// ones, then the rest of `a`'s, then the rest of `b`'s.
array contract(const char* op, const array& a, const array& b, const AxisPairs& shared,
               const AxisPairs& summed, Stream stream);

}  // namespace wootz
