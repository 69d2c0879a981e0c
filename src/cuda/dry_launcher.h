#pragma once

#include <algorithm>
#include <vector>

#include "cuda/launcher.h"

namespace wootz::cuda {

/// Collects the sources of the kernels that stages would launch. It needs no GPU.
class DryLauncher final : public Launcher {
 public:
  /// The default limits are an H100's.
  explicit DryLauncher(const Limits& limits = {132, size_t{227} << 10, size_t{50} << 20})
      : limits_(limits) {}

  /// Each distinct source, in the order of first use.
  const std::vector<std::string>& sources() const { return sources_; }

  bool dry() const override { return true; }
  const Limits& limits() const override { return limits_; }
  cudaStream_t stream() override { return nullptr; }
  Memory scratch(size_t /*bytes*/) override { return {}; }
  void fill_bytes(void* /*data*/, int /*value*/, size_t /*bytes*/) override {}
  void upload(std::byte* /*device*/, size_t /*bytes*/, const Read& /*source*/) override {}
  void* fault_for(const char* /*caller*/, Raise /*raise*/) override { return nullptr; }
  void launch_with(const std::string& source, const Grid& /*grid*/, void** /*arguments*/) override {
    if (std::ranges::find(sources_, source) == sources_.end()) sources_.push_back(source);
  }

 private:
  Limits limits_;
  std::vector<std::string> sources_;
};

}  // namespace wootz::cuda
