#pragma once

#include <atomic>
#include <utility>

namespace wootz {

/// A counted reference to a T that has a member `std::atomic<int> refs`, starting at 1. Unlike a
/// std::shared_ptr it is one word, and `unique` is exact enough to decide a donation.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_ != nullptr) object_->refs.fetch_add(1, std::memory_order_relaxed);
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ == nullptr) return;
    if (unique() || object_->refs.fetch_sub(1, std::memory_order_acq_rel) == 1) delete object_;
  }

  template <class... Args>
  static Ref make(Args&&... args) {
    Ref ref;
    ref.object_ = new T(std::forward<Args>(args)...);
    return ref;
  }

  bool unique() const { return object_->refs.load(std::memory_order_acquire) == 1; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  friend bool operator==(const Ref&, const Ref&) = default;

 private:
  T* object_ = nullptr;
};

}  // namespace wootz
