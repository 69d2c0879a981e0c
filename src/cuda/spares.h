#pragma once

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "cuda/context.h"

namespace wootz::cuda {

/// Things that are slow to make, such as events and pinned memory, kept for any thread to reuse.
template <class T>
class Spares {
 public:
  std::optional<T> take() {
    const std::lock_guard lock(mutex_);
    if (items_.empty()) return std::nullopt;
    const T item = items_.back();
    items_.pop_back();
    return item;
  }

  std::vector<T> take_all() {
    const std::lock_guard lock(mutex_);
    return std::exchange(items_, {});
  }

  /// Safe in a destructor, at exit and in a forked child.
  void put(T item) noexcept {
    if (is_forked_child()) return;
    const std::lock_guard lock(mutex_);
    items_.push_back(item);
  }

 private:
  std::mutex mutex_;
  std::vector<T> items_;
};

}  // namespace wootz::cuda
