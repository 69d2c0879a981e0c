#pragma once

#include "cuda/device/convolution_geometry.cuh"
#include "scalar/cast.h"

// How the convolution kernels find and move their operands.
namespace wootz::cuda::convolution {

template <class T>
using Sum = scalar::Wide<T>;

constexpr int alignment_of(int bytes) { return bytes % 16 == 0 ? 16 : bytes & -bytes; }

template <class T, int length>
struct alignas(alignment_of(sizeof(T) * length)) Vector {
  T& operator[](int i) { return values[i]; }
  const T& operator[](int i) const { return values[i]; }
  T values[length];
};

/// Zeros unless `wanted`.
template <int length, class T>
__forceinline__ Vector<Sum<T>, length> load(const T* from, bool wanted = true) {
  Vector<T, length> stored{};
  if (wanted) stored = *reinterpret_cast<const Vector<T, length>*>(from);
  Vector<Sum<T>, length> wide;
#pragma unroll
  for (int i = 0; i < length; ++i) wide[i] = scalar::cast<Sum<T>>(stored[i]);
  return wide;
}

template <int length, class T, class S>
__forceinline__ void store(T* to, const S* sums) {
  Vector<T, length> rounded;
#pragma unroll
  for (int i = 0; i < length; ++i) rounded[i] = scalar::cast<T>(sums[i]);
  *reinterpret_cast<Vector<T, length>*>(to) = rounded;
}

/// `from + count * pitch`, in one instruction.
template <class T>
__forceinline__ T* advance(T* from, int count, int pitch) {
  return (T*)((const char*)from + 1ULL * unsigned(count) * unsigned(pitch * sizeof(T)));
}

/// Starts a copy to shared memory, of zeros unless `wanted`. It may skip the L1 cache unless
/// its source is `reread`.
template <int length, bool reread = false, class T>
__forceinline__ void start_copy(Sum<T>* to, const T* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  if constexpr (!scalar::kIsHalf<T>) {
    constexpr int kBytes = length * sizeof(T);
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
    const int read = wanted ? kBytes : 0;
    if constexpr (kBytes == 16 && !reread) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                   "r"(read));
    } else {
      asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(from),
                   "n"(kBytes), "r"(read));
    }
    return;
  }
#endif
  *reinterpret_cast<Vector<Sum<T>, length>*>(to) = load<length>(from, wanted);
}

/// Waits for the thread's own copies.
__forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

__forceinline__ float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
__forceinline__ double multiply_add(double a, double b, double c) { return fma(a, b, c); }

/// Takes the lowest digit off `number`.
template <class Index>
__forceinline__ Index take(Index& number, const Divisor& base) {
  const Index whole = number;
  number = base.divide(whole);
  return whole - number * static_cast<Index>(base.extent);
}

__forceinline__ bool inside(int at, long long size) {
  return static_cast<unsigned>(at) < static_cast<unsigned>(size);
}

/// One axis of a phase. Its tap t reads the input at `start + place * stride + t * dilation`.
struct Phase {
  int output(int place) const { return first_output + place * period; }
  int tap(int t) const { return first_tap + t * tap_period; }

  int taps, start, stride, dilation;
  int first_output = 0, period = 1, first_tap = 0, tap_period = 1;
};

/// Only a dilated input is `phased`. Any other has one phase, which is the whole problem.
template <bool phased>
__forceinline__ void find_phase(const Geometry& geometry, unsigned number, Phase (&found)[kAxes]) {
#pragma unroll
  for (int i = kLast; i >= 0; --i) {
    const Axis& axis = geometry.axes[i];
    Phase& phase = found[i];
    phase = {int(axis.taps), int(axis.start), int(axis.stride), int(axis.dilation)};
    const int spread = int(axis.spread);
    if (!phased || spread == 1) continue;
    phase.period = int(axis.period);
    phase.tap_period = int(axis.tap_period);
    phase.first_output = number % phase.period;
    number /= phase.period;
    int at = phase.start + phase.first_output * phase.stride;
    for (; phase.first_tap < phase.taps && at % spread != 0; at += phase.dilation)
      ++phase.first_tap;
    phase.taps = (phase.taps - phase.first_tap + phase.tap_period - 1) / phase.tap_period;
    phase.start = at / spread;
    phase.stride = phase.stride * phase.period / spread;
    phase.dilation = phase.dilation * phase.tap_period / spread;
  }
}

}  // namespace wootz::cuda::convolution
