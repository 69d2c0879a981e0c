#pragma once

#include "cuda/device/convolution_access.cuh"

namespace wootz::cuda::convolution {

/// The definition, with up to a warp for each output. It reads `length` channels at a time.
template <class Index, int length, class T, class Out>
__forceinline__ void dots(const Dots& p, const T* x, const T* w, Out* y) {
  if (p.spoiled != nullptr && *p.spoiled == 0) return;
  const Geometry& g = p.geometry;
  const int lanes = 1 << p.log_lanes;
  const Index terms = Index(g.taps() * p.vectors.extent);
  const Index first = Index(blockIdx.y * p.terms_per_part);
  const Index end = min(terms, first + Index(p.terms_per_part));
  const Index per_block = kThreads >> p.log_lanes;
  for (Index output = blockIdx.x * per_block + (threadIdx.x >> p.log_lanes);
       output < Index(g.outputs()); output += gridDim.x * per_block) {
    if (p.spoiled != nullptr && load<1>(y + output)[0] * 0 == 0) continue;
    Index image = output;
    const Index filter = take(image, p.all_filters);
    Index origin[kAxes];
#pragma unroll
    for (int i = kLast; i >= 0; --i) {
      origin[i] = take(image, p.outputs[i]) * Index(g.axes[i].stride) + Index(g.axes[i].start);
    }
    const T* const group = x + p.filters.divide(filter) * g.channels;
    const T* const weights = w + filter * g.depth();

    Sum<T> sum = 0;
#pragma unroll 4
    for (Index term = first + (threadIdx.x & (lanes - 1)); term < end; term += lanes) {
      Index rest = term;
      const Index channel = take(rest, p.vectors) * length;
      const Index tap = p.flip ? Index(g.taps()) - 1 - rest : rest;
      Index at[kAxes];
      bool present = true;
      bool meets = true;
#pragma unroll
      for (int i = kLast; i >= 0; --i) {
        at[i] = origin[i] + (i > 0 ? take(rest, p.taps[i]) : rest) * Index(g.axes[i].dilation);
        present &= at[i] >= 0;
        if (g.axes[i].spread > 1) {
          at[i] = at[i] < 0 ? -at[i] : at[i];
          meets &= take(at[i], p.spreads[i]) == 0;
        }
        present &= at[i] < Index(g.axes[i].size);
      }
      Index pixel = image;
#pragma unroll
      for (int i = 0; i < kAxes; ++i) pixel = pixel * Index(g.axes[i].size) + (present ? at[i] : 0);
      const auto a =
          load<length>(group + pixel * (g.groups * g.channels) + channel, present && meets);
      const auto b = load<length>(weights + tap * Index(g.channels) + channel, meets);
#pragma unroll
      for (int i = 0; i < length; ++i) sum = multiply_add(a[i], b[i], sum);
    }
    const unsigned mates = ~0U >> (32 - lanes) << (threadIdx.x & 31 & -lanes);
    for (int apart = lanes / 2; apart > 0; apart /= 2) sum += __shfl_xor_sync(mates, sum, apart);
    if ((threadIdx.x & (lanes - 1)) == 0) store<1>(y + blockIdx.y * g.outputs() + output, &sum);
  }
}

/// Adds up the parts of `count` sums, in order.
template <class T>
__forceinline__ void merge(const Sum<T>* partial, T* y, int count, int parts) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= count) return;
  Sum<T> sum = 0;
#pragma unroll 16
  for (long long part = 0; part < parts; ++part) sum += partial[part * count + i];
  store<1>(y + i, &sum);
}

}  // namespace wootz::cuda::convolution
