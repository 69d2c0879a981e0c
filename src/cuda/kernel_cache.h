#pragma once

#include <cuda_runtime_api.h>

#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "cuda/digest.h"
#include "cuda/disk_cache.h"

namespace wootz::cuda {

/// The generated kernels of one GPU, in memory and on disk. They stay loaded for good.
class KernelCache {
 public:
  KernelCache(int device, int architecture, size_t shared_bytes_per_block)
      : device_(device),
        architecture_(architecture),
        shared_bytes_per_block_(shared_bytes_per_block) {}

  /// The kernel that was loaded under `key`, or null.
  cudaKernel_t find(const Digest& key);

  /// The kernel of `source`, compiled if need be. From now on `find(key)` gives it too. The GPU's
  /// context is current, here and in `prepare`.
  cudaKernel_t load(const Digest& key, const std::string& source);

  /// Loads these distinct sources, compiling in parallel.
  void prepare(std::span<const std::string> sources);

 private:
  struct Hash {
    size_t operator()(const Digest& digest) const { return digest[0]; }
  };

  std::string binary(const std::string& source) const;
  cudaKernel_t install(const std::string& source, const std::string& binary);
  void remember(const Digest& key, cudaKernel_t kernel);

  const int device_;
  const int architecture_;
  const size_t shared_bytes_per_block_;
  const DiskCache disk_{DiskCache::default_folder()};

  std::mutex mutex_;
  std::unordered_map<Digest, cudaKernel_t, Hash> kernels_;  ///< By source, and by key.
};

}  // namespace wootz::cuda
