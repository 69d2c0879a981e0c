#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wootz/array.h"

// Ops that rearrange elements, composed of views and joins.
namespace wootz {

/// `widths` has the count before and after each axis, or one pair for all. `mode` is "constant",
/// "edge", "reflect" (without repeating the edge) or "symmetric". An axis is reflected at most 2^20
/// times.
array pad(const array& a, const std::vector<std::pair<int64_t, int64_t>>& widths,
          const array& value = array(0), const std::string& mode = "constant", Where s = {});
array pad(const array& a, int64_t width, const array& value = array(0),
          const std::string& mode = "constant", Where s = {});

/// Shifts pair up with axes; where either has one entry, it goes with each of the other's.
array roll(const array& a, const Shape& shifts, const std::vector<int>& axes, Where s = {});
array roll(const array& a, int64_t shift, int axis, Where s = {});
/// Rolls the flat array, and keeps the shape.
array roll(const array& a, int64_t shift, Where s = {});

/// The two axes go, and the diagonal becomes the last.
array diagonal(const array& a, int64_t offset = 0, int axis1 = 0, int axis2 = 1, Where s = {});
/// A matrix's `k`-th diagonal, or the matrix that has a vector there.
array diag(const array& a, int64_t k = 0, Where s = {});
/// The sum of a diagonal, after a cast to `dtype`.
array trace(const array& a, int64_t offset = 0, int axis1 = 0, int axis2 = 1,
            std::optional<Dtype> dtype = {}, Where s = {});

/// Spreads the i-th array, flattened, along axis i. With "xy" the first two axes change places.
std::vector<array> meshgrid(const std::vector<array>& arrays, bool sparse = false,
                            const std::string& indexing = "xy", Where s = {});

/// Each element minus the one before it, `n` times over.
array diff(const array& a, int n = 1, int axis = -1, Where s = {});

}  // namespace wootz
