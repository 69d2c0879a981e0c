#include "cuda/stream_launcher.h"

#include "cuda/transfer.h"

namespace wootz::cuda {

StreamLauncher::StreamLauncher(Gpu& gpu, std::function<void()> on_miss)
    : queue_(gpu.queue()), scope_(queue_.context), on_miss_(std::move(on_miss)) {}

StreamLauncher::~StreamLauncher() {
  if (watch_.fault != nullptr) queue_.abandoned_faults.put(watch_.fault);
}

void StreamLauncher::fill_bytes(void* data, int value, size_t bytes) {
  check(cudaMemsetAsync(data, value, bytes, queue_.stream), "Filling memory");
}

void StreamLauncher::upload(std::byte* device, size_t bytes, const Read& source) {
  cuda::upload(queue_, device, source, bytes);
}

void* StreamLauncher::fault_for(const char* caller, Raise raise) {
  if (watch_.fault == nullptr) watch_ = {queue_.take_fault(), caller, raise};
  return watch_.fault;
}

void StreamLauncher::launch_with(const std::string& source, const Grid& grid, void** arguments) {
  const auto copy = [&] { return source; };
  launch_keyed(source, copy, grid, arguments);
}

void StreamLauncher::launch_keyed(std::string_view key, absl::FunctionRef<std::string()> source,
                                  const Grid& grid, void** arguments) {
  const Digest name = digest(key);
  cudaKernel_t kernel = queue_.kernels.find(name);
  if (kernel == nullptr) {
    try {
      on_miss_();
      kernel = queue_.kernels.load(name, source());
    } catch (const std::runtime_error&) {  // Code takes memory too, which the cache may hold.
      queue_.pool.shrink_cache(0);
      kernel = queue_.kernels.load(name, source());
    }
  }
  check(cudaLaunchKernel(kernel, grid.blocks, grid.threads, arguments, grid.shared_bytes,
                         queue_.stream),
        "Launching a kernel");
}

}  // namespace wootz::cuda
