#pragma once

#include <cstddef>
#include <functional>

namespace wootz {

/// Has no inputs, and calls back to the host for its output. It is always on the CPU, and a GPU
/// uploads the result like any host array.
struct Read {
  /// Writes the whole row-major output, or throws. It is called once, on any thread, and then
  /// dropped, so that an evaluated array does not keep its file open.
  mutable std::function<void(std::byte* output)> fill;
};

}  // namespace wootz
