#include "cuda/fourier/plans.h"

#include <cufft.h>

#include <algorithm>
#include <list>
#include <numeric>

#include "core/error.h"
#include "cuda/library.h"
#include "cuda/per_gpu.h"

namespace wootz::cuda::fourier {
namespace {

constinit Library cufft{"cuFFT", "cufft", CUFFT_VER_MAJOR};

// A plan's tables grow with its lengths, so their sum is bounded too, for all but a few plans.
constexpr size_t kMinPlans = 2;
constexpr size_t kMaxPlans = 64;
constexpr int64_t kMaxPoints = int64_t{1} << 25;

void check(cufftResult status, const char* caller, const Layout& layout) {
  if (status == CUFFT_SUCCESS) return;
  throw LibraryError(
      fmt::format("[{}] cuFFT failed with status {} on {} transforms of shape {}.", caller,
                  static_cast<int>(status), layout.batch, to_string(layout.lengths)),
      status == CUFFT_ALLOC_FAILED);
}

// It owns no work area: each run takes one from the pool.
struct Plan {
  Layout layout;
  cufftHandle handle;
  size_t work_bytes = 0;
};

cufftResult configure(Plan& plan, cudaStream_t stream) {
  const Layout& layout = plan.layout;
  long long lengths[3] = {};
  std::ranges::copy(layout.lengths, lengths);
  const cufftType type = !layout.real ? CUFFT_C2C : layout.inverse ? CUFFT_C2R : CUFFT_R2C;
  cufftResult status = WOOTZ_IMPORT(cufft, cufftSetAutoAllocation)(plan.handle, 0);
  if (status != CUFFT_SUCCESS) return status;
  status = WOOTZ_IMPORT(cufft, cufftMakePlanMany64)(
      plan.handle, static_cast<int>(layout.lengths.size()), lengths, nullptr, 1, 1, nullptr, 1, 1,
      type, layout.batch, &plan.work_bytes);
  if (status != CUFFT_SUCCESS) return status;
  return WOOTZ_IMPORT(cufft, cufftSetStream)(plan.handle, stream);
}

class Plans {
 public:
  explicit Plans(Launcher& launcher) : stream_(launcher.stream()) {}

  const Plan& get(const char* caller, const Layout& layout) {
    const auto found = std::ranges::find(plans_, layout, &Plan::layout);
    if (found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
      return plans_.front();
    }
    while (plans_.size() >= kMaxPlans || (plans_.size() >= kMinPlans && points() > kMaxPoints)) {
      drop_oldest();
    }
    cufftResult status = add(layout);
    if (status == CUFFT_ALLOC_FAILED) {
      while (!plans_.empty()) drop_oldest();
      status = add(layout);
    }
    check(status, caller, layout);
    return plans_.front();
  }

 private:
  cufftResult add(const Layout& layout) {
    Plan plan{layout, 0};
    cufftResult status = WOOTZ_IMPORT(cufft, cufftCreate)(&plan.handle);
    if (status != CUFFT_SUCCESS) return status;
    status = configure(plan, stream_);
    if (status == CUFFT_SUCCESS) {
      plans_.push_front(std::move(plan));
    } else {
      WOOTZ_IMPORT(cufft, cufftDestroy)(plan.handle);
    }
    return status;
  }

  int64_t points() const {
    int64_t sum = 0;
    for (const Plan& plan : plans_) {
      sum = std::accumulate(plan.layout.lengths.begin(), plan.layout.lengths.end(), sum);
    }
    return sum;
  }

  // Its kernels may still be queued, and they read its tables.
  void drop_oldest() {
    cuda::check(cudaStreamSynchronize(stream_), "Waiting for the device");
    WOOTZ_IMPORT(cufft, cufftDestroy)(plans_.back().handle);
    plans_.pop_back();
  }

  cudaStream_t stream_;
  std::list<Plan> plans_;  // The most recent first.
};

}  // namespace

void execute(Launcher& launcher, const char* caller, const Layout& layout, void* input,
             void* output) {
  if (launcher.dry()) return;
  const PerGpu<Plans> plans(launcher);
  const Plan& plan = plans->get(caller, layout);
  const Memory work = plan.work_bytes > 0 ? launcher.scratch(plan.work_bytes) : Memory();
  if (plan.work_bytes > 0) {
    check(WOOTZ_IMPORT(cufft, cufftSetWorkArea)(plan.handle, work.data()), caller, layout);
  }
  auto* from = static_cast<cufftComplex*>(input);
  auto* to = static_cast<cufftComplex*>(output);
  const int direction = layout.inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
  check(!layout.real     ? WOOTZ_IMPORT(cufft, cufftExecC2C)(plan.handle, from, to, direction)
        : layout.inverse ? WOOTZ_IMPORT(cufft, cufftExecC2R)(plan.handle, from, &to->x)
                         : WOOTZ_IMPORT(cufft, cufftExecR2C)(plan.handle, &from->x, to),
        caller, layout);
}

}  // namespace wootz::cuda::fourier
