#pragma once

#include <absl/functional/function_ref.h>

#include "wootz/files.h"

// Files named by a path. A failed call of the system throws std::system_error.
namespace wootz::io {

/// The reader keeps the file open, so it is not affected if the path is replaced or removed. If the
/// file itself changes, `read` throws.
std::shared_ptr<Reader> open_file(const std::string& path);

/// `open_file` for the formats where MLX's error is std::invalid_argument.
std::shared_ptr<Reader> open_argument(const std::string& path);

/// Lets `write` fill a temporary file, which then takes the place of `path`, with `extension`
/// added unless it ends so.
void replace_file(std::string_view op, std::string path, std::string_view extension,
                  absl::FunctionRef<void(Writer&)> write);

}  // namespace wootz::io
