#pragma once

#include <absl/functional/function_ref.h>
#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

#include "core/error.h"
#include "core/memory.h"

namespace wootz {
struct Read;
}

namespace wootz::cuda {

/// Throws std::runtime_error, naming `what`, unless `status` is success.
void check(cudaError_t status, const char* what);

struct Grid {
  dim3 blocks;
  dim3 threads;
  size_t shared_bytes = 0;  ///< Dynamic shared memory, up to the device's opt-in limit.
};

/// What a stage needs from its GPU, which is the thread's current device. A dry launcher only
/// collects the sources of a stage's kernels, to compile them ahead or without a GPU: its pointers
/// are null and it runs nothing. So a stage never reads results back to choose its next kernel.
class Launcher {
 public:
  struct Limits {
    int multiprocessors;
    size_t shared_bytes_per_block;  ///< The opt-in limit.
    size_t l2_bytes;
  };

  virtual ~Launcher() = default;

  /// A stage that launches kernels built ahead of time returns at once from a dry run.
  virtual bool dry() const = 0;
  virtual const Limits& limits() const = 0;
  /// The stream for kernels built ahead of time.
  virtual cudaStream_t stream() = 0;

  /// Uninitialised, cached device memory, aligned to 256 bytes. It may be dropped as soon as the
  /// last kernel that uses it has been launched.
  virtual Memory scratch(size_t bytes) = 0;
  virtual void fill_bytes(void* data, int value, size_t bytes) = 0;
  /// Fills device memory from the host, in order with the kernels.
  virtual void upload(std::byte* device, size_t bytes, const Read& source) = 0;

  /// Throws the error that the two fields of a `Fault` stand for.
  using Raise = void (*)(std::string_view caller, int64_t index, int64_t extent);

  /// The running stage's `Fault` (src/cuda/device/fault.cuh), where kernels report bad data.
  virtual void* fault_for(const char* caller, Raise raise) = 0;
  /// The same, for a bad index.
  void* fault(const char* caller) { return fault_for(caller, fail_index); }

  /// Launches the kernel `extern "C" __global__ void kernel(...)` of `source`, which is compiled
  /// once and cached. It may include the headers of src/cuda/device/ and src/scalar/.
  virtual void launch_with(const std::string& source, const Grid& grid, void** arguments) = 0;

  /// The same for a source that is slow to write. Equal keys stand for equal sources, so `source`
  /// need not be called for a key that has been seen.
  virtual void launch_keyed(std::string_view /*key*/, absl::FunctionRef<std::string()> source,
                            const Grid& grid, void** arguments) {
    launch_with(source(), grid, arguments);
  }

  template <class... Arguments>
  void launch(const std::string& source, const Grid& grid, Arguments... arguments) {
    void* pointers[] = {&arguments...};
    launch_with(source, grid, pointers);
  }
};

}  // namespace wootz::cuda
