#pragma once

#include <absl/functional/function_ref.h>

#include <filesystem>
#include <string>

namespace wootz::cuda {

/// Files of compiled code, which any number of threads and processes may share. A file that is
/// damaged, or a folder that cannot be written, costs a compile and nothing else.
class DiskCache {
 public:
  /// An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// `kernels` under WOOTZ_CACHE_DIR, else $XDG_CACHE_HOME/wootz, else $HOME/.cache/wootz.
  static std::filesystem::path default_folder();

  /// What is stored under `name`, or else the result of `make`, which is then stored.
  std::string get(const std::string& name, absl::FunctionRef<std::string()> make) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace wootz::cuda
