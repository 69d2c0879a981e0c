#pragma once

#include <functional>

#include "cuda/gpu.h"

namespace wootz::cuda {

/// Enqueues the work of one stage on a GPU, whose context is current while the launcher lives.
class StreamLauncher final : public Launcher {
 public:
  /// A stage's fault slot, the op that its error names, and what throws that.
  struct Watch {
    Fault* fault = nullptr;
    const char* caller = nullptr;
    Raise raise = nullptr;
  };

  /// `on_miss` is called before a kernel that is not in memory is loaded.
  explicit StreamLauncher(
      Gpu& gpu, std::function<void()> on_miss = [] {});
  StreamLauncher(const StreamLauncher&) = delete;
  StreamLauncher& operator=(const StreamLauncher&) = delete;
  ~StreamLauncher() override;

  /// Hands over the slot, which is null unless the stage asked for it.
  Watch take_watch() { return std::exchange(watch_, {}); }

  bool dry() const override { return false; }
  const Limits& limits() const override { return queue_.limits; }
  cudaStream_t stream() override { return queue_.stream; }
  Memory scratch(size_t bytes) override { return queue_.pool.allocate(bytes); }
  void fill_bytes(void* data, int value, size_t bytes) override;
  void upload(std::byte* device, size_t bytes, const Read& source) override;
  void* fault_for(const char* caller, Raise raise) override;
  void launch_with(const std::string& source, const Grid& grid, void** arguments) override;
  void launch_keyed(std::string_view key, absl::FunctionRef<std::string()> source, const Grid& grid,
                    void** arguments) override;

 private:
  Queue& queue_;
  ContextScope scope_;
  std::function<void()> on_miss_;
  Watch watch_;
};

}  // namespace wootz::cuda
