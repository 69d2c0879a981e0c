#pragma once

#include "cuda/context.h"
#include "cuda/device/fault.cuh"
#include "cuda/kernel_cache.h"
#include "cuda/launcher.h"
#include "cuda/pool.h"
#include "cuda/spares.h"

namespace wootz::cuda {

/// A GPU in use: the one stream on which all threads' stages run, and what they share. It lives
/// until the process ends, so nothing calls CUDA while it shuts down.
struct Queue {
  /// `context` is current.
  Queue(int device, CUcontext context, const cudaDeviceProp& properties);

  /// These two need the context to be current. The caller puts the result back among the spares.
  cudaEvent_t take_event();
  Fault* take_fault();

  CUcontext context;
  cudaStream_t stream;
  cudaStream_t download_stream;
  Launcher::Limits limits;
  Pool pool;
  KernelCache kernels;

  Spares<cudaEvent_t> events;
  Spares<std::byte*> staging_blocks;
  Spares<Fault*> faults;
  /// Slots that nobody reads any more, but that an enqueued kernel may still write.
  Spares<Fault*> abandoned_faults;
};

/// Host memory that every GPU can read and write at the same address. It is never freed.
std::byte* allocate_pinned(size_t bytes);

}  // namespace wootz::cuda
