#include "wootz/memory.h"

#include <absl/functional/function_ref.h>

#include <unordered_set>

#include "core/error.h"
#include "core/node.h"
#include "runtime/backends.h"
#include "runtime/launch.h"

namespace wootz {
namespace {

void for_each_backend(absl::FunctionRef<void(Backend&)> visit) {
  for (const Device::DeviceType type : {Device::cpu, Device::gpu}) {
    for (int index = 0; index < device_count(type); ++index) visit(backend({type, index}));
  }
}

void shrink_caches(size_t bytes) {
  for_each_backend([bytes](Backend& device) { device.shrink_cache(bytes); });
}

size_t installed_memory() {
  static const size_t installed = [] {
    size_t bytes = 0;
    for_each_backend(
        [&](Backend& device) { bytes += std::get<size_t>(device.info().at("memory_size")); });
    return bytes;
  }();
  return installed;
}

}  // namespace

size_t get_active_memory() { return memory_ledger().active; }
size_t get_peak_memory() { return memory_ledger().peak; }
void reset_peak_memory() { memory_ledger().peak = 0; }

size_t get_cache_memory() {
  size_t bytes = 0;
  for_each_backend([&](Backend& device) { bytes += device.cache_size(); });
  return bytes;
}

void clear_cache() { shrink_caches(0); }

size_t set_cache_limit(size_t limit) {
  const size_t previous = memory_ledger().cache_limit.exchange(limit);
  shrink_caches(memory_ledger().cache_allowance());
  return previous == MemoryLedger::kNoLimit ? get_memory_limit() : previous;
}

size_t set_memory_limit(size_t limit) {
  const size_t previous = get_memory_limit();
  memory_ledger().limit = limit;
  shrink_caches(memory_ledger().cache_allowance());
  return previous;
}

size_t get_memory_limit() {
  const size_t limit = memory_ledger().limit;
  return limit == MemoryLedger::kNoLimit ? installed_memory() : limit;
}

size_t set_wired_limit(size_t limit) {
  static std::atomic<size_t> wired = 0;
  return wired.exchange(limit);
}

size_t get_array_buffer_size(std::span<const array> arrays) {
  std::unordered_set<const void*> seen;
  size_t bytes = 0;
  const std::lock_guard lock(graph_lock());
  for (const array& a : arrays) {
    const Node& node = *a.node();
    if (node.buffer) {
      if (seen.insert(&*node.buffer).second) bytes += node.buffer->bytes;
    } else if (node.size == 1 && node.as<Constant>() != nullptr) {  // It lives in its node.
      if (seen.insert(&node).second) bytes += a.nbytes();
    } else {
      fail("get_array_buffer_size", "An array of shape {} has no buffer yet: evaluate it first.",
           to_string(node.shape));
    }
  }
  return bytes;
}

}  // namespace wootz
