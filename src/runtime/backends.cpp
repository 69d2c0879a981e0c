#include "runtime/backends.h"

#include <dlfcn.h>

#include "core/error.h"
#include "cpu/backend.h"

namespace wootz {
namespace {

struct Gpus {
  // The GPU library sits beside this one. It is not loaded on a machine without a driver.
  Gpus() {
    if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
      problem = "no NVIDIA driver is installed";
      return;
    }
    Dl_info self;
    dladdr(reinterpret_cast<void*>(&device_count), &self);
    const std::string path = self.dli_fname;
    void* library =
        dlopen((path.substr(0, path.rfind('/') + 1) + "libwootz_cuda.so").c_str(), RTLD_NOW);
    if (library == nullptr) {
      problem = fmt::format("Wootz's CUDA library did not load ({})", dlerror());
      return;
    }
    reinterpret_cast<OpenGpus*>(dlsym(library, "wootz_open_gpus"))(backends, problem);
  }

  std::vector<Backend*> backends;
  std::string problem;
};

const Gpus& gpus() {
  static const Gpus& found = *new Gpus;
  return found;
}

}  // namespace

int device_count(Device::DeviceType type) {
  return type == Device::cpu ? 1 : static_cast<int>(gpus().backends.size());
}

bool is_available(Device device) {
  return device.index >= 0 && device.index < device_count(device.type);
}

Backend& backend(Device device) {
  if (is_available(device)) {
    return device.type == Device::cpu ? cpu::backend() : *gpus().backends[device.index];
  }
  const int count = device_count(device.type);
  fail("device", "{} is not available: {}.", to_string(device),
       count == 0 ? gpus().problem : fmt::format("the last index is {}", count - 1));
}

DeviceInfo device_info(Device device) { return backend(device).info(); }

}  // namespace wootz
