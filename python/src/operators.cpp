// Python's operators on arrays.

#include <algorithm>

#include "bindings.h"
#include "operands.h"
#include "wootz/products.h"

namespace wootz::python {
namespace {

using Unary = array (*)(const array&, Where);
using Binary = array (*)(const array&, const array&, Where);

// A function and the name that its errors give.
struct Operator {
  Binary function;
  const char* name;
};
constexpr Operator kPower{power, "power"};

// Python calls a slot with the array on either side. Gives `finish(a, b)` on the two as arrays, or
// NotImplemented, so that the other object may have its turn.
template <class Finish>
PyObject* with_operands(const char* name, PyObject* left, PyObject* right, bool equality,
                        Finish finish) {
  return guard_slot([&]() -> PyObject* {
    const array* a = as_array(left);
    const array* b = as_array(right);
    if (a != nullptr && b != nullptr) return finish(*a, *b);
    PyObject* const other = a != nullptr ? right : left;
    if (const auto operand = try_operand(name, other, (a != nullptr ? a : b)->dtype())) {
      return a != nullptr ? finish(*a, *operand) : finish(*operand, *b);
    }
    // With its turn, a list would repeat itself or join the array's rows.
    if (!equality && (is_list_or_tuple(other) || PyUnicode_Check(other))) {
      raise(PyExc_ValueError, "[{}] An operand must be a number or an array, not a {}.", name,
            class_name(other));
    }
    Py_RETURN_NOTIMPLEMENTED;
  });
}

// MLX's bitwise operators raise ValueError for floats, where its functions raise RuntimeError.
array call(Operator op, const array& a, const array& b) {
  static constexpr Binary kOnBits[] = {bitwise_and, bitwise_or, bitwise_xor, left_shift,
                                       right_shift};
  if ((is_inexact(a.dtype()) || is_inexact(b.dtype())) &&
      std::ranges::count(kOnBits, op.function) != 0) {
    raise(PyExc_ValueError, "[{}] The operands must be integers or bools, not {} and {}.", op.name,
          to_string(a.dtype()), to_string(b.dtype()));
  }
  return op.function(a, b, {});
}

[[gnu::noinline]] PyObject* apply(Operator op, PyObject* left, PyObject* right) {
  return with_operands(op.name, left, right, op.function == equal || op.function == not_equal,
                       [op](const array& a, const array& b) { return wrap(call(op, a, b)); });
}

// Rebinds the Python object, so every name for it sees the result.
[[gnu::noinline]] PyObject* apply_in_place(Operator op, PyObject* self, PyObject* other) {
  return with_operands(op.name, self, other, false, [&](const array& a, const array& b) {
    if (op.function == divide && !is_inexact(a.dtype())) {
      raise(PyExc_ValueError, "[divide] `/=` needs floating-point elements, not {}.",
            to_string(a.dtype()));
    }
    *as_array(self) = call(op, a, b);
    return Py_NewRef(self);
  });
}

template <Unary op>
PyObject* unary(PyObject* self) {
  return guard_slot([&] { return wrap(op(*as_array(self), {})); });
}

template <Binary function>
void add_binary(Slots& slots, const char* name, int id, int in_place_id) {
  static const Operator op{function, name};  // A slot cannot capture.
  slots.push_back(slot(
      id, +[](PyObject* a, PyObject* b) { return apply(op, a, b); }));
  slots.push_back(slot(
      in_place_id, +[](PyObject* a, PyObject* b) { return apply_in_place(op, a, b); }));
}

template <auto how>
PyObject* raise_to(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return how(kPower, base, exponent);
}

PyObject* quotient_and_remainder(PyObject* left, PyObject* right) {
  return with_operands("divmod", left, right, false, [](const array& a, const array& b) {
    std::vector<array> both = divmod(a, b);
    return nb::make_tuple(std::move(both[0]), std::move(both[1])).release().ptr();
  });
}

// Numbers are no operands of `@`.
template <auto how>
PyObject* multiply_matrices(PyObject* left, PyObject* right) {
  if (as_array(left) == nullptr || as_array(right) == nullptr) Py_RETURN_NOTIMPLEMENTED;
  return how({matmul, "matmul"}, left, right);
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
  static constexpr Operator kOps[] = {{less, "less"},       {less_equal, "less_equal"},
                                      {equal, "equal"},     {not_equal, "not_equal"},
                                      {greater, "greater"}, {greater_equal, "greater_equal"}};
  return apply(kOps[relation], self, other);
}

array same(const array& a, Where /*s*/) { return a; }

}  // namespace

void add_operator_slots(Slots& slots) {
  add_binary<add>(slots, "add", Py_nb_add, Py_nb_inplace_add);
  add_binary<subtract>(slots, "subtract", Py_nb_subtract, Py_nb_inplace_subtract);
  add_binary<multiply>(slots, "multiply", Py_nb_multiply, Py_nb_inplace_multiply);
  add_binary<divide>(slots, "divide", Py_nb_true_divide, Py_nb_inplace_true_divide);
  add_binary<floor_divide>(slots, "floor_divide", Py_nb_floor_divide, Py_nb_inplace_floor_divide);
  add_binary<remainder>(slots, "remainder", Py_nb_remainder, Py_nb_inplace_remainder);
  add_binary<bitwise_and>(slots, "bitwise_and", Py_nb_and, Py_nb_inplace_and);
  add_binary<bitwise_or>(slots, "bitwise_or", Py_nb_or, Py_nb_inplace_or);
  add_binary<bitwise_xor>(slots, "bitwise_xor", Py_nb_xor, Py_nb_inplace_xor);
  add_binary<left_shift>(slots, "left_shift", Py_nb_lshift, Py_nb_inplace_lshift);
  add_binary<right_shift>(slots, "right_shift", Py_nb_rshift, Py_nb_inplace_rshift);
  slots.push_back(slot(Py_nb_power, raise_to<apply>));
  slots.push_back(slot(Py_nb_inplace_power, raise_to<apply_in_place>));
  slots.push_back(slot(Py_nb_matrix_multiply, multiply_matrices<apply>));
  slots.push_back(slot(Py_nb_inplace_matrix_multiply, multiply_matrices<apply_in_place>));
  slots.push_back(slot(Py_nb_divmod, quotient_and_remainder));
  slots.push_back(slot(Py_nb_negative, unary<negative>));
  slots.push_back(slot(Py_nb_positive, unary<same>));
  slots.push_back(slot(Py_nb_absolute, unary<abs>));
  slots.push_back(slot(Py_nb_invert, unary<bitwise_invert>));
  slots.push_back(slot(Py_tp_richcompare, compare));
  // As in MLX, an array hashes by identity, although `==` compares elements.
  slots.push_back(slot(Py_tp_hash, PyBaseObject_Type.tp_hash));
}

}  // namespace wootz::python
