#include "operands.h"

#include "foreign.h"
#include "gil.h"
#include "numbers.h"

namespace wootz::python {
namespace {

Dtype beside(Dtype natural, std::optional<Dtype> other) {
  return other && weak_dtype(natural, *other) == *other ? *other : natural;
}

// The array that an object stands for, if it has the method `__mlx_array__`.
std::optional<array> from_array_like(nb::handle value) {
  if (!nb::hasattr(value, "__mlx_array__")) return {};
  const nb::object result = value.attr("__mlx_array__")();
  if (const array* a = as_array(result)) return *a;
  raise(PyExc_TypeError, "[array] __mlx_array__ gave a {}, not an array.", class_name(result));
}

array snapshot(const array& a, std::optional<Dtype> dtype) {
  // `copy` evaluates an array that another library can write.
  const array held = read_without_gil(a, [](const array& source) { return copy(source); });
  return dtype ? astype(held, *dtype) : held;
}

array convert(nb::handle value, std::optional<Dtype> dtype, int depth) {
  if (const array* a = as_array(value)) return snapshot(*a, dtype);
  if (const auto number = Number::read(value)) return number->cast(dtype.value_or(number->natural));
  if (is_list_or_tuple(value)) {
    if (auto numbers = from_lists(value, dtype)) return *std::move(numbers);
    if (depth == kMaxDimensions) raise_too_deep();
    std::vector<array> rows;
    for (const nb::handle row : nb::tuple(value)) {
      rows.push_back(convert(row, dtype, depth + 1));
      if (rows.back().shape() == rows.front().shape()) continue;
      raise(PyExc_ValueError, "[array] The lists are ragged: depth {} has shape {}, after {}.",
            depth + 1, to_string(rows.back().shape()), to_string(rows.front().shape()));
    }
    return stack(rows);
  }
  if (const auto foreign = ForeignArray::open(value)) {
    return foreign->copy(dtype.value_or(foreign->natural_dtype()));
  }
  if (const auto a = from_array_like(value)) return snapshot(*a, dtype);
  raise(PyExc_ValueError, "[array] Cannot make an array from a {}.", class_name(value));
}

}  // namespace

array to_array(nb::handle value, std::optional<Dtype> dtype) { return convert(value, dtype, 0); }

std::optional<array> try_operand(const char* op, nb::handle value, std::optional<Dtype> other) {
  if (const array* a = as_array(value)) return *a;
  if (const auto number = Number::read(value))
    return number->fit(op, beside(number->natural, other));
  if (const auto foreign = ForeignArray::open(value)) {
    return foreign->copy(beside(foreign->natural_dtype(), other));
  }
  return from_array_like(value);
}

array to_operand(const char* op, Operand value, std::optional<Dtype> other) {
  if (auto a = try_operand(op, value.object, other)) return *std::move(a);
  raise(PyExc_ValueError, "[{}] An operand must be a number or an array, not a {}.", op,
        class_name(value.object));
}

std::pair<array, array> to_operands(const char* op, Operand a, Operand b) {
  // An array decides the other's dtype, and another library's array decides a number's.
  const auto strength = [](Operand operand) {
    if (as_array(operand.object) != nullptr) return 2;
    return Number::read(operand.object) ? 0 : 1;
  };
  const int lead = strength(a) - strength(b);
  array first = to_operand(op, lead < 0 ? b : a);
  array second =
      to_operand(op, lead < 0 ? a : b, lead == 0 ? std::nullopt : std::optional(first.dtype()));
  if (lead < 0) return {std::move(second), std::move(first)};
  return {std::move(first), std::move(second)};
}

array to_values(const char* op, nb::handle value, Dtype dtype) {
  if (const array* a = as_array(value)) return *a;
  if (const auto number = Number::read(value)) return number->fit(op, dtype);
  if (value.is_none()) raise(PyExc_TypeError, "[{}] None cannot be stored in an array.", op);
  return to_array(value, dtype);
}

}  // namespace wootz::python
