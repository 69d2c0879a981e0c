#include "cuda/context.h"

#include <pthread.h>

#include "core/error.h"
#include "cuda/launcher.h"

namespace wootz::cuda {
namespace {

bool forked = false;

// The runtime's cudaSetDevice cannot restore a thread that had no context without creating one.
struct Driver {
  decltype(&cuCtxGetCurrent) get_context;
  decltype(&cuCtxSetCurrent) set_context;
};

template <class Function>
Function entry_point(const char* name) {
  constexpr unsigned kVersion = 12000;
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, kVersion, cudaEnableDefault, nullptr),
        name);
  if (function == nullptr) fail<std::runtime_error>("gpu", "The driver has no {}.", name);
  return reinterpret_cast<Function>(function);
}

const Driver& driver() {
  static const Driver functions{entry_point<decltype(Driver::get_context)>("cuCtxGetCurrent"),
                                entry_point<decltype(Driver::set_context)>("cuCtxSetCurrent")};
  return functions;
}

}  // namespace

void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Otherwise the next launch would report it again.
  fail<std::runtime_error>("gpu", "{} failed: {}.", what, cudaGetErrorString(status));
}

int start_driver() {
  int version = 0;
  if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0) {
    throw std::runtime_error("no NVIDIA driver is installed");
  }
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    throw std::runtime_error(fmt::format("CUDA cannot start ({})", cudaGetErrorString(status)));
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return count;
}

bool is_forked_child() { return forked; }

void refuse_forked_child() {
  if (!forked) return;
  fail<std::runtime_error>("gpu",
                           "A forked process cannot use the GPU once its parent has started CUDA. "
                           "Use the CPU in it, or start it with the 'spawn' method.");
}

CUcontext open_context(int device) {
  refuse_forked_child();
  CUcontext previous = nullptr;
  CUcontext context = nullptr;
  driver().get_context(&previous);
  const cudaError_t status = cudaSetDevice(device);
  driver().get_context(&context);
  driver().set_context(previous);
  check(status, "Opening the device");
  return context;
}

ContextScope::ContextScope(CUcontext context) : context_(context) {
  refuse_forked_child();
  driver().get_context(&previous_);
  if (previous_ != context_) driver().set_context(context_);
}

ContextScope::~ContextScope() {
  if (previous_ != context_) driver().set_context(previous_);
}

}  // namespace wootz::cuda
