// Lends an array's memory to other libraries: the buffer protocol, DLPack and `__array__`.

#include <nanobind/stl/pair.h>

#include <algorithm>

#include "bindings.h"
#include "gil.h"
#include "layout.h"

namespace wootz::python {
namespace {

using DlpackDevice = std::pair<int, int>;

// Whether every DLPack consumer can take the memory: PyTorch refuses negative strides and ignores
// the read-only flag, and JAX refuses gaps. Only borrowed memory fails this.
bool suits_dlpack(const SharedMemory& memory) {
  SmallVector<std::pair<int64_t, int64_t>, 4> axes;
  for (size_t axis = 0; axis < memory.shape.size(); ++axis) {
    if (memory.shape[axis] == 0) return true;
    if (memory.shape[axis] > 1) axes.emplace_back(memory.strides[axis], memory.shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t expected = 1;
  for (const auto& [stride, extent] : axes) {
    if (stride != expected) return false;
    expected *= extent;
  }
  return memory.writable;
}

// `lend` counts the owners of the value, so it gets the Python object's own array, under the GIL.
// The evaluation, which is the long part, comes first.
SharedMemory lend_own(array& a, Device device) {
  read_without_gil(a, [](const array& held) { held.eval(); });
  return lend(a, device);
}

SharedMemory lend_row_major_copy(const array& a, Device device) {
  return read_without_gil(a, [device](const array& held) {
    array own = copy(contiguous(held, device), device);
    return lend(own, device);
  });
}

DlpackDevice to_dlpack(Device device) {
  if (device.type == Device::cpu) return {nb::device::cpu::value, 0};
  return {nb::device::cuda::value, device.index};
}

Device from_dlpack(DlpackDevice device) {
  if (device.first == nb::device::cpu::value) return Device::cpu;
  if (device.first == nb::device::cuda::value) return {Device::gpu, device.second};
  raise(PyExc_BufferError, "[__dlpack__] Device type {} is neither the CPU nor CUDA.",
        device.first);
}

Device locate(const array& a) { return read_without_gil(a, location); }

// An object that speaks both protocols for the memory, read as `dtype`, and keeps the loan open.
nb::object exporter(SharedMemory memory, Dtype dtype) {
  using Loan = std::shared_ptr<void>;
  const nb::capsule owner(new Loan(std::move(memory.owner)),
                          [](void* loan) noexcept { delete static_cast<Loan*>(loan); });
  const SmallVector<size_t, 4> shape(memory.shape.begin(), memory.shape.end());
  const nb::dlpack::dtype type{static_cast<uint8_t>(kind_of(dtype)),
                               static_cast<uint8_t>(8 * size_of(dtype)), 1};
  const DlpackDevice device = to_dlpack(memory.device);
  const auto describe = [&]<class... Access>(Access...) {
    return nb::cast(nb::ndarray<nb::array_api, Access...>(memory.data, shape.size(), shape.data(),
                                                          owner, memory.strides.data(), type,
                                                          device.first, device.second));
  };
  return memory.writable ? describe() : describe(nb::ro());
}

// The buffer protocol has no format for bfloat16, so that goes as its bits.
nb::object host_exporter(SharedMemory memory) {
  const Dtype dtype = memory.dtype == bfloat16 ? uint16 : memory.dtype;
  return exporter(std::move(memory), dtype);
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const auto wants = [flags](int request) { return (flags & request) == request; };
  const auto fill = [&] {
    array& a = *as_array(self);
    // NumPy then turns to `__array__`.
    if (a.dtype() == bfloat16 && wants(PyBUF_FORMAT)) {
      raise(PyExc_BufferError, "[array] A buffer has no format for bfloat16. Use view(uint16).");
    }
    SharedMemory memory = lend_own(a, Device::cpu);
    const bool row_major = !wants(PyBUF_STRIDES) || wants(PyBUF_C_CONTIGUOUS);
    if (row_major && !wants(PyBUF_WRITABLE) && !is_row_major(memory.shape, memory.strides)) {
      memory = lend_row_major_copy(a, Device::cpu);
    }
    // nanobind does not check the order that these flags ask for, and a memoryview does.
    nb::object source = host_exporter(std::move(memory));
    if (wants(PyBUF_C_CONTIGUOUS) || wants(PyBUF_F_CONTIGUOUS) || wants(PyBUF_ANY_CONTIGUOUS)) {
      source = checked(PyMemoryView_FromObject(source.ptr()));
    }
    const int status = PyObject_GetBuffer(source.ptr(), view, flags);
    if (!wants(PyBUF_ND)) view->ndim = 1;  // Plain bytes have one axis.
    return status;
  };
  view->obj = nullptr;
  return guard_slot(fill, -1);
}

nb::object to_numpy(array& a, nb::handle dtype, std::optional<bool> copy) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  const bool needs_ml_dtypes = a.dtype() == bfloat16;
  nb::object view = numpy.attr("asarray")(host_exporter(lend_own(a, Device::cpu)));
  if (needs_ml_dtypes) {
    const nb::object ml_dtypes = nb::steal(PyImport_ImportModule("ml_dtypes"));
    if (!ml_dtypes.is_valid()) {
      PyErr_Clear();
      raise(PyExc_ValueError,
            "[array] NumPy has no bfloat16. Install ml_dtypes, or use astype(float32).");
    }
    view = view.attr("view")(ml_dtypes.attr("bfloat16"));
  }
  if (!copy) return numpy.attr("asarray")(view, dtype);
  return numpy.attr("array")(view, dtype, "copy"_a = *copy);
}

// The data is finished when it is lent, so the consumer's stream has nothing to wait for.
nb::object to_capsule(array& a, nb::handle /*stream*/, nb::handle max_version,
                      std::optional<DlpackDevice> dl_device, std::optional<bool> copy) {
  const Device device = dl_device ? from_dlpack(*dl_device) : locate(a);
  SharedMemory memory = copy == true ? lend_row_major_copy(a, device) : lend_own(a, device);
  if (!suits_dlpack(memory)) {
    if (copy == false) {
      raise(PyExc_BufferError,
            "[__dlpack__] Borrowed memory that is read-only or not dense needs a copy.");
    }
    memory = lend_row_major_copy(a, device);
  }
  const Dtype dtype = memory.dtype;
  return exporter(std::move(memory), dtype).attr("__dlpack__")("max_version"_a = max_version);
}

}  // namespace

void add_buffer_slots(Slots& slots) { slots.push_back(slot(Py_bf_getbuffer, get_buffer)); }

void bind_loans(ArrayClass& methods) {
  methods.def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none(),
              nb::sig("def __array__(self, dtype: object = None, copy: bool | None = None) -> Any"),
              "A writable NumPy view, or a copy. bfloat16 needs the package ml_dtypes.");
  methods.def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(),
              "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none(),
              "Evaluates the array and lends its memory, where it is or on `dl_device`.");
  methods.def(
      "__dlpack_device__", [](const array& a) { return to_dlpack(locate(a)); },
      "Evaluates the array and gives DLPack's type and index of the device that has it.");
}

}  // namespace wootz::python
