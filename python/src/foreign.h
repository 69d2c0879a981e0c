#pragma once

#include <optional>

#include "casters.h"
#include "layout.h"

namespace wootz::python {

/// Another library's array, reached through the buffer protocol or DLPack.
class ForeignArray {
 public:
  /// Empty if the object speaks neither protocol.
  static std::optional<ForeignArray> open(nb::handle object);

  /// The dtype that it gets unless one is named. As in MLX, float64 becomes float32.
  Dtype natural_dtype() const;

  /// An evaluated, row-major copy.
  array copy(Dtype dtype) const;

  /// An array over the same memory. Empty if that is not aligned, native `dtype`.
  std::optional<array> share(Dtype dtype) const;

 private:
  static std::optional<ForeignArray> from_buffer(nb::handle object);
  static std::optional<ForeignArray> from_numpy_bfloat16(nb::handle object);
  static ForeignArray from_dlpack(nb::handle capsule);

  bool set_dtype(ElementKind kind, size_t bits);
  bool is_addressable() const;
  array elements() const;

  // Its strides count bytes. Wootz has no complex128, so that is float64 with a last axis of 2.
  SharedMemory memory_;
  bool complex128_ = false;
  bool swapped_ = false;
};

}  // namespace wootz::python
