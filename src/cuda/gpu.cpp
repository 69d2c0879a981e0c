#include "cuda/gpu.h"

#include <fmt/core.h>

#include "cuda/compiler.h"
#include "cuda/submission.h"
#include "cuda/transfer.h"

namespace wootz::cuda {
namespace {

struct Survey {
  std::vector<Gpu*> gpus;
  std::string problem = "CUDA finds no GPU";
};

const Survey& survey() {
  static const Survey* const result = [] {
    auto* found = new Survey;
    try {
      const int count = start_driver();
      for (int device = 0; device < count; ++device) {
        auto gpu = std::make_unique<Gpu>(device);
        if (std::string problem = gpu->problem(); !problem.empty()) {
          found->problem = std::move(problem);
        } else {
          found->gpus.push_back(gpu.release());
        }
      }
    } catch (const std::runtime_error& error) {
      found->problem = error.what();
    }
    return found;
  }();
  return *result;
}

}  // namespace

Gpu::Gpu(int device) : device_(device) {
  check(cudaGetDeviceProperties(&properties_, device), "Reading the device's properties");
}

std::string Gpu::problem() const {
  if (10 * properties_.major + properties_.minor < 75) {
    return fmt::format("the {} has compute capability {}.{}, and Wootz needs 7.5 or later",
                       properties_.name, properties_.major, properties_.minor);
  }
  if (properties_.memoryPoolsSupported == 0) {
    return fmt::format("the driver of the {} has no memory pools", properties_.name);
  }
  return {};
}

Queue& Gpu::queue() {
  refuse_forked_child();
  if (Queue* open = queue_.load(std::memory_order_acquire)) return *open;
  const std::lock_guard lock(opening_);
  if (queue_ == nullptr) {
    CUcontext context = open_context(device_);
    const ContextScope scope(context);
    queue_ = new Queue(device_, context, properties_);
  }
  return *queue_;
}

Memory Gpu::allocate(size_t bytes) { return queue().pool.allocate(bytes); }

size_t Gpu::cache_size() {
  return queue_ == nullptr || is_forked_child() ? 0 : queue().pool.cache_size();
}

void Gpu::shrink_cache(size_t bytes) {
  if (queue_ != nullptr && !is_forked_child()) queue().pool.shrink_cache(bytes);
}

void Gpu::upload(std::byte* device, const std::byte* host, size_t bytes) {
  cuda::upload(queue(), device, host, bytes);
}

void Gpu::download(std::byte* host, const std::byte* device, size_t bytes) {
  cuda::download(queue(), host, device, bytes);
}

void Gpu::synchronize() {
  const ContextScope scope(queue().context);
  check(cudaDeviceSynchronize(), "Waiting for the device");
}

std::unique_ptr<Submission> Gpu::begin(std::span<const Stage> stages) {
  return open_submission(*this, stages);
}

DeviceInfo Gpu::info() {
  return {{"device_name", properties_.name},
          {"architecture", fmt::format("sm_{}{}", properties_.major, properties_.minor)},
          {"memory_size", properties_.totalGlobalMem},
          {"libraries", fmt::format("CUDA {}.{}, NVRTC {}", CUDART_VERSION / 1000,
                                    CUDART_VERSION % 1000 / 10, compiler_version())}};
}

const std::vector<Gpu*>& usable_gpus() { return survey().gpus; }

}  // namespace wootz::cuda

void wootz_open_gpus(std::vector<wootz::Backend*>& backends, std::string& problem) {
  const auto& found = wootz::cuda::survey();
  backends.insert(backends.end(), found.gpus.begin(), found.gpus.end());
  if (found.gpus.empty()) problem = found.problem;
}
