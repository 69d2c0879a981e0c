#include "cpu/convolution/loops.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/convolution/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::convolution::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Loops over a tile are unrolled, so that its sums stay in registers.
#define WOOTZ_EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); ++i)

template <class T>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

// The most filters of a tile with four vectors for each.
constexpr int kMostFilters = HWY_TARGET == HWY_AVX3 ? 4 : 3;

template <class D, class V, int kCount>
HWY_INLINE void clear(D d, V (&totals)[kCount]) {
#pragma GCC unroll 16
  for (V& total : totals) total = hn::Zero(d);
}

// A last tile of pixels repeats one, and a last vector of filters overlaps the one before.
template <class T>
void over_filters(const Sums& sums, std::span<const int64_t> pixels, const int64_t* targets) {
  constexpr int kPixels = 8;
  const hn::ScalableTag<T> d;
  const int64_t last = std::ssize(pixels) - 1;
  const Sums job = sums;
  for (int64_t first = 0; first <= last; first += kPixels) {
    const T* rows[kPixels];
    T* outputs[kPixels];
    WOOTZ_EACH(p, kPixels) {
      rows[p] = reinterpret_cast<const T*>(job.input) + pixels[std::min(first + p, last)];
      outputs[p] = reinterpret_cast<T*>(job.output) + targets[std::min(first + p, last)];
    }
    for (int64_t next = 0; next < job.filters; next += kLanes<T>) {
      const int64_t filter = std::min(next, job.filters - kLanes<T>);
      const T* weights = reinterpret_cast<const T*>(job.weights) + filter;
      hn::Vec<decltype(d)> totals[kPixels];
      clear(d, totals);
      job.upcoming->fetch();
      for (const int64_t run : job.runs) {
        const auto weight = hn::LoadU(d, std::exchange(weights, weights + job.weight_step));
        const int64_t at = run + filter;
        WOOTZ_EACH(p, kPixels)
        totals[p] = hn::MulAdd(hn::LoadU(d, rows[p] + at), weight, totals[p]);
      }
      WOOTZ_EACH(p, kPixels) hn::StoreU(totals[p], d, outputs[p] + filter);
    }
  }
}

template <int kTaps, class T, class V>
HWY_INLINE void add_taps(V (&totals)[kLinePixels], const T* input, int64_t input_step,
                         const T*& weights, int64_t weight_step) {
  const hn::ScalableTag<T> d;
  V taps[kTaps];
  WOOTZ_EACH(t, kTaps) taps[t] = hn::LoadU(d, std::exchange(weights, weights + weight_step));
  WOOTZ_EACH(i, kLinePixels + kTaps - 1) {
    const V x = hn::LoadU(d, input);
    input += input_step;
    asm("" : "+r"(input));  // Or the compiler keeps each multiple of the step, on the stack.
    WOOTZ_EACH(t, kTaps) {
      if (i >= t && i - t < kLinePixels) totals[i - t] = hn::MulAdd(x, taps[t], totals[i - t]);
    }
  }
}

template <class T>
void over_filters_in_lines(const Sums& sums, std::span<const int64_t> pixels,
                           const int64_t* targets, const Line line) {
  const hn::ScalableTag<T> d;
  const Sums job = sums;
  const int64_t step = line.input_step;
  for (const int64_t pixel : pixels) {
    T* outputs = reinterpret_cast<T*>(job.output) + *targets++;
    for (int64_t next_pixel = 0; next_pixel < line.length; next_pixel += kLinePixels) {
      const int64_t first = std::min(next_pixel, line.length - kLinePixels);
      for (int64_t next = 0; next < job.filters; next += kLanes<T>) {
        const int64_t filter = std::min(next, job.filters - kLanes<T>);
        const T* weights = reinterpret_cast<const T*>(job.weights) + filter;
        const T* start = reinterpret_cast<const T*>(job.input) + pixel + first * step + filter;
        hn::Vec<decltype(d)> totals[kLinePixels];
        clear(d, totals);
        job.upcoming->fetch();
        T* output = outputs + first * line.output_step + filter;
        WOOTZ_EACH(p, kLinePixels)
        __builtin_prefetch(output + (kLinePixels + p) * line.output_step);
        for (size_t run = 0; run < job.runs.size(); run += line.taps) {
          const T* input = start + job.runs[run];
          int64_t left = line.taps;
          for (; left == 4 || left > 5; left -= 4, input += 4 * step) {
            add_taps<4>(totals, input, step, weights, job.weight_step);
          }
          if (left == 5) add_taps<5>(totals, input, step, weights, job.weight_step);
          if (left == 3) add_taps<3>(totals, input, step, weights, job.weight_step);
          if (left == 2) add_taps<2>(totals, input, step, weights, job.weight_step);
        }
        WOOTZ_EACH(p, kLinePixels) hn::StoreU(totals[p], d, output + p * line.output_step);
      }
    }
  }
}

template <class T>
struct OverTerms {
  template <int kFilters>
  static void run(const Sums job, int64_t filter, std::span<const int64_t> pixels,
                  const int64_t* targets, int64_t length) {
    constexpr int kPixels = 4;
    const hn::ScalableTag<T> d;
    const int64_t last = std::ssize(pixels) - 1;
    // The last vector of a run overlaps the one before, and those lanes count as zeros.
    const int64_t tail = length - kLanes<T>;
    const auto repeated = hn::FirstN(d, ceil_div(length, kLanes<T>) * kLanes<T> - length);
    for (int64_t first = 0; first <= last; first += kPixels) {
      const T* rows[kPixels];
      hn::Vec<decltype(d)> totals[kFilters][kPixels];
      WOOTZ_EACH(p, kPixels) {
        rows[p] = reinterpret_cast<const T*>(job.input) + pixels[std::min(first + p, last)];
        WOOTZ_EACH(f, kFilters) totals[f][p] = hn::Zero(d);
      }
      const T* weights = reinterpret_cast<const T*>(job.weights) + filter * job.weight_step;
      for (const int64_t run : job.runs) {
        for (int64_t k = 0; k < tail; k += kLanes<T>) {
          WOOTZ_EACH(f, kFilters) {
            const auto weight = hn::LoadU(d, weights + f * job.weight_step + k);
            WOOTZ_EACH(p, kPixels) {
              totals[f][p] = hn::MulAdd(hn::LoadU(d, rows[p] + run + k), weight, totals[f][p]);
            }
          }
        }
        WOOTZ_EACH(f, kFilters) {
          const auto weight =
              hn::IfThenZeroElse(repeated, hn::LoadU(d, weights + f * job.weight_step + tail));
          WOOTZ_EACH(p, kPixels) {
            const auto x = hn::IfThenZeroElse(repeated, hn::LoadU(d, rows[p] + run + tail));
            totals[f][p] = hn::MulAdd(x, weight, totals[f][p]);
          }
        }
        weights += length;
      }
      WOOTZ_EACH(p, kPixels) {
        T* output = reinterpret_cast<T*>(job.output) + targets[std::min(first + p, last)] + filter;
        WOOTZ_EACH(f, kFilters) output[f] = hn::GetLane(hn::SumOfLanes(d, totals[f][p]));
      }
    }
  }
};

template <class T>
struct OverPixels {
  template <int kFilters>
  static void run(const Sums job, int64_t filter, int64_t pixels, int64_t channels, int64_t plane,
                  int64_t output_plane) {
    constexpr int kVectors = kFilters == 1 ? kPixelVectors : kPixelVectors / 2;
    const hn::ScalableTag<T> d;
    for (int64_t first = 0; first < pixels; first += kVectors * kLanes<T>) {
      hn::Vec<decltype(d)> totals[kFilters][kVectors];
      WOOTZ_EACH(f, kFilters) WOOTZ_EACH(v, kVectors) totals[f][v] = hn::Zero(d);
      for (int64_t channel = 0; channel < channels; ++channel) {
        const T* input = reinterpret_cast<const T*>(job.input) + channel * plane + first;
        const T* weights =
            reinterpret_cast<const T*>(job.weights) + filter * job.weight_step + channel;
        for (const int64_t run : job.runs) {
          hn::Vec<decltype(d)> splats[kFilters];
          WOOTZ_EACH(f, kFilters) splats[f] = hn::Set(d, weights[f * job.weight_step]);
          WOOTZ_EACH(v, kVectors) {
            const auto x = hn::LoadU(d, input + run + v * kLanes<T>);
            WOOTZ_EACH(f, kFilters) totals[f][v] = hn::MulAdd(x, splats[f], totals[f][v]);
          }
          weights += channels;
        }
      }
      WOOTZ_EACH(f, kFilters) {
        T* output = reinterpret_cast<T*>(job.output) + (filter + f) * output_plane + first;
        WOOTZ_EACH(v, kVectors) hn::StoreU(totals[f][v], d, output + v * kLanes<T>);
      }
    }
  }
};

// Runs a loop on even tiles of the filters.
template <class Loop, class... Args>
void in_tiles(const Sums& sums, Args... args) {
  int64_t filter = 0;
  for (int64_t tiles = ceil_div(sums.filters, kMostFilters); tiles > 0; --tiles) {
    const int64_t count = (sums.filters - filter) / tiles;
    constexpr std::array kRuns = {Loop::template run<1>, Loop::template run<2>,
                                  Loop::template run<3>, Loop::template run<kMostFilters>};
    kRuns[count - 1](sums, std::exchange(filter, filter + count), args...);
  }
}

#undef WOOTZ_EACH

template <class T>
constexpr Loops kLoops = {kLanes<T>, over_filters<T>, over_filters_in_lines<T>,
                          in_tiles<OverTerms<T>, std::span<const int64_t>, const int64_t*, int64_t>,
                          in_tiles<OverPixels<T>, int64_t, int64_t, int64_t, int64_t>};

const Loops* target_loops(Dtype lane) { return lane == float64 ? &kLoops<double> : &kLoops<float>; }

}  // namespace wootz::cpu::convolution::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::convolution {

HWY_EXPORT(target_loops);

const Loops& loops_for(Dtype lane) { return *HWY_DYNAMIC_DISPATCH(target_loops)(lane); }

}  // namespace wootz::cpu::convolution
#endif
