#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "wootz/array.h"

// NumPy's indexing: `a[1, ::2, None, mask]` is `index(a, {1, Slice{.step = 2}, NewAxis(), mask})`.
// A boolean mask is evaluated at the call, when the result's shape depends on it.
namespace wootz {

struct Slice {
  std::optional<int64_t> start = {};
  std::optional<int64_t> stop = {};
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

using Index = std::variant<int64_t, Slice, NewAxis, Ellipsis, array>;

/// How an update combines with the element that it lands on.
enum class Combine : uint8_t { assign, add, multiply, minimum, maximum };

/// `a[indices]`. An integer out of range throws std::out_of_range at once.
array index(const array& a, const std::vector<Index>& indices, const StreamOrDevice& s = {});

/// `a` with `values` combined into `a[indices]`, once for each time that an element is named.
array index_update(const array& a, const std::vector<Index>& indices, const array& values,
                   Combine combine = Combine::assign, const StreamOrDevice& s = {});

}  // namespace wootz
