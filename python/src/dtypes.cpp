// The dtype objects, their categories and their limits.

#include <nanobind/stl/string.h>

#include <cmath>

#include "bindings.h"

namespace wootz::python {
namespace {

enum class Category : uint8_t {
  complexfloating,
  floating,
  inexact,
  signedinteger,
  unsignedinteger,
  integer,
  number,
  generic,
};

struct CategoryInfo {
  const char* name;
  const char* standard_name;  // In the array API standard, or empty.
  bool (*has)(Dtype);
};

constexpr CategoryInfo kCategories[] = {
    {"complexfloating", "complex floating", [](Dtype dtype) { return dtype == complex64; }},
    {"floating", "real floating", is_floating},
    {"inexact", "", is_inexact},
    {"signedinteger", "signed integer", is_signed},
    {"unsignedinteger", "unsigned integer", is_unsigned},
    {"integer", "integral", is_integer},
    {"number", "numeric", [](Dtype dtype) { return dtype != bool_; }},
    {"generic", "", [](Dtype /*dtype*/) { return true; }},
};

using DtypeOrCategory = std::variant<Dtype, Category>;

bool has(DtypeOrCategory set, Dtype dtype) {
  if (const Dtype* only = std::get_if<Dtype>(&set)) return *only == dtype;
  return kCategories[static_cast<int>(std::get<Category>(set))].has(dtype);
}

bool issubdtype(DtypeOrCategory part, DtypeOrCategory whole) {
  if (std::holds_alternative<Category>(part) && std::holds_alternative<Dtype>(whole)) return false;
  for (int i = 0; i < kDtypeCount; ++i) {
    if (has(part, static_cast<Dtype>(i)) && !has(whole, static_cast<Dtype>(i))) return false;
  }
  return true;
}

bool isdtype(Dtype dtype, nb::handle kind) {
  if (nb::isinstance<nb::tuple>(kind)) {
    bool found = false;
    for (const nb::handle each : kind) found |= isdtype(dtype, each);
    return found;
  }
  if (Dtype other{}; nb::try_cast(kind, other)) return dtype == other;
  if (std::string name; nb::try_cast(kind, name) && !name.empty()) {
    if (name == "bool") return dtype == bool_;
    for (const CategoryInfo& category : kCategories) {
      if (name == category.standard_name) return category.has(dtype);
    }
  }
  raise(PyExc_ValueError, "[isdtype] {} is not a kind of dtype.", nb::repr(kind).c_str());
}

Dtype dtype_in(const char* op, nb::handle object) {
  if (const array* a = as_array(object)) return a->dtype();
  if (Dtype dtype{}; nb::try_cast(object, dtype)) return dtype;
  raise(PyExc_ValueError, "[{}] Expected an array or a dtype, not a {}.", op, class_name(object));
}

Dtype result_type(const nb::args& arrays_and_dtypes) {
  if (arrays_and_dtypes.empty()) raise(PyExc_ValueError, "[result_type] Give an array or a dtype.");
  Dtype dtype = bool_;
  for (const nb::handle item : arrays_and_dtypes) {
    dtype = promote_types(dtype, dtype_in("result_type", item));
  }
  return dtype;
}

std::string attribute_name(Dtype dtype) {
  return dtype == bool_ ? "bool_" : std::string(to_string(dtype));
}

// Programs written for MLX take a dtype's name from this text, so under the alias it is MLX's.
std::string describe(const DtypeObject& self) {
  PyObject* const modules = PyImport_GetModuleDict();
  PyObject* const alias = PyDict_GetItemString(modules, "mlx.core");
  const bool aliased = alias != nullptr && alias == PyDict_GetItemString(modules, "wootz.core");
  return fmt::format("{}.core.{}", aliased ? "mlx" : "wootz", to_string(self.dtype));
}

struct FloatInfo {
  explicit FloatInfo(Dtype of) : dtype(of == complex64 ? float32 : of), bits(8 * size_of(dtype)) {
    if (!is_inexact(of)) raise(PyExc_ValueError, "[finfo] {} is not inexact.", to_string(of));
    const int exponent_bits = dtype == float16 ? 5 : dtype == float64 ? 11 : 8;
    const int bias = (1 << (exponent_bits - 1)) - 1;
    eps = std::ldexp(1.0, 1 + exponent_bits - bits);
    max = std::ldexp(2 - eps, bias);
    min = -max;
    smallest_normal = std::ldexp(1.0, 1 - bias);
  }

  Dtype dtype;
  int bits;
  double eps, max, min, smallest_normal;
};

struct IntegerInfo {
  explicit IntegerInfo(Dtype of) : dtype(of), bits(8 * size_of(of)) {
    if (!is_integer(of)) raise(PyExc_ValueError, "[iinfo] {} is not an integer.", to_string(of));
    max = UINT64_MAX >> (64 - bits + (is_signed(of) ? 1 : 0));
    min = is_signed(of) ? static_cast<int64_t>(~max) : 0;
  }

  Dtype dtype;
  int bits;
  uint64_t max;
  int64_t min;
};

template <class Info>
nb::class_<Info> bind_limits(nb::module_& m, const char* name, const char* doc) {
  return nb::class_<Info>(m, name, doc)
      .def(nb::init<Dtype>(), "dtype"_a)
      .def_ro("dtype", &Info::dtype, "The dtype that is described.")
      .def_ro("bits", &Info::bits, "The width in bits.")
      .def_ro("min", &Info::min, "The least finite value.")
      .def_ro("max", &Info::max, "The greatest finite value.");
}

}  // namespace

void bind_dtypes(nb::module_& m) {
  nb::class_<DtypeObject>(m, "Dtype", "The type of an array's elements.")
      .def_prop_ro(
          "size", [](const DtypeObject& self) { return size_of(self.dtype); },
          "The bytes in one element.")
      .def("__repr__", describe)
      .def("__reduce__", [](const DtypeObject& self) { return attribute_name(self.dtype); });
  for (int i = 0; i < kDtypeCount; ++i) {
    const auto dtype = static_cast<Dtype>(i);
    dtype_objects[i] = nb::cast(DtypeObject{dtype}).release();
    nb::setattr(m, nb::cast(attribute_name(dtype)), dtype_objects[i]);
  }

  nb::enum_<Category> categories(m, "DtypeCategory", "A set of dtypes, for `issubdtype`.");
  for (size_t i = 0; i < std::size(kCategories); ++i) {
    categories.value(kCategories[i].name, static_cast<Category>(i));
  }
  categories.export_values();

  bind_limits<FloatInfo>(m, "finfo", "The limits of a floating-point or complex dtype.")
      .def_ro("eps", &FloatInfo::eps, "The distance from 1 to the next value.")
      .def_ro("smallest_normal", &FloatInfo::smallest_normal, "The least positive normal value.")
      .def("__repr__", [](const FloatInfo& self) {
        return fmt::format("finfo(min={:g}, max={:g}, dtype={})", self.min, self.max,
                           to_string(self.dtype));
      });
  bind_limits<IntegerInfo>(m, "iinfo", "The limits of an integer dtype.")
      .def("__repr__", [](const IntegerInfo& self) {
        return fmt::format("iinfo(min={}, max={}, dtype={})", self.min, self.max,
                           to_string(self.dtype));
      });

  m.def("issubdtype", issubdtype, "arg1"_a, "arg2"_a,
        "Whether the dtype or category `arg1` is `arg2`, or lies within it.");
  m.def("isdtype", isdtype, "dtype"_a, "kind"_a,
        "Whether `dtype` is of `kind`: a dtype, one of the array API standard's names, such as\n"
        "'integral' or 'real floating', or a tuple of those.");
  m.def("result_type", result_type,
        nb::sig("def result_type(*arrays_and_dtypes: array | Dtype) -> Dtype"),
        "The dtype that they promote to.");
  m.def(
      "can_cast",
      [](nb::handle from, Dtype to) { return promote_types(dtype_in("can_cast", from), to) == to; },
      "from_"_a, "to"_a, "Whether promotion takes the array or dtype `from_` to `to`.");
}

}  // namespace wootz::python
