#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <thread>
#include <tuple>

#include "core/node.h"
#include "runtime/launch.h"
#include "wootz/eval.h"

// The threads behind async_eval, one for each stream that is using it.
namespace wootz {
namespace {

// How far a worker runs ahead of its GPU. It bounds the chain of jobs whose outcome is unknown.
constexpr size_t kMaxJobsInFlight = 8;
// A server may make a stream for each request, so a thread with no work ends.
constexpr std::chrono::milliseconds kIdleTime{500};

class Worker {
 public:
  void enqueue(std::vector<array> outputs) {
    const std::lock_guard lock(mutex_);
    if (!serving_) std::thread([this] { serve(); }).detach();
    serving_ = true;
    queue_.push_back(std::move(outputs));
    ++enqueued_;
    changed_.notify_all();
  }

  // Waits until what is enqueued now has been launched, and returns the jobs that may still run.
  std::deque<std::shared_ptr<Job>> drain() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this, target = enqueued_] { return launched_ >= target; });
    return in_flight_;
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (changed_.wait_for(lock, kIdleTime, [this] { return !queue_.empty(); })) {
      std::vector<array> outputs = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      std::shared_ptr<Job> job;
      try {
        if (in_flight_.size() == kMaxJobsInFlight) in_flight_.front()->settle();
        job = launch(outputs, [&] { outputs.clear(); });
      } catch (...) {  // The arrays stay pending, so whoever reads one meets the error again.
        outputs.clear();
      }
      lock.lock();
      if (in_flight_.size() == kMaxJobsInFlight) in_flight_.pop_front();
      if (job) in_flight_.push_back(std::move(job));
      ++launched_;
      changed_.notify_all();
    }
    serving_ = false;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::vector<array>> queue_;
  std::deque<std::shared_ptr<Job>> in_flight_;
  uint64_t enqueued_ = 0;
  uint64_t launched_ = 0;
  bool serving_ = false;
};

// Workers finish their queues before an exit or a fork, and a forked child starts its own.
class Workers {
 public:
  static Workers& instance() {
    [[maybe_unused]] static const int registered = [] {
      // Handlers run in reverse before a fork, and draining needs the locks that these two take.
      graph_lock();
      allocate_host(size_t{1} << 20);
      current_ = new Workers;
      pthread_atfork(drain_all, nullptr, [] { current_ = new Workers; });
      return std::atexit(drain_all);
    }();
    return *current_;
  }

  static void drain_all() {
    Workers* all = current_;
    if (all == nullptr) return;
    const std::lock_guard lock(all->mutex_);
    for (auto& [stream, worker] : all->workers_) worker.drain();
  }

  Worker* find(Stream stream, bool create) {
    const std::lock_guard lock(mutex_);
    const auto key = std::tuple(stream.index, stream.device.type, stream.device.index);
    if (!create && !workers_.contains(key)) return nullptr;
    return &workers_[key];
  }

 private:
  static inline std::atomic<Workers*> current_ = nullptr;
  std::mutex mutex_;
  std::map<std::tuple<int, Device::DeviceType, int>, Worker> workers_;
};

// CUDA's exit handlers come later than ours, so they would run first, under a busy worker. But
// `exit` destroys its thread's locals before any handler, and that thread usually loaded us.
[[maybe_unused]] const bool kDrainsFirst = [] {
  thread_local struct Drain {
    ~Drain() { Workers::drain_all(); }
  } drain;
  return true;
}();

}  // namespace

void async_eval(std::vector<array> outputs) {
  // Each array goes to its own stream; those of one stream are planned together, and so can fuse.
  while (!outputs.empty()) {
    const Stream stream = outputs.back().node()->stream;
    const auto first = std::stable_partition(
        outputs.begin(), outputs.end(), [&](const array& a) { return a.node()->stream != stream; });
    std::vector<array> batch(std::make_move_iterator(first),
                             std::make_move_iterator(outputs.end()));
    outputs.erase(first, outputs.end());
    Workers::instance().find(stream, true)->enqueue(std::move(batch));
  }
}

void synchronize(const StreamOrDevice& s) {
  Worker* worker = Workers::instance().find(to_stream(s), false);
  if (worker == nullptr) return;
  for (const std::shared_ptr<Job>& job : worker->drain()) job->settle();
}

}  // namespace wootz
