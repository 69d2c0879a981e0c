#pragma once

#include "cuda/device/convolution_access.cuh"

namespace wootz::cuda::convolution {

/// One filter over signals of one channel. A thread slides it over a run of outputs, in registers.
template <class T, class Out>
__forceinline__ void signal(const Signal& p, const T* x, const T* w, Out* y) {
  constexpr int kRun = kSignalRun;
  constexpr int kTile = kThreads * kRun;
  constexpr int kHeld = 512;  // The taps in shared memory at a time,
  constexpr int kStep = 16;   // and in registers.
  __shared__ alignas(16) Sum<T> window[kTile + kHeld];
  __shared__ alignas(16) Sum<T> weights[kHeld];

  const Axis& axis = p.geometry.axes[kLast];
  const long long image = blockIdx.x / p.tiles;
  const int first = blockIdx.x % p.tiles * kTile;
  const int thread = threadIdx.x;
  const int end = min(int(axis.taps), int(blockIdx.y + 1) * p.taps_per_part);
  x += image * axis.size;

  Sum<T> sums[kRun] = {};
  for (int held = blockIdx.y * p.taps_per_part; held < end; held += kHeld) {
    const int count = min(kHeld, end - held);
#pragma unroll
    for (int i = 0; i < kTile + kHeld; i += kThreads) {
      const int at = int(axis.start) + first + held + i + thread;
      if (i < kTile || i + thread < kTile + count) {
        start_copy<1>(window + i + thread, x + at, inside(at, axis.size));
      }
    }
    for (int i = thread; i < count; i += kThreads) {
      start_copy<1>(weights + i, w + (p.flip ? axis.taps - 1 - held - i : held + i), true);
    }
    await_copies();
    __syncthreads();

    const auto slide = [&](int tap, int taps) {
      const auto a = load<kRun + kStep>(window + thread * kRun + tap);
      const auto b = load<kStep>(weights + tap);
#pragma unroll
      for (int t = 0; t < kStep; ++t) {
        if (t >= taps) break;
#pragma unroll
        for (int i = 0; i < kRun; ++i) sums[i] = multiply_add(a[i + t], b[t], sums[i]);
      }
    };
    int tap = 0;
    for (; tap + kStep <= count; tap += kStep) slide(tap, kStep);
    if (tap < count) slide(tap, count - tap);
    __syncthreads();
  }

  store<kRun>(window + thread * kRun, sums);
  __syncthreads();
  y += blockIdx.y * p.geometry.pixels() + image * axis.outputs + first;
#pragma unroll
  for (int i = 0; i < kTile; i += kThreads) {
    if (first + i + thread < int(axis.outputs)) store<1>(y + i + thread, window + i + thread);
  }
}

}  // namespace wootz::cuda::convolution
