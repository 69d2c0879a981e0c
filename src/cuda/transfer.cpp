#include "cuda/transfer.h"

#include <atomic>
#include <cstring>

#include "core/threads.h"

namespace wootz::cuda {
namespace {

// The driver copies pageable memory through pinned blocks on one thread, at a fraction of the
// link's rate. From this size on, several threads do the same side by side.
constexpr size_t kStagedBytes = size_t{8} << 20;
// A download this small is all latency, which is lower into pinned memory.
constexpr size_t kTinyBytes = size_t{64} << 10;
constexpr size_t kBlockBytes = size_t{2} << 20;
constexpr int kMaxThreads = 8;

// A pinned block through which one thread copies.
class Staging {
 public:
  explicit Staging(Queue& queue) : queue_(queue), event_(queue.take_event()) {
    const auto spare = queue.staging_blocks.take();
    block_ = spare ? *spare : allocate_pinned(kBlockBytes);
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    queue_.staging_blocks.put(block_);
    queue_.events.put(event_);
  }

  void upload(std::byte* device, const std::byte* host, size_t bytes) {
    std::memcpy(block_, host, bytes);
    copy(device, block_, bytes, queue_.stream);
  }

  void download(std::byte* host, const std::byte* device, size_t bytes) {
    copy(block_, device, bytes, queue_.download_stream);
    std::memcpy(host, block_, bytes);
  }

 private:
  void copy(std::byte* to, const std::byte* from, size_t bytes, cudaStream_t stream) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "A copy");
    check(cudaEventRecord(event_, stream), "A copy");
    check(cudaEventSynchronize(event_), "A copy");
  }

  Queue& queue_;
  cudaEvent_t event_;
  std::byte* block_;
};

void copy_in_blocks(Queue& queue, decltype(&Staging::upload) copy, std::byte* to,
                    const std::byte* from, size_t bytes) {
  std::atomic<size_t> next = 0;
  parallel_for(bytes < kStagedBytes ? 1 : std::min(kMaxThreads, thread_count()), [&](int64_t, int) {
    const ContextScope scope(queue.context);
    Staging staging(queue);
    for (size_t at = next.fetch_add(kBlockBytes); at < bytes; at = next.fetch_add(kBlockBytes)) {
      (staging.*copy)(to + at, from + at, std::min(kBlockBytes, bytes - at));
    }
  });
}

bool is_pageable(const std::byte* host) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host), "A copy");
  return attributes.type == cudaMemoryTypeUnregistered;
}

}  // namespace

void upload(Queue& queue, std::byte* device, const std::byte* host, size_t bytes) {
  if (bytes == 0) return;
  const ContextScope scope(queue.context);
  const bool pageable = is_pageable(host);
  if (pageable && bytes >= kStagedBytes) {
    copy_in_blocks(queue, &Staging::upload, device, host, bytes);
    return;
  }
  check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, queue.stream), "An upload");
  // Pageable memory has been read by now. Another library's pinned memory is read in stream order.
  if (!pageable) check(cudaStreamSynchronize(queue.stream), "An upload");
}

void download(Queue& queue, std::byte* host, const std::byte* device, size_t bytes) {
  if (bytes == 0) return;
  const ContextScope scope(queue.context);
  if (bytes <= kTinyBytes || (bytes >= kStagedBytes && is_pageable(host))) {
    copy_in_blocks(queue, &Staging::download, host, device, bytes);
    return;
  }
  check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, queue.download_stream),
        "A download");
  check(cudaStreamSynchronize(queue.download_stream), "A download");
}

}  // namespace wootz::cuda
