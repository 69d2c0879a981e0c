#pragma once

#include <cuda.h>

namespace wootz::cuda {

/// Starts the CUDA driver, without creating a context, and returns the number of GPUs. Throws
/// std::runtime_error with the reason if there is no driver or no GPU.
int start_driver();

/// Whether this process is a fork of one that had started the driver. It cannot use CUDA, and
/// another thread of its parent may have held any lock.
bool is_forked_child();

/// Throws std::runtime_error in a forked child.
void refuse_forked_child();

/// The primary context of a GPU, which other libraries in the process share. It is never released.
CUcontext open_context(int device);

/// Makes a context current for a scope and then restores the thread's own, so that another
/// library's choice of device stands.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  CUcontext context_;
  CUcontext previous_ = nullptr;
};

}  // namespace wootz::cuda
