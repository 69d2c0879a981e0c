#pragma once

#include <memory>

#include "wootz/array.h"

namespace wootz {

/// Strided memory that Wootz shares with another library.
struct SharedMemory {
  void* data = nullptr;  ///< The element at index 0 of every axis.
  Dtype dtype = float32;
  Shape shape;
  Strides strides;
  Device device;
  std::shared_ptr<void> owner;  ///< The memory is valid while a copy of this lives.
  bool writable = true;         ///< False for memory that its first owner keeps constant.
};

/// Evaluates `a` and lends its memory on `device`, to read and write. Until the loan's owner is
/// dropped, each op on `a` sees what was written. If other arrays share that memory, `a` is
/// first rebound to a copy of its own, so that they stay snapshots. So it is if the elements
/// overlap, leave gaps or run backwards, which many libraries refuse.
SharedMemory lend(array& a, Device device);

/// An array over another library's memory, with no copy. Wootz never writes to it, and each op
/// sees its current contents, after the GPU's other work has finished. `data` must be aligned for
/// the dtype. Lending the array again gives the same memory.
array borrow(const SharedMemory& memory);

/// Evaluates `a` and says where its value is: a GPU that has it, else the CPU.
Device location(const array& a);

}  // namespace wootz
