#pragma once

#include <span>
#include <string>

namespace wootz::cuda {

struct Header {
  const char* name;  ///< As an #include names it.
  const char* text;
};

/// The files of src/cuda/device/ and src/scalar/, and the table of scalar ops: all that generated
/// source may include.
std::span<const Header> embedded_headers();

/// Machine code for compute capability `architecture` (90 for 9.0), or PTX for the driver to
/// finish when the GPU is newer than NVRTC. It needs no GPU. Throws std::runtime_error with the
/// compiler's log.
std::string compile(const std::string& source, int architecture);

/// A name for the result of `compile` that covers all that it depends on: the source, the
/// architecture, the embedded headers, and the compiler's version and options.
std::string binary_name(const std::string& source, int architecture);

/// "13.0".
std::string compiler_version();

}  // namespace wootz::cuda
