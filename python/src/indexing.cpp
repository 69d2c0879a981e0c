// `a[i]`, `a[i] = v`, `a.at[i]`, `len` and iteration.

#include <algorithm>
#include <string_view>

#include "bindings.h"
#include "gil.h"
#include "operands.h"

namespace wootz::python {
namespace {

using Indices = std::vector<Index>;

std::optional<int64_t> to_bound(PyObject* bound) {
  if (bound == Py_None) return {};
  if (PyIndex_Check(bound) == 0) {
    raise(PyExc_ValueError, "[index] A slice takes integers or None, not a {}.", class_name(bound));
  }
  const Py_ssize_t value = PyNumber_AsSsize_t(bound, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return std::max(value, -PY_SSIZE_T_MAX);  // A step must be safe to negate.
}

// Arrays and bools, NumPy's too before 2.3, also have `__index__`, but they index as arrays.
bool is_position(PyObject* item) {
  if (PyLong_Check(item)) return !PyBool_Check(item);
  return PyIndex_Check(item) != 0 && PySequence_Check(item) == 0 &&
         !std::string_view(class_name(item)).starts_with("numpy.bool");
}

Index to_index(PyObject* item) {
  if (PySlice_Check(item)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(item);
    return Slice{to_bound(slice->start), to_bound(slice->stop), to_bound(slice->step).value_or(1)};
  }
  if (item == Py_None) return NewAxis();
  if (item == Py_Ellipsis) return Ellipsis();
  if (const array* a = as_array(item)) return *a;
  if (is_position(item)) {
    const int64_t position = PyNumber_AsSsize_t(item, PyExc_IndexError);
    if (position == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
    return position;
  }
  if (is_list_or_tuple(item) || PyRange_Check(item)) {
    const array list = to_array(nb::tuple(nb::handle(item)));
    return list.size() == 0 && list.dtype() == float32 ? astype(list, int32) : list;
  }
  if (auto a = try_operand("index", item)) return *std::move(a);
  raise(PyExc_ValueError, "[index] An array cannot be indexed by a {}.", class_name(item));
}

Indices to_indices(PyObject* key) {
  const bool several = PyTuple_Check(key);
  const Py_ssize_t count = several ? PyTuple_GET_SIZE(key) : 1;
  Indices indices;
  indices.reserve(count);
  for (Py_ssize_t i = 0; i < count; ++i) {
    indices.push_back(to_index(several ? PyTuple_GET_ITEM(key, i) : key));
  }
  return indices;
}

// Gives `build(a)`. A mask among the indices is evaluated on the way, so that runs without the GIL.
template <class Build>
array build_indexed(const array& a, const Indices& indices, Build build) {
  const bool has_mask = std::ranges::any_of(indices, [](const Index& item) {
    const array* values = std::get_if<array>(&item);
    return values != nullptr && values->dtype() == bool_;
  });
  return has_mask ? read_without_gil(a, build) : build(a);
}

array get(const array& a, const Indices& indices) {
  return build_indexed(a, indices, [&](const array& held) { return index(held, indices); });
}

array update(const array& a, const Indices& indices, const array& values, Combine combine) {
  return build_indexed(
      a, indices, [&](const array& held) { return index_update(held, indices, values, combine); });
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return guard_slot([&] { return wrap(get(*as_array(self), to_indices(key))); });
}

int set_item(PyObject* self, PyObject* key, PyObject* values) {
  const auto assign = [&] {
    if (values == nullptr) raise(PyExc_TypeError, "[index] Elements cannot be deleted.");
    array& a = *as_array(self);
    a = update(a, to_indices(key), to_values("index_update", values, a.dtype()), Combine::assign);
    return 0;
  };
  return guard_slot(assign, -1);
}

int64_t rows(const array& a, const char* op) {
  if (a.ndim() == 0) raise(PyExc_TypeError, "[{}] The array has no axes.", op);
  return a.shape(0);
}

Py_ssize_t length(PyObject* self) {
  return guard_slot([&] { return rows(*as_array(self), "len"); }, int64_t{-1});
}

PyObject* get_row(PyObject* self, Py_ssize_t row) {
  return guard_slot([&]() -> PyObject* {
    const array& a = *as_array(self);
    if (row < rows(a, "iter")) return wrap(index(a, {row}));
    // Every iteration ends here, and a C++ exception would cost more than a short loop.
    return PyErr_Format(PyExc_IndexError, "[iter] The array has no row %zd.", row);
  });
}

PyObject* iterate(PyObject* self) {
  return guard_slot([&] {
    const array& a = *as_array(self);
    rows(a, "iter");
    return PySeqIter_New(nb::steal(wrap(a)).ptr());  // Later updates of `self` do not reach it.
  });
}

struct ArrayAt {
  array target;
  std::optional<Indices> chosen;

  const Indices& indices() const {
    if (!chosen) raise(PyExc_ValueError, "[at] Give the indices first, as in `a.at[0].add(1)`.");
    return *chosen;
  }
};

array subtract_at(const ArrayAt& at, Operand value) {
  const Dtype dtype = at.target.dtype();
  const array values = astype(to_values("index_update", value.object, dtype), dtype);
  return update(at.target, at.indices(), negative(values), Combine::add);
}

// Divides each element once, by the product of its divisors. Multiplying by reciprocals would round
// twice, and give 0 for integers.
array divide_at(const ArrayAt& at, Operand value) {
  const Indices& indices = at.indices();
  const Dtype dtype = is_inexact(at.target.dtype()) ? at.target.dtype() : float64;
  const array divisors = update(ones(at.target.shape(), dtype), indices,
                                to_values("index_update", value.object, dtype), Combine::multiply);
  const array quotients = divide(get(at.target, indices), get(divisors, indices));
  return update(at.target, indices, quotients, Combine::assign);
}

}  // namespace

void add_indexing_slots(Slots& slots) {
  slots.push_back(slot(Py_mp_subscript, get_item));
  slots.push_back(slot(Py_mp_ass_subscript, set_item));
  slots.push_back(slot(Py_sq_length, length));
  slots.push_back(slot(Py_sq_item, get_row));
  slots.push_back(slot(Py_tp_iter, iterate));
}

void bind_at(nb::module_& m, ArrayClass& methods) {
  nb::class_<ArrayAt> at(m, "ArrayAt", "The indexed updates of `array.at`.");
  at.def(
      "__getitem__",
      [](const ArrayAt& self, nb::handle key) {
        return ArrayAt{self.target, to_indices(key.ptr())};
      },
      "indices"_a.none());
  const auto def_update = [&](const char* name, Combine combine, const char* doc) {
    const auto method = [combine](const ArrayAt& self, Operand value) {
      return update(self.target, self.indices(),
                    to_values("index_update", value.object, self.target.dtype()), combine);
    };
    at.def(name, method, "value"_a, doc);
  };
  def_update("add", Combine::add, "The array with `value` added at the indices.");
  def_update("multiply", Combine::multiply, "The array multiplied by `value` at the indices.");
  def_update("maximum", Combine::maximum, "The array raised to `value` at the indices.");
  def_update("minimum", Combine::minimum, "The array lowered to `value` at the indices.");
  at.def("subtract", subtract_at, "value"_a, "The array with `value` subtracted at the indices.");
  at.def("divide", divide_at, "value"_a, "The array divided by `value` at the indices.");

  methods.def_prop_ro(
      "at",
      [](const array& a) {
        return ArrayAt{a, {}};
      },
      "`a.at[i].add(v)` and its siblings give a new array. Unlike `a[i] += v`, they apply an\n"
      "update for each time that an element is named.");
}

}  // namespace wootz::python
