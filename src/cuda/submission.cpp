#include "cuda/submission.h"

#include "cuda/dry_launcher.h"
#include "cuda/library.h"
#include "cuda/stages.h"
#include "cuda/stream_launcher.h"

namespace wootz::cuda {
namespace {

class GpuSubmission final : public Submission {
 public:
  GpuSubmission(Gpu& gpu, std::span<const Stage> stages)
      : gpu_(gpu), queue_(gpu.queue()), stages_(stages) {}
  GpuSubmission(const GpuSubmission&) = delete;
  GpuSubmission& operator=(const GpuSubmission&) = delete;

  ~GpuSubmission() override {
    if (event_ != nullptr) queue_.events.put(event_);
    for (const Watched& watched : watched_) queue_.abandoned_faults.put(watched.watch.fault);
    for (Fault* fault : adopted_) queue_.abandoned_faults.put(fault);
  }

  void run(const Stage& stage, int number) override {
    StreamLauncher launcher(gpu_, [&] { compile_from(stage); });
    try {
      cuda::run(launcher, stage);
    } catch (const LibraryError&) {
      run_again(launcher, stage);
    }
    const StreamLauncher::Watch watch = launcher.take_watch();
    if (watch.fault != nullptr) watched_.push_back({number, watch});
  }

  bool may_fail() const override { return !watched_.empty(); }

  void mark() override {
    const ContextScope scope(queue_.context);
    if (event_ == nullptr) event_ = queue_.take_event();
    for (Fault* fault : queue_.abandoned_faults.take_all()) adopted_.push_back(fault);
    check(cudaEventRecord(event_, queue_.stream), "Recording an event");
  }

  std::vector<Failure> wait() override {
    refuse_forked_child();
    check(cudaEventSynchronize(event_), "Running kernels");
    std::vector<Failure> failures;
    for (const auto& [stage, watch] : std::exchange(watched_, {})) {
      const Fault fault = *watch.fault;
      queue_.faults.put(watch.fault);
      try {
        if (fault.extent != 0) watch.raise(watch.caller, fault.index, fault.extent);
      } catch (...) {
        failures.push_back({stage, std::current_exception()});
      }
    }
    for (Fault* fault : std::exchange(adopted_, {})) queue_.faults.put(fault);
    return failures;
  }

 private:
  struct Watched {
    int stage;
    StreamLauncher::Watch watch;
  };

  void run_again(Launcher& launcher, const Stage& stage) {
    queue_.pool.shrink_cache(0);
    try {
      cuda::run(launcher, stage);
    } catch (const LibraryError& error) {
      if (!error.out_of_memory) throw;
      throw OutOfMemory(std::string(error.what()) + " The GPU is out of memory.");
    }
  }

  // The first kernel that is missing stands for others, so the rest of the plan is compiled with
  // it. A plan whose kernels are all in memory never pays for a dry run.
  void compile_from(const Stage& first) {
    const std::span<const Stage> plan = std::exchange(stages_, {});
    DryLauncher dry(queue_.limits);
    bool ahead = false;
    for (const Stage& stage : plan) {
      ahead |= &stage == &first;
      if (ahead && stage.device == first.device) cuda::run(dry, stage);
    }
    queue_.kernels.prepare(dry.sources());
  }

  Gpu& gpu_;
  Queue& queue_;
  std::span<const Stage> stages_;
  cudaEvent_t event_ = nullptr;
  std::vector<Watched> watched_;
  // Slots abandoned before the event was recorded. Their writers have finished when it has.
  std::vector<Fault*> adopted_;
};

}  // namespace

std::unique_ptr<Submission> open_submission(Gpu& gpu, std::span<const Stage> stages) {
  return std::make_unique<GpuSubmission>(gpu, stages);
}

}  // namespace wootz::cuda
