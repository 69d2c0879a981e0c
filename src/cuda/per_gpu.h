#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "cuda/launcher.h"

namespace wootz::cuda {

/// The launcher's GPU's one `State`, such as a library's handle and plans, which no other thread
/// uses while this lives. It is made from the launcher at first use, and never destroyed. A dry
/// launcher has no GPU.
template <class State>
class PerGpu {
 public:
  explicit PerGpu(Launcher& launcher) : slot_(find(launcher.stream())), lock_(slot_.mutex) {
    if (!slot_.state) slot_.state.emplace(launcher);
  }

  State& operator*() const { return *slot_.state; }
  State* operator->() const { return &*slot_.state; }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<State> state;
  };

  static Slot& find(cudaStream_t stream) {
    static std::mutex mutex;
    static auto& slots = *new std::map<cudaStream_t, Slot>;
    const std::lock_guard lock(mutex);
    return slots[stream];
  }

  Slot& slot_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace wootz::cuda
