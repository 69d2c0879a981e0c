#include "cuda/mailboxes.h"

#include "cuda/per_gpu.h"

namespace wootz::cuda {
namespace {

constexpr size_t kKeptBytes = size_t{4} << 20;

// Mailboxes that launches use in turn. Each has a new stamp, which saves clearing them.
struct Kept {
  explicit Kept(Launcher& /*launcher*/) {
    if (cudaMalloc(&boxes, kKeptBytes) == cudaSuccess) return;
    boxes = nullptr;
    cudaGetLastError();
  }

  void* boxes = nullptr;
  uint32_t stamp = UINT32_MAX;
};

}  // namespace

Mailboxes::Mailboxes(Launcher& launcher, int64_t count, size_t total_bytes) {
  const size_t bytes = count * 2 * total_bytes;
  if (bytes == 0 || launcher.dry()) return;
  if (const PerGpu<Kept> kept(launcher); kept->boxes != nullptr && bytes <= kKeptBytes) {
    if (kept->stamp == UINT32_MAX) {
      launcher.fill_bytes(kept->boxes, 0, kKeptBytes);
      kept->stamp = 0;
    }
    mail_ = {static_cast<char*>(kept->boxes), ++kept->stamp};
    return;
  }
  scratch_ = launcher.scratch(bytes);
  launcher.fill_bytes(scratch_.data(), 0, bytes);
  mail_ = {reinterpret_cast<char*>(scratch_.data()), 1};
}

}  // namespace wootz::cuda
