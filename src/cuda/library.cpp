#include "cuda/library.h"

#include <dlfcn.h>

#include "core/error.h"

namespace wootz::cuda {

void* Library::find(const char* function) {
  const std::lock_guard lock(loading_);
  if (handle_ == nullptr) {
    handle_ = dlopen(fmt::format("lib{}.so.{}", stem_, major_).c_str(), RTLD_LAZY);
  }
  if (handle_ == nullptr) {
    fail<std::runtime_error>("gpu", "This op needs {}, which did not load ({}).", name_, dlerror());
  }
  void* const address = dlsym(handle_, function);
  if (address == nullptr) {
    fail<std::runtime_error>("gpu", "The installed {} is too old: it has no {}.", name_, function);
  }
  return address;
}

}  // namespace wootz::cuda
