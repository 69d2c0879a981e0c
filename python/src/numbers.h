#pragma once

#include <optional>

#include "casters.h"

// Python's numbers, and nested lists of them, to and from arrays.
namespace wootz::python {

/// The value of a Python bool, int, float or complex.
struct Number {
  uint64_t bits;
  Dtype stored;   ///< What `bits` holds: int64, uint64, float64 or complex64.
  Dtype natural;  ///< The dtype of `array(number)`.

  /// Empty if the object is not a number.
  static std::optional<Number> read(nb::handle object);

  /// Converts as `astype` does, so an integer may wrap around.
  array cast(Dtype dtype) const;
  /// The same, but an integer that the dtype cannot hold is a ValueError that names `op`.
  array fit(const char* op, Dtype dtype) const;
};

/// The array that nested lists or tuples of numbers spell. Empty if they hold anything else.
std::optional<array> from_lists(nb::handle lists, std::optional<Dtype> dtype);
[[noreturn]] void raise_too_deep();

/// Evaluates an array of one element, and gives it as a Python number. `op` is for the error.
nb::object to_number(const array& a, const char* op);

/// Evaluates an array, and gives it as nested lists, or as a number if it has no axes.
nb::object to_lists(const array& a);

}  // namespace wootz::python
