#include "numbers.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "gil.h"

namespace wootz::python {
namespace {

Number read_integer(PyObject* object) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) {
    const Dtype width = std::in_range<int32_t>(value) ? int32 : int64;
    return {static_cast<uint64_t>(value), int64, PyBool_Check(object) ? bool_ : width};
  }
  const uint64_t large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return {large, uint64, uint64};
  PyErr_Clear();
  // Past 64 bits, only a floating-point dtype can take it.
  const double rounded = PyLong_AsDouble(object);
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  return {std::bit_cast<uint64_t>(rounded), float64, int64};
}

// Raises if the number is an integer that `dtype` cannot hold, even by wrapping if that is allowed.
void check_range(const char* op, const Number& number, Dtype dtype, bool may_wrap) {
  if (!is_integer(number.natural) || !is_integer(dtype)) return;
  const auto check = [&](bool fits, auto value) {
    if (!fits) raise(PyExc_ValueError, "[{}] {} does not fit in {}.", op, value, to_string(dtype));
  };
  if (number.stored == float64) check(false, std::bit_cast<double>(number.bits));
  if (may_wrap) return;
  const uint64_t max = UINT64_MAX >> (64 - 8 * size_of(dtype) + (is_signed(dtype) ? 1 : 0));
  const auto value = static_cast<int64_t>(number.bits);
  if (number.stored == int64 && value < 0) {
    check(is_signed(dtype) && ~number.bits <= max, value);
  } else {
    check(number.bits <= max, number.bits);
  }
}

// Gathers the numbers of nested lists in row-major order. It runs no Python code, so the lists
// cannot change under it.
class ListReader {
 public:
  explicit ListReader(PyObject* lists) {
    while (is_list_or_tuple(lists)) {
      if (shape_.size() == kMaxDimensions) raise_too_deep();
      shape_.push_back(PySequence_Fast_GET_SIZE(lists));
      if (shape_.back() == 0) break;
      lists = PySequence_Fast_GET_ITEM(lists, 0);
    }
  }

  // False if there is something that is neither a list nor a number.
  bool read(PyObject* object, size_t axis) {
    if (!is_list_or_tuple(object)) {
      const std::optional<Number> number = Number::read(object);
      if (!number) return false;
      if (axis != shape_.size()) ragged(axis, "a number");
      append(*number);
      return true;
    }
    const Py_ssize_t length = PySequence_Fast_GET_SIZE(object);
    if (axis == shape_.size() && bits_.empty()) return false;  // The first item is an array.
    if (axis == shape_.size() || length != shape_[axis]) {
      ragged(axis, fmt::format("a list of {}", length));
    }
    for (Py_ssize_t i = 0; i < length; ++i) {
      if (!read(PySequence_Fast_GET_ITEM(object, i), axis + 1)) return false;
    }
    return true;
  }

  array finish(std::optional<Dtype> wanted) const {
    const Dtype dtype = wanted.value_or(bits_.empty() ? float32 : natural_);
    for (const Run& run : runs_) check_range("array", run.least, dtype, wanted.has_value());
    if (runs_.size() == 1) {
      return array::from_host(bits_.data(), runs_[0].least.stored, shape_, dtype);
    }
    std::vector<std::byte> values(bits_.size() * size_of(dtype));
    size_t done = 0;
    for (const Run& run : runs_) {
      convert(&bits_[done], run.least.stored, &values[done * size_of(dtype)], dtype, run.count);
      done += run.count;
    }
    return array::from_host(values.data(), dtype, shape_, dtype);
  }

 private:
  // Neighbours that are stored alike, and so convert in one call. Of their integers, only the least
  // can be out of range for the dtype that the list gives.
  struct Run {
    Number least;
    size_t count;
  };

  void append(const Number& number) {
    static constexpr Dtype kWidening[] = {bool_, int32, int64, uint64, float32, complex64};
    if (number.natural != natural_ &&
        std::ranges::find(kWidening, number.natural) > std::ranges::find(kWidening, natural_)) {
      natural_ = number.natural;
    }
    if (runs_.empty() || runs_.back().least.stored != number.stored) runs_.push_back({number, 0});
    Run& run = runs_.back();
    if (is_integer(number.natural) &&
        (number.stored == float64 ||
         static_cast<int64_t>(number.bits) < static_cast<int64_t>(run.least.bits))) {
      run.least = number;
    }
    ++run.count;
    bits_.push_back(number.bits);
  }

  [[noreturn]] void ragged(size_t axis, const std::string& found) const {
    raise(PyExc_ValueError, "[array] The lists are ragged: depth {} has {}, after {}.", axis, found,
          axis == shape_.size() ? "a number" : fmt::format("a list of {}", shape_[axis]));
  }

  Shape shape_;
  std::vector<uint64_t> bits_;
  std::vector<Run> runs_;
  Dtype natural_ = bool_;
};

template <class T>
nb::object to_python(T value) {
  if constexpr (std::is_same_v<T, complex64_t>) {
    return checked(PyComplex_FromDoubles(value.real(), value.imag()));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else {
    return nb::cast(static_cast<float>(value));
  }
}

using ReadElement = nb::object (*)(const std::byte*& next);

nb::object nest(std::span<const int64_t> shape, const std::byte*& next, ReadElement read) {
  if (shape.empty()) return read(next);
  nb::object list = checked(PyList_New(shape[0]));
  for (int64_t i = 0; i < shape[0]; ++i) {
    PyList_SET_ITEM(list.ptr(), i, nest(shape.subspan(1), next, read).release().ptr());
  }
  return list;
}

}  // namespace

std::optional<Number> Number::read(nb::handle object) {
  PyObject* const number = object.ptr();
  if (PyLong_Check(number)) return read_integer(number);
  if (PyFloat_Check(number)) {
    return Number{std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(number)), float64, float32};
  }
  if (!PyComplex_Check(number)) return {};
  const complex64_t value(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  return Number{std::bit_cast<uint64_t>(value), complex64, complex64};
}

array Number::cast(Dtype dtype) const {
  check_range("array", *this, dtype, true);
  return array::from_host(&bits, stored, {}, dtype);
}

array Number::fit(const char* op, Dtype dtype) const {
  check_range(op, *this, dtype, false);
  return array::from_host(&bits, stored, {}, dtype);
}

void raise_too_deep() {
  raise(PyExc_ValueError, "[array] A list contains itself, or is nested more than {} deep.",
        kMaxDimensions);
}

std::optional<array> from_lists(nb::handle lists, std::optional<Dtype> dtype) {
  ListReader reader(lists.ptr());
  if (!reader.read(lists.ptr(), 0)) return {};
  return reader.finish(dtype);
}

nb::object to_number(const array& a, const char* op) {
  if (a.size() != 1) {
    raise(PyExc_ValueError, "[{}] The array must have one element, but its shape is {}.", op,
          to_string(a.shape()));
  }
  return visit_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    return to_python(read_without_gil(a, [](const array& held) { return held.item<T>(); }));
  });
}

nb::object to_lists(const array& a) {
  if (a.ndim() == 0) return to_number(a, "tolist");
  const array held = a;  // NOLINT(performance-unnecessary-copy-initialization): owns the data
  const auto* next = static_cast<const std::byte*>(host_data(held));
  const ReadElement read = visit_dtype(held.dtype(), []<class T>(std::type_identity<T>) {
    return +[](const std::byte*& at) {
      return to_python(*reinterpret_cast<const T*>(std::exchange(at, at + sizeof(T))));
    };
  });
  return nest(held.shape(), next, read);
}

}  // namespace wootz::python
