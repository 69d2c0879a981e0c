#pragma once

#include "cuda/device/convolution_access.cuh"

namespace wootz::cuda::convolution {

/// Layers with few filters in a group. A thread takes a strip of `run` pixels along the last axis,
/// and a column: `filters` filters of one group, or if `depthwise` of as many groups. It loads
/// `length` channels of each pixel once for `width` taps. `split` threads share a group's channels.
/// A block's strips lie above one another, so their rows come from the L1 cache.
///
/// The weight is [taps, steps, filters, columns, length], with one filter if `depthwise`.
template <bool depthwise, int length, int filters, int split, int run, int width, int stride,
          bool phased, class T>
__forceinline__ void strips(const Strips& p, const T* __restrict__ x, const Sum<T>* __restrict__ w,
                            T* __restrict__ y) {
  constexpr int kWindow = (run - 1) * stride + width;
  constexpr int kWeights = depthwise ? 1 : filters;
  const Geometry& g = p.geometry;
  Phase phase[kAxes];
  find_phase<phased>(g, blockIdx.y, phase);

  int rest = blockIdx.x * kThreads + threadIdx.x;
  const int lane = take(rest, p.lanes);
  const int row = take(rest, p.band);
  const int column = take(rest, p.chunks) * int(p.lanes.extent) + lane;
  int place[kAxes];
  place[2] = take(rest, p.strips) * run;
  int image = rest * int(p.band.extent) + row;
  place[1] = take(image, p.places[1]);
  place[0] = take(image, p.places[0]);
  if (image >= int(g.batch)) return;

  const int pitch = int(g.groups * g.channels);
  x += depthwise ? column * length
                 : p.columns_per_group.divide(column) * int(g.channels) + column % split * length;
  w += column * length;
  const int steps = depthwise ? 1 : p.steps;
  const int weight_pitch = p.columns * length;
  const int tap_pitch = steps * kWeights * weight_pitch;
  const int apart = width == 1 ? phase[2].stride : 1;

  Sum<T> sums[run][filters] = {};
  for (int t0 = 0; t0 < phase[0].taps; ++t0) {
    const int at0 = phase[0].start + place[0] * phase[0].stride + t0 * phase[0].dilation;
#pragma unroll 1
    for (int t1 = 0; t1 < phase[1].taps; ++t1) {
      const int at1 = phase[1].start + place[1] * phase[1].stride + t1 * phase[1].dilation;
      const bool present = inside(at0, g.axes[0].size) && inside(at1, g.axes[1].size);
      const int size = present ? int(g.axes[2].size) : 0;
      const int line =
          present ? (image * int(g.axes[0].size) + at0) * int(g.axes[1].size) + at1 : 0;
      const int taps =
          (phase[0].tap(t0) * int(g.axes[1].taps) + phase[1].tap(t1)) * int(g.axes[2].taps);
#pragma unroll 1
      for (int t2 = 0; t2 < phase[2].taps; t2 += width) {
        const int at2 = phase[2].start + place[2] * phase[2].stride + t2 * phase[2].dilation;
        const T* from = x + 1LL * (line * size + at2) * pitch;
        const Sum<T>* weights = w + (taps + phase[2].tap(t2)) * tap_pitch;
#pragma unroll 1
        for (int step = 0; step < steps; ++step) {
          Vector<Sum<T>, length> window[kWindow];
#pragma unroll
          for (int i = 0; i < kWindow; ++i) {
            window[i] = load<length>(from + i * apart * pitch, inside(at2 + i * apart, size));
          }
#pragma unroll
          for (int t = 0; t < width; ++t) {
            if ((phased || width == kWidestWindow) && t2 + t >= phase[2].taps) break;
#pragma unroll
            for (int j = 0; j < kWeights; ++j) {
              const auto b =
                  load<length>(weights + (t * phase[2].tap_period * tap_pitch + j * weight_pitch));
#pragma unroll
              for (int c = 0; c < length; ++c) {
#pragma unroll
                for (int i = 0; i < run; ++i) {
                  Sum<T>& sum = sums[i][depthwise ? c : j];
                  sum = multiply_add(window[i * stride + t][c], b[c], sum);
                }
              }
            }
          }
          from += split * length;
          weights += kWeights * weight_pitch;
        }
      }
    }
  }

#pragma unroll
  for (int mate = split / 2; mate > 0; mate /= 2) {
#pragma unroll
    for (int i = 0; i < run * filters; ++i) {
      sums[i / filters][i % filters] += __shfl_xor_sync(~0U, sums[i / filters][i % filters], mate);
    }
  }
  int line = image;
#pragma unroll
  for (int i = 0; i < kLast; ++i) {
    if (phased && phase[i].output(place[i]) >= int(g.axes[i].outputs)) return;
    line = line * int(g.axes[i].outputs) + phase[i].output(place[i]);
  }
  y += column / split * filters;
#pragma unroll
  for (int i = 0; i < run; ++i) {
    const int at = phase[2].output(place[2] + i);
    if (at >= int(g.axes[2].outputs) || column % split != i % split) continue;
    const int pixel = line * int(g.axes[2].outputs) + at;
    store<filters>(y + 1LL * pixel * int(g.groups * g.filters), sums[i]);
  }
}

}  // namespace wootz::cuda::convolution
