#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "wootz/array.h"

// Finding, looking up and counting values. An op whose result's shape depends on its input
// evaluates that input at the call. Positions and counts take 64 bits only where they need them.
namespace wootz {

/// The positions of the nonzero elements in row-major order, as int32: in the flat array, as one
/// array for each axis, or as the rows of [count, ndim].
array flatnonzero(const array& a, Where s = {});
std::vector<array> nonzero(const array& a, Where s = {});
array argwhere(const array& a, Where s = {});

array count_nonzero(const array& a, const std::vector<int>& axes, bool keepdims = false,
                    Where s = {});
array count_nonzero(const array& a, int axis, bool keepdims = false, Where s = {});
array count_nonzero(const array& a, bool keepdims = false, Where s = {});

/// For each value, how many entries of a sorted vector come before it, as uint32. With the side
/// "right", those that tie count too.
array searchsorted(const array& sorted_sequence, const array& values,
                   std::string_view side = "left", Where s = {});

/// Whether each element equals one of `test_elements`, or with `invert`, none.
array isin(const array& element, const array& test_elements, bool invert = false, Where s = {});

struct UniqueOptions {
  /// How many values to give: the least, padded with `fill_value` or else with the very least.
  /// With a size, the input is not evaluated.
  std::optional<int64_t> size = {};
  bool return_index = false;    ///< Where each value first occurs in the flat array.
  bool return_inverse = false;  ///< Which value each element is.
  bool return_counts = false;
  std::optional<array> fill_value = {};
  /// Whether all NaNs are one value. By default they are without a size, as in NumPy, and are not
  /// with one, as in MLX.
  std::optional<bool> equal_nan = {};
  /// Compares whole slices along this axis, element by element in row-major order. Indices are then
  /// along it, and by default a slice that holds a NaN equals no other, as in NumPy.
  std::optional<int> axis = {};
};

/// The distinct values in ascending order, followed by each array that the options ask for.
std::vector<array> unique(const array& a, const UniqueOptions& options = {}, Where s = {});

/// For each integer from 0 up, how often it occurs in the vector `x`, or the sum of its weights.
array bincount(const array& x, const std::optional<array>& weights = {}, int64_t minlength = 0,
               Where s = {});

/// The count or weight in each bin, and the bins' edges. A bin holds its left edge, and the last
/// its right edge too. With `density`, the result integrates to 1.
std::pair<array, array> histogram(const array& a, const array& edges, bool density = false,
                                  const std::optional<array>& weights = {}, Where s = {});
/// The same for equal bins over `range`, by default from the least element to the greatest.
std::pair<array, array> histogram(const array& a, int64_t bins = 10,
                                  std::optional<std::pair<double, double>> range = {},
                                  bool density = false, const std::optional<array>& weights = {},
                                  Where s = {});

}  // namespace wootz
