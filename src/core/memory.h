#pragma once

#include <cstddef>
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

/// Owns a block of host or device memory.
class Memory {
 public:
  Memory() = default;
  Memory(std::byte* data, size_t bytes, MemorySource* source)
      : data_(data), bytes_(bytes), source_(source) {}
  Memory(Memory&& other) noexcept { *this = std::move(other); }
  Memory& operator=(Memory&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    std::swap(source_, other.source_);
    return *this;
  }
  ~Memory() {
    if (source_ != nullptr) source_->release(data_, bytes_);
  }

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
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

}  // namespace wootz
