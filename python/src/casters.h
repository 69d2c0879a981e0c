#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <wootz/array.h>
#include <wootz/device.h>
#include <wootz/dtype.h>
#include <wootz/eval.h>
#include <wootz/indexing.h>
#include <wootz/interop.h>
#include <wootz/operators.h>
#include <wootz/ops.h>
#include <wootz/profile.h>
#include <wootz/thread_streams.h>

#include "errors.h"

// How arguments and results cross the boundary. These are on the path of every call, so each
// tests for its usual case first and none goes through a generic variant.
namespace wootz::python {

/// What Python sees as a `Dtype`. There is one instance for each dtype.
struct DtypeObject {
  Dtype dtype;
};
inline nb::handle dtype_objects[kDtypeCount];
inline nb::handle array_type;

/// One axis or several.
struct Axes : std::vector<int> {};

/// A number, an array, or another library's array. Its dtype may depend on the other operand.
struct Operand {
  nb::handle object;
};

/// The array inside a Python object, or null if it is of another type.
inline array* as_array(nb::handle object) {
  if (!PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(array_type.ptr()))) {
    return nullptr;
  }
  if (!nb::inst_ready(object)) raise(PyExc_TypeError, "[array] The array is not initialised.");
  return nb::inst_ptr<array>(object);
}

/// A new reference to a Python object that holds `a`.
inline PyObject* wrap(array a) {
  nb::object object = nb::inst_alloc(array_type);
  new (nb::inst_ptr<array>(object)) array(std::move(a));
  nb::inst_mark_ready(object);
  return object.release().ptr();
}

inline bool is_list_or_tuple(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

}  // namespace wootz::python

namespace nanobind::detail {

template <>
struct type_caster<wootz::Dtype> {
  NB_TYPE_CASTER(wootz::Dtype, const_name<wootz::python::DtypeObject>())

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    for (int i = 0; i < wootz::kDtypeCount; ++i) {
      value = static_cast<wootz::Dtype>(i);
      if (source.is(wootz::python::dtype_objects[i])) return true;
    }
    return false;
  }
  static handle from_cpp(Value dtype, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return wootz::python::dtype_objects[static_cast<int>(dtype)].inc_ref();
  }
};

/// Takes an integer or a sequence of them, and gives a tuple.
template <class Integers>
struct integers_caster {
  NB_TYPE_CASTER(Integers, io_name("int | collections.abc.Sequence[int]", "tuple[int, ...]"))

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    value.clear();
    make_caster<typename Integers::value_type> integer;
    const auto append = [&](handle item) {
      if (!integer.from_python(item, flags, cleanup)) return false;
      value.push_back(integer.value);
      return true;
    };
    if (!wootz::python::is_list_or_tuple(source) && append(source)) return true;
    if (!PySequence_Check(source.ptr()) || PyUnicode_Check(source.ptr())) return false;
    const object items = steal(PySequence_Tuple(source.ptr()));
    if (!items.is_valid()) {
      PyErr_Clear();
      return false;
    }
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.ptr()); ++i) {
      if (!append(PyTuple_GET_ITEM(items.ptr(), i))) return false;
    }
    return true;
  }
  static handle from_cpp(const Integers& integers, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    object items = steal(PyTuple_New(integers.size()));
    for (size_t i = 0; items.is_valid() && i < integers.size(); ++i) {
      PyObject* item = PyLong_FromLongLong(integers[i]);
      if (item == nullptr) return {};
      PyTuple_SET_ITEM(items.ptr(), i, item);
    }
    return items.release();
  }
};
template <>
struct type_caster<wootz::Shape> : integers_caster<wootz::Shape> {};
template <>
struct type_caster<wootz::python::Axes> : integers_caster<wootz::python::Axes> {};

// Signatures show the name below, not that of the variant's members.
template <>
struct remove_opt_mono<wootz::StreamOrDevice> {
  using type = wootz::StreamOrDevice;
};

template <>
struct type_caster<wootz::StreamOrDevice> {
  NB_TYPE_CASTER(wootz::StreamOrDevice, const_name<wootz::Stream>() + const_name(" | ") +
                                            const_name<wootz::ThreadLocalStream>() +
                                            const_name(" | ") + const_name<wootz::Device>() +
                                            const_name(" | ") +
                                            const_name<wootz::Device::DeviceType>())

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return source.is_none() || take<wootz::Stream>(source) || take<wootz::Device>(source) ||
           take<wootz::Device::DeviceType>(source) || take<wootz::ThreadLocalStream>(source);
  }

 private:
  template <class T>
  bool take(handle source) noexcept {
    T place{};
    if (!try_cast(source, place, false)) return false;
    value = static_cast<wootz::StreamOrDevice>(place);
    return true;
  }
};

template <>
struct type_caster<wootz::python::Operand> {
  NB_TYPE_CASTER(wootz::python::Operand, const_name("scalar | array | DLPackCompatible"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.object = source;
    return !source.is_none();
  }
};

}  // namespace nanobind::detail
