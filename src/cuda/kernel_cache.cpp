#include "cuda/kernel_cache.h"

#include <vector>

#include "core/threads.h"
#include "cuda/compiler.h"
#include "cuda/launcher.h"

namespace wootz::cuda {

cudaKernel_t KernelCache::find(const Digest& key) {
  const std::lock_guard lock(mutex_);
  const auto entry = kernels_.find(key);
  return entry == kernels_.end() ? nullptr : entry->second;
}

cudaKernel_t KernelCache::load(const Digest& key, const std::string& source) {
  cudaKernel_t kernel = find(digest(source));
  if (kernel == nullptr) kernel = install(source, binary(source));
  remember(key, kernel);
  return kernel;
}

void KernelCache::prepare(std::span<const std::string> sources) {
  std::vector<const std::string*> missing;
  for (const std::string& source : sources) {
    if (find(digest(source)) == nullptr) missing.push_back(&source);
  }
  std::vector<std::string> binaries(missing.size());
  parallel_for(std::ssize(missing),
               [&](int64_t i, int /*thread*/) { binaries[i] = binary(*missing[i]); });
  for (size_t i = 0; i < missing.size(); ++i) install(*missing[i], binaries[i]);
}

std::string KernelCache::binary(const std::string& source) const {
  return disk_.get(binary_name(source, architecture_),
                   [&] { return compile(source, architecture_); });
}

cudaKernel_t KernelCache::install(const std::string& source, const std::string& binary) {
  constexpr const char* kWhat = "Loading a kernel";
  cudaLibrary_t library = nullptr;
  check(cudaLibraryLoadData(&library, binary.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        kWhat);
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, library, "kernel"), kWhat);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), kWhat);
  const auto dynamic_bytes = static_cast<int>(shared_bytes_per_block_ - attributes.sharedSizeBytes);
  check(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        dynamic_bytes, device_),
        kWhat);
  remember(digest(source), kernel);
  return kernel;
}

void KernelCache::remember(const Digest& key, cudaKernel_t kernel) {
  const std::lock_guard lock(mutex_);
  kernels_.emplace(key, kernel);
}

}  // namespace wootz::cuda
