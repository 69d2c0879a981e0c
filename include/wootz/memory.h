#pragma once

#include <span>

#include "wootz/array.h"

// Sizes are in bytes, and are summed over the host and all GPUs.
namespace wootz {

/// What arrays and running stages hold. An array counts once on each device that has a copy.
/// Cached memory, and memory borrowed from another library, do not count.
size_t get_active_memory();
/// The highest active memory at any allocation since the start, or since `reset_peak_memory`.
size_t get_peak_memory();
void reset_peak_memory();

/// Freed memory that is kept for reuse.
size_t get_cache_memory();
/// Gives it back to the system.
void clear_cache();
/// Bounds each device's cache; 0 turns caching off. Returns the previous limit, which is the
/// memory limit at first.
size_t set_cache_limit(size_t limit);

/// Caches are emptied as far as needed to keep them and the active memory under `limit`. It is a
/// guideline: an allocation fails only when its device is full. Returns the previous limit.
size_t set_memory_limit(size_t limit);
/// All the memory of the host and the GPUs, until it is set.
size_t get_memory_limit();

/// Notes the limit and returns the previous one, 0 at first. Only macOS wires memory, so it has no
/// other effect.
size_t set_wired_limit(size_t limit);

/// The size of the distinct buffers behind the arrays, which must have been evaluated. A view
/// counts as its whole buffer.
size_t get_array_buffer_size(std::span<const array> arrays);

}  // namespace wootz
