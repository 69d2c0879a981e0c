#include "core/memory.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <mutex>

namespace wootz {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
// Below this, malloc keeps freed memory itself. Above, it would unmap it and fault it in again.
constexpr size_t kLargeBlock = size_t{64} << 10;
constexpr size_t kMaxCachedBlocks = 256;

constinit MemoryLedger ledger;

// Aligns inside a plain malloc, which is several times faster than aligned_alloc. The byte before
// the data holds the distance back.
class SmallBlocks final : public MemorySource {
 public:
  Memory allocate(size_t bytes) {
    auto* block = static_cast<std::byte*>(std::malloc(bytes + kHostPadding + kAlignment));
    if (block == nullptr) return {};
    const size_t gap = kAlignment - reinterpret_cast<uintptr_t>(block) % kAlignment;
    block[gap - 1] = static_cast<std::byte>(gap);
    return {block + gap, bytes, this};
  }
  void release(std::byte* data, size_t /*bytes*/) noexcept override {
    std::free(data - static_cast<size_t>(data[-1]));
  }
};

// Mapped blocks. The most recently freed are kept, up to a quarter of the machine's memory.
class LargeBlocks final : public MemorySource {
 public:
  static LargeBlocks& instance() {
    static auto* const blocks = new LargeBlocks;  // Arrays may outlive static destructors.
    return *blocks;
  }

  Memory allocate(size_t bytes) {
    std::byte* data = reuse(block_size(bytes));
    if (data == nullptr) {
      shrink(ledger.cache_allowance(bytes));
      data = map(block_size(bytes), bytes);
    }
    if (data == nullptr) return {};
    // Arrays that start at different places in a page do not compete for the same cache sets.
    return {data + stagger_.fetch_add(11 * kAlignment, std::memory_order_relaxed) % kPage, bytes,
            this};
  }

  void release(std::byte* data, size_t bytes) noexcept override {
    const std::lock_guard lock(mutex_);
    cache_.emplace_front(data - reinterpret_cast<uintptr_t>(data) % kPage, block_size(bytes));
    cached_ += block_size(bytes);
    evict(std::min(limit_, ledger.cache_allowance()));
  }

  size_t cached() {
    const std::lock_guard lock(mutex_);
    return cached_;
  }

  void shrink(size_t limit) {
    const std::lock_guard lock(mutex_);
    evict(limit);
  }

 private:
  LargeBlocks() {
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  // Eight sizes to each doubling, so that shapes that drift still reuse blocks. Pages past the
  // requested size are never touched.
  static size_t block_size(size_t bytes) {
    bytes += kHostPadding + kPage;
    const size_t step = std::bit_floor(bytes) / 8;
    return (bytes + step - 1) / step * step;
  }

  std::byte* reuse(size_t bytes) {
    const std::lock_guard lock(mutex_);
    for (auto block = cache_.begin(); block != cache_.end(); ++block) {
      if (block->second != bytes) continue;
      std::byte* data = block->first;
      cached_ -= bytes;
      cache_.erase(block);
      return data;
    }
    return nullptr;
  }

  static std::byte* map(size_t bytes, size_t wanted) {
    const size_t slack = bytes >= kHugePage ? kHugePage : 0;
    void* mapped =
        mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    auto* data = static_cast<std::byte*>(mapped);
    if (slack == 0) return data;
    const size_t gap = -reinterpret_cast<uintptr_t>(data) % kHugePage;
    if (gap > 0) munmap(data, gap);
    munmap(data + gap + bytes, slack - gap);
    // A last huge page for a sliver would add an eighth to an array of 16 MiB.
    const size_t huge = (wanted + kHugePage / 2) / kHugePage * kHugePage;
    madvise(data + gap, std::min(bytes, huge), MADV_HUGEPAGE);
    return data + gap;
  }

  void evict(size_t limit) {
    while (cached_ > limit || cache_.size() > kMaxCachedBlocks) {
      munmap(cache_.back().first, cache_.back().second);
      cached_ -= cache_.back().second;
      cache_.pop_back();
    }
  }

  const size_t limit_ = sysconf(_SC_PHYS_PAGES) / 4 * sysconf(_SC_PAGESIZE);
  std::mutex mutex_;
  std::list<std::pair<std::byte*, size_t>> cache_;
  size_t cached_ = 0;
  std::atomic<size_t> stagger_ = 0;
};

Memory try_allocate(size_t bytes) {
  static SmallBlocks small;
  return bytes < kLargeBlock ? small.allocate(bytes) : LargeBlocks::instance().allocate(bytes);
}

}  // namespace

size_t MemoryLedger::cache_allowance(size_t coming) const {
  const size_t most = limit;
  return std::min<size_t>(cache_limit, most - std::min(most, active + coming));
}

MemoryLedger& memory_ledger() { return ledger; }

Memory::Memory(std::byte* data, size_t bytes, MemorySource* source)
    : data_(data), bytes_(bytes), source_(source) {
  if (source == nullptr) return;
  const size_t active = ledger.active += bytes;
  size_t peak = ledger.peak;
  while (peak < active && !ledger.peak.compare_exchange_weak(peak, active)) {
  }
}

void Memory::release() noexcept {
  ledger.active -= bytes_;
  source_->release(data_, bytes_);
}

size_t host_cache_size() { return LargeBlocks::instance().cached(); }
void shrink_host_cache(size_t bytes) { LargeBlocks::instance().shrink(bytes); }

Memory allocate_host(size_t bytes) {
  Memory memory = try_allocate(bytes);
  if (memory.data() != nullptr) return memory;
  shrink_host_cache(0);
  memory = try_allocate(bytes);
  if (memory.data() != nullptr) return memory;
  throw OutOfMemory(fmt::format("[eval] Cannot allocate {} bytes of host memory.", bytes));
}

}  // namespace wootz
