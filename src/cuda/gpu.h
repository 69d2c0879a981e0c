#pragma once

#include <mutex>
#include <vector>

#include "cuda/queue.h"
#include "plan/backend.h"

namespace wootz::cuda {

/// The back end of one GPU. It creates its context at the first call that needs one.
class Gpu final : public Backend {
 public:
  explicit Gpu(int device);

  /// Why Wootz cannot run on this GPU. Empty if it can.
  std::string problem() const;
  Queue& queue();

  Memory allocate(size_t bytes) override;
  size_t cache_size() override;
  void shrink_cache(size_t bytes) override;
  void upload(std::byte* device, const std::byte* host, size_t bytes) override;
  void download(std::byte* host, const std::byte* device, size_t bytes) override;
  void synchronize() override;
  std::unique_ptr<Submission> begin(std::span<const Stage> stages) override;
  DeviceInfo info() override;

 private:
  const int device_;
  cudaDeviceProp properties_{};
  std::mutex opening_;
  std::atomic<Queue*> queue_ = nullptr;
};

/// The GPUs that Wootz can run on, in CUDA's order. They live for ever.
const std::vector<Gpu*>& usable_gpus();

}  // namespace wootz::cuda

extern "C" wootz::OpenGpus wootz_open_gpus;
