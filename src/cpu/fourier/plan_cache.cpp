#include "cpu/fourier/plan_cache.h"

#include <pthread.h>

#include <algorithm>
#include <list>
#include <mutex>

namespace wootz::cpu::fourier {
namespace {

constexpr size_t kMaxPlans = 64;
constexpr size_t kMaxBytes = size_t{256} << 20;

template <class Plan>
class Cache {
 public:
  static Cache& instance() {
    // A child leaves its parent's cache alone, since another thread may have held the lock.
    static Cache* current = [] {
      pthread_atfork(nullptr, nullptr, [] { current = new Cache; });
      return new Cache;
    }();
    return *current;
  }

  // The plan is made outside the lock, so a long one holds up no other thread.
  template <class Make>
  std::shared_ptr<const Plan> get(const Problem& problem, Make make) {
    std::unique_lock lock(mutex_);
    if (auto found = std::ranges::find(recent_, problem, &Entry::problem); found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
      return found->plan;
    }
    lock.unlock();
    std::shared_ptr<const Plan> plan = make(problem);
    if (plan->bytes() > kMaxBytes) return plan;
    lock.lock();
    recent_.push_front({problem, plan});
    bytes_ += plan->bytes();
    for (; recent_.size() > kMaxPlans || bytes_ > kMaxBytes; recent_.pop_back()) {
      bytes_ -= recent_.back().plan->bytes();
    }
    return plan;
  }

 private:
  struct Entry {
    Problem problem;
    std::shared_ptr<const Plan> plan;
  };

  std::mutex mutex_;
  std::list<Entry> recent_;
  size_t bytes_ = 0;
};

}  // namespace

std::shared_ptr<const BundlePlan> bundle_plan(const Problem& problem) {
  return Cache<BundlePlan>::instance().get(
      problem, [](const Problem& wanted) { return std::make_shared<BundlePlan>(wanted); });
}

std::shared_ptr<const RowPlan> row_plan(const Problem& problem) {
  return Cache<RowPlan>::instance().get(problem, RowPlan::make);
}

}  // namespace wootz::cpu::fourier
