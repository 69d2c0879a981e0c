#pragma once

#include <optional>

#include "cpu/gemm/gemm.h"

// Products whose rows are too short to fill a vector. Each lane is one element of the result, so a
// vector spans several rows or whole matrices, and shuffles bring each lane its terms.
namespace wootz::cpu {

/// What one vector holds.
struct Group {
  int64_t items;
  int64_t rows;
  int64_t columns;
};

/// The group to use, if the strides allow one and it is faster than tiles. A single product is
/// treated as a series of its rows.
std::optional<Group> tiny_group(const Gemm& product, const Series& series);

/// Computes the series on this thread. The bits of an element do not depend on the group.
void multiply_tiny(const Gemm& product, const Series& series, Group group);

}  // namespace wootz::cpu
