#pragma once

#include <optional>
#include <utility>

#include "casters.h"

// The rules by which Python objects become arrays.
namespace wootz::python {

/// `array(value, dtype)`: a copy of a number, nested lists, or an array of any library.
array to_array(nb::handle value, std::optional<Dtype> dtype = {});

/// An argument of an element-wise op. Beside an array of dtype `other`, a number or another
/// library's array takes that dtype, unless it is of a higher kind. Empty if it is no operand.
std::optional<array> try_operand(const char* op, nb::handle value, std::optional<Dtype> other = {});

/// The same, but a ValueError that names `op` if it is no operand.
array to_operand(const char* op, Operand value, std::optional<Dtype> other = {});
std::pair<array, array> to_operands(const char* op, Operand a, Operand b);

/// What is to be stored in an array of `dtype`. Python's integers must fit in it.
array to_values(const char* op, nb::handle value, Dtype dtype);

}  // namespace wootz::python
