#pragma once

#include <span>
#include <string>

namespace wootz::cuda {

struct Header {
  const char* name;  ///< Relative to src/.
  const char* text;
};

/// The files of src/cuda/device/ and src/scalar/, which generated source may include.
std::span<const Header> embedded_headers();

/// Machine code for compute capability `architecture` (90 for 9.0), or PTX for the driver to
/// finish when the GPU is newer than NVRTC. It needs no GPU. Throws std::runtime_error with the
/// compiler's log.
std::string compile(const std::string& source, int architecture);

/// Names everything but the source and the architecture that `compile`'s result depends on.
const std::string& compiler_identity();

}  // namespace wootz::cuda
