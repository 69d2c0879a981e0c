#include "cuda/transfer.h"

#include <atomic>
#include <cstring>

#include "core/routines/read.h"
#include "core/threads.h"

namespace wootz::cuda {
namespace {

// The driver copies pageable memory through pinned blocks on one thread, at a fraction of the
// link's rate. From this size on, several threads do the same side by side.
constexpr size_t kStagedBytes = size_t{8} << 20;
// A copy this small is all latency, which is lowest into pinned memory and out of pageable.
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

  std::byte* block() const { return block_; }

  void copy(std::byte* to, const std::byte* from, size_t bytes, cudaStream_t stream) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "A copy");
    check(cudaEventRecord(event_, stream), "A copy");
    check(cudaEventSynchronize(event_), "A copy");
  }

 private:
  Queue& queue_;
  cudaEvent_t event_;
  std::byte* block_;
};

void for_each_block(Queue& queue, size_t bytes,
                    absl::FunctionRef<void(Staging&, size_t first, size_t size)> copy) {
  std::atomic<size_t> next = 0;
  const int64_t blocks = ceil_div(bytes, kBlockBytes);
  parallel_for(std::min<int64_t>({blocks, kMaxThreads, thread_count()}), [&](int64_t, int) {
    const ContextScope scope(queue.context);
    Staging staging(queue);
    for (size_t at = next.fetch_add(kBlockBytes); at < bytes; at = next.fetch_add(kBlockBytes)) {
      copy(staging, at, std::min(kBlockBytes, bytes - at));
    }
  });
}

void upload_in_blocks(Queue& queue, std::byte* device, size_t bytes, const Read::Fill& fill) {
  for_each_block(queue, bytes, [&](Staging& staging, size_t first, size_t size) {
    fill(staging.block(), first, size);
    staging.copy(device + first, staging.block(), size, queue.stream);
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
    upload_in_blocks(queue, device, bytes, [&](std::byte* block, size_t first, size_t size) {
      std::memcpy(block, host + first, size);
    });
    return;
  }
  check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, queue.stream), "An upload");
  // Pageable memory has been read by now. Another library's pinned memory is read in stream order.
  if (!pageable) check(cudaStreamSynchronize(queue.stream), "An upload");
}

void upload(Queue& queue, std::byte* device, const Read& source, size_t bytes) {
  const Read::Fill fill = std::exchange(source.fill, nullptr);
  if (source.divisible && bytes > kTinyBytes) return upload_in_blocks(queue, device, bytes, fill);
  const Memory whole = allocate_host(bytes);
  fill(whole.data(), 0, bytes);
  upload(queue, device, whole.data(), bytes);
}

void download(Queue& queue, std::byte* host, const std::byte* device, size_t bytes) {
  if (bytes == 0) return;
  const ContextScope scope(queue.context);
  if (bytes <= kTinyBytes || (bytes >= kStagedBytes && is_pageable(host))) {
    for_each_block(queue, bytes, [&](Staging& staging, size_t first, size_t size) {
      staging.copy(staging.block(), device + first, size, queue.download_stream);
      std::memcpy(host + first, staging.block(), size);
    });
    return;
  }
  check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, queue.download_stream),
        "A download");
  check(cudaStreamSynchronize(queue.download_stream), "A download");
}

}  // namespace wootz::cuda
