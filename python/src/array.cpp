// The class `array`: construction, properties, and conversion to Python's own types.

#include <nanobind/stl/string.h>

#include <sstream>

#include "bindings.h"
#include "foreign.h"
#include "gil.h"
#include "numbers.h"
#include "operands.h"

namespace wootz::python {
namespace {

std::string to_text(const array& a) {
  return read_without_gil(a,
                          [](const array& held) { return (std::ostringstream() << held).str(); });
}

nb::object format(const array& a, const nb::str& spec) {
  if (a.ndim() == 0) return checked(PyObject_Format(to_number(a, "format").ptr(), spec.ptr()));
  if (nb::len(spec) == 0) return nb::cast(to_text(a));
  raise(PyExc_TypeError, "[format] The format '{}' needs an array with no axes, not of shape {}.",
        spec.c_str(), to_string(a.shape()));
}

nb::int_ to_index(const array& a) {
  if (a.ndim() != 0 || !is_integer(a.dtype())) {
    raise(PyExc_TypeError, "[index] Only an integer with no axes is an index, not {} of shape {}.",
          to_string(a.dtype()), to_string(a.shape()));
  }
  return nb::int_(to_number(a, "index"));
}

nb::bytes to_bytes(const array& a) {
  const array held = a;  // NOLINT(performance-unnecessary-copy-initialization): owns the data
  return nb::bytes(host_data(held), held.nbytes());
}

using State = nb::typed<nb::tuple, Dtype, Shape, nb::bytes>;

void restore(array* self, const State& state) {
  const auto dtype = nb::cast<Dtype>(state[0]);
  const auto shape = nb::cast<Shape>(state[1]);
  const auto bytes = nb::cast<nb::bytes>(state[2]);
  if (zeros(shape, dtype).nbytes() != bytes.size()) {
    raise(PyExc_ValueError, "[unpickle] {} bytes do not make {} of shape {}.", bytes.size(),
          to_string(dtype), to_string(shape));
  }
  new (self) array(array::from_host(bytes.data(), dtype, shape, dtype));
}

// Shares memory if `copy` and the layout allow it.
array adopt(const char* op, nb::handle value, std::optional<Dtype> dtype,
            std::optional<bool> copy) {
  if (!copy.value_or(false)) {
    if (const array* a = as_array(value)) {
      if (dtype.value_or(a->dtype()) == a->dtype()) return *a;
    } else if (const auto foreign = ForeignArray::open(value)) {
      const Dtype wanted = dtype.value_or(foreign->natural_dtype());
      if (auto shared = foreign->share(wanted)) return *std::move(shared);
      if (!copy) return foreign->copy(wanted);
    }
    if (copy) {
      raise(PyExc_ValueError,
            "[{}] This {} needs a copy: only aligned, native memory of the result's dtype is "
            "shared, and float64 becomes float32 unless it is named.",
            op, class_name(value));
    }
  }
  return to_array(value, dtype);
}

void bind_properties(ArrayClass& methods) {
  methods.def_prop_ro(
      "shape", [](const array& a) -> const Shape& { return a.shape(); },
      "The extent of each axis.");
  methods.def_prop_ro("dtype", &array::dtype, "The type of the elements.");
  methods.def_prop_ro("ndim", &array::ndim, "The number of axes.");
  methods.def_prop_ro("size", &array::size, "The number of elements.");
  methods.def_prop_ro("itemsize", &array::itemsize, "The bytes in one element.");
  methods.def_prop_ro("nbytes", &array::nbytes, "The bytes in all the elements.");
}

void bind_conversions(ArrayClass& methods) {
  methods.def(
      "item", [](const array& a) { return to_number(a, "item"); }, nb::sig("def item(self) -> Any"),
      "Evaluates an array of one element and gives it as a Python number.");
  methods.def("tolist", to_lists, nb::sig("def tolist(self) -> Any"),
              "Evaluates the array and gives it as nested lists, or a number if it has no axes.");
  methods.def("__bool__", [](const array& a) { return nb::bool_(to_number(a, "bool")); });
  methods.def("__int__", [](const array& a) { return nb::int_(to_number(a, "int")); });
  methods.def("__float__", [](const array& a) { return nb::float_(to_number(a, "float")); });
  methods.def(
      "__complex__",
      [](const array& a) {
        return nb::handle(reinterpret_cast<PyObject*>(&PyComplex_Type))(to_number(a, "complex"));
      },
      nb::sig("def __complex__(self) -> complex"));
  methods.def("__index__", to_index);
  methods.def("__bytes__", to_bytes);
  methods.def("__repr__", to_text);
  methods.def("__format__", format, nb::sig("def __format__(self, spec: str, /) -> str"));
}

void bind_copies(nb::module_& m, ArrayClass& methods) {
  using Self = nb::pointer_and_handle<array>;
  methods.def("__copy__", [](Self self) { return to_array(self.h); });
  methods.def(
      "__deepcopy__", [](Self self, nb::handle /*memo*/) { return to_array(self.h); }, "memo"_a);
  methods.def("__getstate__", [](const array& a) {
    const array held = a;  // NOLINT(performance-unnecessary-copy-initialization): may be rebound
    return State(nb::make_tuple(held.dtype(), held.shape(), to_bytes(held)));
  });
  methods.def("__setstate__", restore);

  m.def(
      "asarray",
      [](nb::handle a, std::optional<Dtype> dtype, std::optional<bool> copy) {
        return adopt("asarray", a, dtype, copy);
      },
      "a"_a, "dtype"_a = nb::none(), nb::kw_only(), "copy"_a = nb::none(),
      "Like `array`, but shares another library's memory when it can, so that later ops see\n"
      "writes to it. `copy=True` always copies, and `copy=False` raises ValueError if it must.");
  m.def(
      "from_dlpack",
      [](nb::handle x, std::optional<bool> copy) {
        if (!nb::hasattr(x, "__dlpack__") && !PyCapsule_CheckExact(x.ptr())) {
          raise(PyExc_TypeError, "[from_dlpack] A {} does not support DLPack.", class_name(x));
        }
        return adopt("from_dlpack", x, {}, copy);
      },
      "x"_a, nb::kw_only(), "copy"_a = nb::none(),
      "`asarray` for an object that supports DLPack, on the CPU or a CUDA device.");
}

}  // namespace

ArrayClass bind_array(nb::module_& m) {
  Slots slots;
  add_operator_slots(slots);
  add_indexing_slots(slots);
  add_buffer_slots(slots);
  slots.push_back({0, nullptr});
  ArrayClass methods(m, "array", nb::type_slots(slots.data()), nb::is_weak_referenceable(),
                     nb::pooled(), "An n-dimensional array that is computed when it is needed.");
  array_type = methods.inc_ref();

  methods.def(
      "__init__",
      [](array* self, nb::handle val, std::optional<Dtype> dtype) {
        new (self) array(to_array(val, dtype));
      },
      "val"_a, "dtype"_a = nb::none(),
      "Copies a number, nested lists, a buffer or any library's array. Unless `dtype` is given,\n"
      "Python's integers become int32 (64 bits if they need it), and floats and float64, float32.");
  methods.def(
      "__array_namespace__",
      [](const array& /*a*/, const std::optional<std::string>& api_version) {
        if (api_version) {
          raise(PyExc_ValueError, "[__array_namespace__] Version '{}' cannot be chosen: pass None.",
                *api_version);
        }
        return nb::module_::import_("wootz.core");
      },
      "api_version"_a = nb::none(), "The module `wootz.core`.");
  bind_properties(methods);
  bind_conversions(methods);
  bind_copies(m, methods);
  return methods;
}

}  // namespace wootz::python
