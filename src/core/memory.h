#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <string>
#include <utility>

namespace wootz {

/// Takes back the memory that it handed out.
class MemorySource {
 public:
  virtual void release(std::byte* data, size_t bytes) noexcept = 0;

 protected:
  ~MemorySource() = default;
};

/// The process's use of memory, on all devices together, and the limits on its caches.
struct alignas(64) MemoryLedger {
  static constexpr size_t kNoLimit = SIZE_MAX;

  /// The most that a device may keep cached, once `coming` more bytes are active.
  size_t cache_allowance(size_t coming = 0) const;

  std::atomic<size_t> active = 0;  ///< The bytes of every Memory that has a source.
  std::atomic<size_t> peak = 0;
  std::atomic<size_t> limit = kNoLimit;
  std::atomic<size_t> cache_limit = kNoLimit;
};

MemoryLedger& memory_ledger();

/// Owns a block of host or device memory, or with no source, refers to another library's.
class Memory {
 public:
  Memory() = default;
  Memory(std::byte* data, size_t bytes, MemorySource* source);
  Memory(Memory&& other) noexcept { *this = std::move(other); }
  Memory& operator=(Memory&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    std::swap(source_, other.source_);
    return *this;
  }
  ~Memory() {
    if (source_ != nullptr) release();
  }

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  void release() noexcept;

  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  MemorySource* source_ = nullptr;
};

/// A std::bad_alloc that says how much was wanted, and where.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

/// Bytes after the end of each host block that may be read, so that a vector load needs no mask.
/// Borrowed memory has none: kernels rely on it only for blocks that they allocated themselves.
inline constexpr size_t kHostPadding = 64;

/// Uninitialised host memory, aligned to 64 bytes. Large blocks sit on huge pages and are cached,
/// so scratch space is cheap. Throws OutOfMemory after emptying the cache and trying again.
Memory allocate_host(size_t bytes);

size_t host_cache_size();
/// Gives cached blocks back to the system, until at most `bytes` are left.
void shrink_host_cache(size_t bytes);

}  // namespace wootz
