#include "foreign.h"

#include <nanobind/ndarray.h>

#include <bit>

#include "gil.h"

namespace wootz::python {
namespace {

using namespace nb::literals;

struct BufferView : Py_buffer {
  BufferView() : Py_buffer() {}
  BufferView(const BufferView&) = delete;
  BufferView& operator=(const BufferView&) = delete;
  ~BufferView() { PyBuffer_Release(this); }
};

std::optional<ElementKind> kind_of_format(std::string_view format) {
  if (format == "Zf" || format == "Zd") return ElementKind::Complex;
  if (format == "?") return ElementKind::Bool;
  if (format.size() != 1) return {};
  if (format.find_first_of("bhilqn") == 0) return ElementKind::Int;
  if (format.find_first_of("cBHILQN") == 0) return ElementKind::UInt;
  if (format.find_first_of("efd") == 0) return ElementKind::Float;
  return {};
}

// A capsule from a producer. A CUDA producer is told to order its work before stream 1, the legacy
// default stream, which `borrow` waits for.
nb::object request_capsule(nb::handle producer) {
  const nb::object request = producer.attr("__dlpack__");
  const nb::tuple device(producer.attr("__dlpack_device__")());
  const bool cuda = nb::cast<int>(nb::int_(device[0])) == nb::device::cuda::value;
  const nb::object stream = cuda ? nb::cast(1) : nb::none();
  try {
    return request("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return request("stream"_a = stream);  // It predates DLPack 1.0.
  }
}

}  // namespace

std::optional<ForeignArray> ForeignArray::open(nb::handle object) {
  if (PyObject_CheckBuffer(object.ptr()) != 0) {
    if (auto foreign = from_buffer(object)) return foreign;
    if (auto foreign = from_numpy_bfloat16(object)) return foreign;
  }
  if (PyCapsule_CheckExact(object.ptr())) return from_dlpack(object);
  if (nb::hasattr(object, "__dlpack__")) return from_dlpack(request_capsule(object));
  return {};
}

std::optional<ForeignArray> ForeignArray::from_buffer(nb::handle object) {
  const auto view = std::make_shared<BufferView>();
  if (PyObject_GetBuffer(object.ptr(), view.get(), PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return {};
  }
  ForeignArray foreign;
  SharedMemory& memory = foreign.memory_;
  memory.data = view->buf;
  memory.shape = Shape(view->shape, view->shape + view->ndim);
  // ctypes gives no strides, even when it is asked for them.
  memory.strides = view->strides != nullptr ? Strides(view->strides, view->strides + view->ndim)
                                            : row_major_strides(memory.shape, view->itemsize);
  memory.owner = dropped_with_gil(view);
  memory.writable = view->readonly == 0;

  std::string_view format = view->format != nullptr ? view->format : "B";
  foreign.swapped_ =
      format.find_first_of(std::endian::native == std::endian::big ? "<" : ">!") == 0;
  if (format.find_first_of("@=<>!^") == 0) format.remove_prefix(1);
  const std::optional<ElementKind> kind = kind_of_format(format);
  if (!kind || !foreign.set_dtype(*kind, 8 * view->itemsize)) {
    raise(PyExc_ValueError, "[array] No dtype holds the elements of this {}, of format '{}'.",
          class_name(object), format);
  }
  return foreign;
}

// NumPy has no buffer format and no DLPack code for the bfloat16 of ml_dtypes.
std::optional<ForeignArray> ForeignArray::from_numpy_bfloat16(nb::handle object) {
  if (!nb::hasattr(object, "__array_struct__")) return {};
  const nb::str name(object.attr("dtype").attr("name"));
  if (std::string_view(name.c_str()) != "bfloat16") {
    raise(PyExc_ValueError, "[array] No dtype holds NumPy's {}.", name.c_str());
  }
  std::optional<ForeignArray> foreign = from_buffer(object.attr("view")("uint16"));
  if (foreign) foreign->memory_.dtype = bfloat16;
  return foreign;
}

ForeignArray ForeignArray::from_dlpack(nb::handle capsule) {
  const auto tensor = std::make_shared<nb::ndarray<nb::ro>>();
  nb::ndarray<> writable;
  if (nb::try_cast(capsule, writable, false)) {
    *tensor = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(capsule, *tensor, false)) {
    raise(PyExc_ValueError, "[array] The capsule holds no DLPack tensor, or was already used.");
  }
  ForeignArray foreign;
  SharedMemory& memory = foreign.memory_;
  memory.data = const_cast<void*>(tensor->data());
  for (size_t axis = 0; axis < tensor->ndim(); ++axis) {
    memory.shape.push_back(tensor->shape(axis));
    memory.strides.push_back(tensor->stride(axis) * static_cast<int64_t>(tensor->itemsize()));
  }
  memory.owner = dropped_with_gil(tensor);
  memory.writable = writable.is_valid();

  const int device = tensor->device_type();
  if (device == nb::device::cuda::value || device == nb::device::cuda_managed::value) {
    memory.device = Device(Device::gpu, tensor->device_id());
  } else if (device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    raise(PyExc_ValueError, "[array] DLPack device type {} is neither the CPU nor CUDA.", device);
  }
  const nb::dlpack::dtype type = tensor->dtype();
  if (type.lanes != 1 || !foreign.set_dtype(static_cast<ElementKind>(type.code), type.bits)) {
    raise(PyExc_ValueError, "[array] No dtype holds DLPack type code {} with {} lanes of {} bits.",
          type.code, type.lanes, type.bits);
  }
  return foreign;
}

bool ForeignArray::set_dtype(ElementKind kind, size_t bits) {
  complex128_ = kind == ElementKind::Complex && bits == 128;
  if (complex128_) {
    memory_.dtype = float64;
    memory_.shape.push_back(2);
    memory_.strides.push_back(sizeof(double));
    return true;
  }
  for (int i = 0; i < kDtypeCount; ++i) {
    memory_.dtype = static_cast<Dtype>(i);
    if (kind_of(memory_.dtype) == kind && 8 * size_of(memory_.dtype) == bits) return true;
  }
  return false;
}

Dtype ForeignArray::natural_dtype() const {
  if (complex128_) return complex64;
  return memory_.dtype == float64 ? float32 : memory_.dtype;
}

bool ForeignArray::is_addressable() const {
  auto bits = reinterpret_cast<uintptr_t>(memory_.data);
  for (const int64_t stride : memory_.strides) bits |= stride;
  return !swapped_ && bits % size_of(memory_.dtype) == 0;
}

array ForeignArray::elements() const {
  SharedMemory memory = memory_;
  const int64_t size = size_of(memory.dtype);
  if (is_addressable()) {
    for (int64_t& stride : memory.strides) stride /= size;
    return borrow(memory);
  }
  // Read it as bytes, which are always aligned, with an axis that walks each number's bytes.
  const int64_t parts = memory.dtype == complex64 ? 2 : 1;
  for (const int64_t extent : {parts, size / parts}) memory.shape.push_back(extent);
  for (const int64_t stride : {size / parts, int64_t{1}}) memory.strides.push_back(stride);
  memory.dtype = uint8;
  array bytes = borrow(memory);
  if (swapped_) bytes = flip(bytes, {-1}, memory.device);
  bytes = flatten(contiguous(bytes, memory.device), 0, -1, memory.device);
  return reshape(view(bytes, memory_.dtype, memory.device), memory_.shape, memory.device);
}

array ForeignArray::copy(Dtype dtype) const {
  const Device device = memory_.device;
  const WithoutGil unlocked;
  if (device == Device::cpu && !complex128_ && is_addressable() &&
      is_row_major(memory_.shape, memory_.strides, size_of(memory_.dtype))) {
    return array::from_host(memory_.data, memory_.dtype, memory_.shape, dtype);
  }
  array values = elements();
  if (complex128_) {
    values = squeeze(view(astype(values, float32, device), complex64, device), -1, device);
  }
  values = wootz::copy(contiguous(astype(values, dtype, device), device), device);
  values.eval();
  return values;
}

std::optional<array> ForeignArray::share(Dtype dtype) const {
  if (dtype != memory_.dtype || complex128_ || !is_addressable()) return {};
  const WithoutGil unlocked;
  return elements();
}

}  // namespace wootz::python
