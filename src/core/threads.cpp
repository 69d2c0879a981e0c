#include "core/threads.h"

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "core/error.h"

namespace wootz {
namespace {

// Waking a sleeping thread costs tens of microseconds, so workers wait this long for more work.
constexpr std::chrono::microseconds kSpinTime{200};
constexpr int kMaxThreads = 1024;

// The CPUs that a control group's quota pays for, or kMaxThreads if it has none.
int quota_cpus() {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(ceil_div(quota, period)) : kMaxThreads;
}

int choose_thread_count() {
  if (const char* setting = std::getenv("WOOTZ_NUM_THREADS")) {
    const std::string_view text = setting;
    int count = 0;
    const char* end = std::from_chars(text.begin(), text.end(), count).ptr;
    if (end == text.end() && count >= 1 && count <= kMaxThreads) return count;
    fail("threads", "WOOTZ_NUM_THREADS is '{}', not a number from 1 to {}.", text, kMaxThreads);
  }
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cpus, quota_cpus()));
}

// Blocks while `word` holds `old`: first spinning, then asleep.
void await_change(const std::atomic<uint32_t>& word, uint32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (word.load(std::memory_order_acquire) == old) {
    if (std::chrono::steady_clock::now() > deadline) return word.wait(old);
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

// The caller never waits for a worker that has not joined, so a worker that is slow to wake costs
// nothing.
class Pool {
 public:
  // Returns false, having done nothing, if another call is running.
  bool try_run(int64_t tasks, absl::FunctionRef<void(int64_t, int)> body) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (!started_) start();
    body_ = &body;
    failed_task_.store(tasks, std::memory_order_relaxed);
    const int64_t share = ceil_div(tasks, std::ssize(shares_));
    for (int64_t thread = 0; thread < std::ssize(shares_); ++thread) {
      shares_[thread].next.store(thread * share, std::memory_order_relaxed);
      shares_[thread].end = std::min(tasks, (thread + 1) * share);
    }
    members_.store(kOpen, std::memory_order_release);
    round_.fetch_add(1);
    round_.notify_all();
    work(0);
    for (uint32_t members = members_.fetch_sub(kOpen) - kOpen; members != 0; members = members_) {
      await_change(members_, members);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31;

  void start() {
    started_ = true;
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);  // Signals are for the program's own threads.
    try {
      for (int thread = 1; thread < thread_count(); ++thread) {
        std::thread([this, thread] { serve(thread); }).detach();
      }
    } catch (const std::system_error&) {  // At the process limit, the threads so far do the work.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  [[noreturn]] void serve(int thread) {
    while (true) {
      const uint32_t round = round_.load();
      uint32_t members = members_.load();
      while ((members & kOpen) != 0 && !members_.compare_exchange_weak(members, members + 1)) {
      }
      if ((members & kOpen) != 0) {
        work(thread);
        if (members_.fetch_sub(1) == 1) members_.notify_one();
      }
      await_change(round_, round);
    }
  }

  // A thread starts on its own share, so that a loop over the same arrays finds them in its cache,
  // and then helps with the others'.
  void work(int thread) {
    for (size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(thread + i) % shares_.size()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const int64_t task = share.next++;
        if (task >= std::min<int64_t>(share.end, failed_task_)) break;
        run_task(task, thread);
      }
    }
  }

  void run_task(int64_t task, int thread) {
    try {
      (*body_)(task, thread);
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      if (task > failed_task_) return;
      failed_task_ = task;
      error_ = std::current_exception();
    }
  }

  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  std::atomic<bool> busy_ = false;
  bool started_ = false;
  const absl::FunctionRef<void(int64_t, int)>* body_ = nullptr;
  std::vector<Share> shares_ = std::vector<Share>(thread_count());
  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::atomic<int64_t> failed_task_ = 0;
  alignas(64) std::atomic<uint32_t> round_ = 0;
  alignas(64) std::atomic<uint32_t> members_ = 0;  // The workers at work, and kOpen.
};

// Never destroyed, since its threads outlive static destructors. A forked child starts a new one.
Pool& pool() {
  static Pool* current = [] {
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

}  // namespace

int thread_count() {
  static const int count = choose_thread_count();
  return count;
}

void parallel_for(int64_t tasks, absl::FunctionRef<void(int64_t, int)> body) {
  if (tasks > 1 && thread_count() > 1 && pool().try_run(tasks, body)) return;
  for (int64_t task = 0; task < tasks; ++task) body(task, 0);
}

}  // namespace wootz
