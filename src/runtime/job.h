#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "plan/backend.h"

namespace wootz {

/// The stages of one eval, and what became of each. A stage that fails spoils those that read its
/// outputs, in this job and in later ones, and no others.
class Job {
 public:
  Job();

  /// Gives each stage its memory and its device, in order, and drops its operands. It waits for
  /// inputs that jobs of other threads have yet to launch. Errors are kept for `check`.
  void launch(std::span<Stage> stages) noexcept;

  /// Waits until every stage has finished and its outcome is known.
  void settle();

  /// Waits for a buffer's value, and throws the error that spoiled it, if any.
  static void check(const Buffer& buffer);

 private:
  // A GPU reports a bad index after later stages were launched, so reads of results that are still
  // in doubt are noted. A null job is this one.
  struct Read {
    int stage;
    std::shared_ptr<Job> job;
    int writer;
  };

  void launch(std::span<Stage> stages, int number);
  void depend(const Buffer& buffer, int number);
  std::byte* readable(Buffer& buffer, Device device);
  Submission& submission(Device device, std::span<const Stage> stages);
  void wait_for_devices();
  void await_launch() const;
  void record(int stage, std::exception_ptr error);
  std::exception_ptr error(int stage);

  const int process_;  // Tells a job that a fork cut off from its thread.
  SmallVector<std::pair<Device, std::unique_ptr<Submission>>, 2> submissions_;
  std::vector<Read> reads_;
  bool doubtful_ = false;

  std::atomic<int> launched_ = 0;
  std::atomic<bool> settled_ = false;
  std::mutex settle_mutex_;

  std::atomic<bool> failed_ = false;
  std::mutex error_mutex_;
  std::map<int, std::exception_ptr> errors_;
};

}  // namespace wootz
