#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "core/memory.h"
#include "core/ref.h"
#include "wootz/device.h"
#include "wootz/small_vector.h"

namespace wootz {

class Job;

/// The bytes behind one or more arrays. The planner creates it empty, and the stage that first
/// writes it gives it memory. After that only a loan changes its contents.
struct Buffer {
  struct Copy {
    Device device;
    Memory memory;
    bool valid;
  };

  explicit Buffer(size_t bytes) : bytes(bytes) {}

  std::atomic<int> refs = 1;
  const size_t bytes;

  /// The eval that writes it, if any, and the last of its stages that has done so.
  std::shared_ptr<Job> job;
  int stage = -1;

  std::mutex mutex;  ///< Guards `copies`, and changes to `loans`.
  SmallVector<Copy, 2> copies;

  /// While other libraries can write the one valid copy, it is never donated, and other devices
  /// fetch it again at each use.
  std::atomic<int> loans = 0;
  std::shared_ptr<void> lender;  ///< Keeps borrowed memory alive.
  bool writable = true;          ///< Whether the lender allows that.
};

}  // namespace wootz
