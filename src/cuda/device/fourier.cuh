#pragma once

#include "cuda/device/butterfly.cuh"
#include "cuda/device/fourier_arguments.cuh"
#include "scalar/types.h"

namespace wootz::cuda {

/// A block's transform of `lines` lines, in one trip through memory. It decimates in frequency, in
/// place in shared memory, so the terms end in digit-reversed order. An inverse is the conjugate of
/// the transform of the conjugate, and an even real signal is half as many complex numbers.
///
/// If the radices' product exceeds `length`, it is Bluestein's algorithm: a product with a chirp, a
/// convolution, and the same product. The passes then run back again, which undoes the reversal.
template <class Input, int length, bool real, bool inverse, LineLayout layout, bool tapered,
          int lines, int threads, int first_radix, int... later_radices>
class LineTransform {
 public:
  /// `twiddles` begins with the first `length / 2` roots of unity if the signal is halved, or with
  /// the chirp and the filter's spectrum if it is convolved. Each pass's factors follow.
  __forceinline__ LineTransform(const FourierLines& job, const float2* twiddles)
      : job_(job), twiddles_(twiddles) {
    const int group = job.chunks.divide(int(blockIdx.x));
    const int64_t first = (blockIdx.x - group * job.chunks.extent) * lines;
    present_ = int(min(job.count - first, int64_t{lines}));
    input_ = static_cast<const Input*>(job.input) + group * job.group_stride +
             first * (kColumns ? 1 : job.stride);
    output_ = static_cast<Output*>(job.output) +
              (kInner ? group * job.group_stride + first : (group * job.count + first) * kOutputs);
  }

  __forceinline__ void run() const {
    if constexpr (!kLoadsInPass) load();
    pass<kPoints,
         kConvolved ? length + kPoints
         : kHalved  ? kPoints
                    : 0,
         first_radix, later_radices...>();
  }

 private:
  using Output = scalar::If<real && inverse, float, float2>;
  static constexpr bool kInner = layout == LineLayout::inner;
  static constexpr bool kColumns = kInner || layout == LineLayout::columns;
  static constexpr int kPoints = (first_radix * ... * later_radices);
  static constexpr bool kHalved = kPoints < length;
  static constexpr bool kConvolved = kPoints > length;
  static constexpr int kOutputs = real && !inverse ? length / 2 + 1 : length;
  static constexpr int kRun = kPoints / first_radix;
  static constexpr int kRunPitch = run_pitch(kPoints, first_radix);
  // The first pass reads memory itself, and the last writes it, if their runs are this long.
  static constexpr bool kLoadsInPass = kColumns || kConvolved || kRun >= 8;
  static constexpr int kLeastStoredRun = 16;

  static __forceinline__ float2* shared(unsigned line) {
    extern __shared__ float2 tile[];
    return tile + line * line_pitch(kPoints, first_radix);
  }

  // Where term k ends, within a span of points that these passes transform.
  template <unsigned span, unsigned radix, int... later>
  static __forceinline__ unsigned place(unsigned k) {
    constexpr unsigned kStep = span == kPoints ? kRunPitch : span / radix;
    if constexpr (sizeof...(later) == 0) {
      return k * kStep;
    } else {
      return k % radix * kStep + place<span / radix, later...>(k / radix);
    }
  }
  static __forceinline__ float2* term(unsigned line, unsigned k) {
    return shared(line) + place<kPoints, first_radix, later_radices...>(k);
  }

  __forceinline__ Input element(int line, int i) const {
    const Input value =
        __ldg(input_ + (kColumns ? i * job_.stride + line : line * job_.stride + i));
    if constexpr (tapered) return value * __ldg(job_.taper + i);
    return value;
  }

  // Point j of the line that is transformed.
  __forceinline__ float2 read(int line, int j) const {
    if constexpr (!kHalved && scalar::kIs<Input, float>) {
      return {element(line, j), 0};
    } else if constexpr (!real) {
      return inverse ? conjugate(element(line, j)) : element(line, j);
    } else if constexpr (layout == LineLayout::pairs) {
      const float2 pair = __ldg(reinterpret_cast<const float2*>(input_ + line * job_.stride) + j);
      if constexpr (!tapered) return pair;
      const float2 taper = __ldg(reinterpret_cast<const float2*>(job_.taper) + j);
      return {pair.x * taper.x, pair.y * taper.y};
    } else if constexpr (!inverse) {
      return {element(line, 2 * j), element(line, 2 * j + 1)};
    } else if constexpr (kHalved) {
      float2 a = conjugate(element(line, j));
      float2 b = element(line, kPoints - j);
      if (j == 0) a.y = b.y = 0;
      return a + b + times_minus_i((a - b) * __ldg(twiddles_ + j));
    } else {
      const bool mirrored = 2 * j > length;
      const float2 value = element(line, mirrored ? length - j : j);
      return {value.x, j == 0 || 2 * j == length ? 0 : mirrored ? value.y : -value.y};
    }
  }

  // Point j of the run from `start`, padded with zeros. Only one run needs a test at run time.
  __forceinline__ float2 read_chirped(int line, int j, int start) const {
    if (start >= length || (start + kRun > length && start + j >= length)) return {0, 0};
    return read(line, start + j) * __ldg(twiddles_ + start + j);
  }

  __forceinline__ void write(int line, int k, float2 value) const {
    value = (inverse ? conjugate(value) : value) * job_.scale;
    if constexpr (kInner) {
      output_[k * job_.stride + line] = value;
    } else if constexpr (kHalved) {
      reinterpret_cast<float2*>(output_)[line * kPoints + k] = value;
    } else if constexpr (real && inverse) {
      output_[line * kOutputs + k] = value.x;
    } else if (k < kOutputs) {
      output_[line * kOutputs + k] = value;
    }
  }

  __forceinline__ void load() const {
    constexpr int kTurns = (lines * kPoints + threads - 1) / threads;
    const unsigned count = present_ * kPoints;
    float2 values[kTurns];
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      const unsigned i = min(turn * threads + threadIdx.x, count - 1);
      values[turn] = read(i / kPoints, i % kPoints);
    }
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      const unsigned i = turn * threads + threadIdx.x;
      const unsigned j = i % kPoints;
      if (i < count) shared(i / kPoints)[j + j / kRun * (kRunPitch - kRun)] = values[turn];
    }
    __syncthreads();
  }

  __forceinline__ void store() const {
    constexpr unsigned kTerms = real && !inverse ? kPoints / 2 + 1 : kPoints;
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < present_ * kTerms; i += threads) {
      const unsigned line = i / kTerms;
      const unsigned k = i % kTerms;
      if constexpr (kHalved && !inverse) {
        // Halved before the sums, which may overflow.
        const float2 a = *term(line, k) * (job_.scale / 2);
        const float2 b = conjugate(*term(line, k == 0 ? 0 : kPoints - k)) * (job_.scale / 2);
        const float2 odd = times_minus_i((a - b) * __ldg(twiddles_ + k));
        output_[line * kOutputs + k] = a + b + odd;
        output_[line * kOutputs + kPoints - k] = conjugate(a + b - odd);
      } else {
        write(line, k, *term(line, k));
      }
    }
  }

  // Calls `visit(line, j, points, turn)` for each butterfly j of a pass that cuts each span of
  // points into `radix` shorter ones, where `turn` applies its twiddle factors. After the first
  // pass, neighbouring threads take different runs.
  template <unsigned span, int table, unsigned radix, bool across>
  __forceinline__ void each_butterfly(auto visit) const {
    constexpr bool kFirst = span == kPoints;
    constexpr unsigned kPart = span / radix;
    constexpr unsigned kButterflies = kPoints / radix;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < (across ? lines : present_) * kButterflies; i += threads) {
      const unsigned line = across ? i % lines : i / kButterflies;
      const unsigned j = across ? i / lines : i % kButterflies;
      if (across && line >= present_) continue;
      const unsigned offset = (kFirst ? j : j / first_radix) % kPart;
      float2* points = kFirst       ? shared(line) + j
                       : kPart == 1 ? term(line, j)
                                    : shared(line) + j % first_radix * kRunPitch +
                                          j / first_radix / kPart * span + offset;
      visit(line, j, points, [&](float2(&v)[radix]) {
        const float2* factors = twiddles_ + table + offset;
#pragma unroll
        for (int r = 1; kPart > 1 && r < radix; ++r) v[r] = v[r] * __ldg(factors + (r - 1) * kPart);
      });
    }
  }

  // This pass and the later ones.
  template <unsigned span, int table, unsigned radix, int... later>
  __forceinline__ void pass() const {
    constexpr bool kFirst = span == kPoints;
    constexpr bool kLast = sizeof...(later) == 0;
    constexpr int kPart = span / radix;
    constexpr int kStep = kFirst ? kRunPitch : kPart;
    constexpr int kButterflies = kPoints / radix;
    constexpr bool kStores = kLast && !kConvolved && (kInner || kButterflies >= kLeastStoredRun) &&
                             (inverse || !kHalved);
    each_butterfly<span, table, radix, (kFirst && kColumns) || (kStores && kInner)>(
        [&](int line, int j, float2* points, auto turn) {
          float2 v[radix];
#pragma unroll
          for (int r = 0; r < radix; ++r) {
            v[r] = !kFirst || !kLoadsInPass ? points[r * kStep]
                   : kConvolved             ? read_chirped(line, j, r * kPart)
                                            : read(line, j + r * kPart);
          }
          butterfly(v);
          turn(v);
          if constexpr (kLast && kConvolved) {
#pragma unroll
            for (int r = 0; r < radix; ++r) {
              v[r] = conjugate(v[r] * __ldg(twiddles_ + length + j + r * kButterflies));
            }
            butterfly(v);
          }
#pragma unroll
          for (int r = 0; r < radix; ++r) {
            if constexpr (kStores) {
              write(line, j + r * kButterflies, v[r]);
            } else {
              points[r * kStep] = v[r];
            }
          }
        });
    if constexpr (!kStores) __syncthreads();
    if constexpr (!kLast) {
      pass<kPart, table + (radix - 1) * kPart, later...>();
      if constexpr (kConvolved) pass_back<span, table, radix>();
    } else if constexpr (!kStores && !kConvolved) {
      store();
    }
  }

  // The transpose of a pass. That of the first ends the convolution.
  template <unsigned span, int table, unsigned radix>
  __forceinline__ void pass_back() const {
    constexpr bool kFirst = span == kPoints;
    constexpr int kStep = kFirst ? kRunPitch : span / radix;
    each_butterfly<span, table, radix, kFirst && kInner>(
        [&](int line, int j, float2* points, auto turn) {
          float2 v[radix];
#pragma unroll
          for (int r = 0; r < radix; ++r) v[r] = points[r * kStep];
          turn(v);
          butterfly(v);
#pragma unroll
          for (int r = 0; r < radix; ++r) {
            const int k = j + r * kRun;
            if constexpr (!kFirst) {
              points[r * kStep] = v[r];
            } else if ((r + 1) * kRun <= length || (r * kRun < length && k < length)) {
              write(line, k, conjugate(v[r]) * __ldg(twiddles_ + k));
            }
          }
        });
    if constexpr (!kFirst) __syncthreads();
  }

  const FourierLines& job_;
  const float2* twiddles_;
  const Input* input_;
  Output* output_;
  unsigned present_;
};

}  // namespace wootz::cuda
