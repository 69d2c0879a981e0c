#pragma once

#include <cstddef>
#include <functional>

namespace wootz {

/// Has no inputs, and calls back to the host for its output.
struct Read {
  /// Writes `bytes` of the row-major output, from its byte `first` on, to host memory, or throws.
  using Fill = std::function<void(std::byte* host, size_t first, size_t bytes)>;

  /// It is dropped after use, so that an evaluated array does not keep its file open.
  mutable Fill fill;
  /// Whether threads may ask for pieces, of whole elements. If not, one call asks for everything.
  bool divisible;
};

}  // namespace wootz
