#pragma once

#include <fmt/core.h>
#include <nanobind/nanobind.h>

namespace wootz::python {

namespace nb = nanobind;

/// Raises a Python exception of `type`.
template <class... Args>
[[noreturn]] void raise(PyObject* type, fmt::format_string<Args...> format, Args&&... args) {
  PyErr_SetString(type, fmt::format(format, std::forward<Args>(args)...).c_str());
  nb::raise_python_error();
}

inline const char* class_name(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

/// Owns the result of a call to Python's C API, or raises that call's error.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

}  // namespace wootz::python
