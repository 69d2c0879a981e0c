#pragma once

#include "cuda/device/convolution_access.cuh"

namespace wootz::cuda::convolution {

/// Splits the terms of a phase's sums, which are [taps..., channels].
struct Terms {
  /// Returns the channel.
  int locate(int term, int (&tap)[kAxes]) const {
    const int channel = take(term, channels);
    tap[2] = take(term, taps2);
    tap[1] = take(term, taps1);
    tap[0] = term;
    return channel;
  }

  Divisor taps1, taps2, channels;
  int count;
};

/// The last axis's taps count in chunks of `width`. A phase's taps are known only on the device.
template <bool phased>
__forceinline__ Terms terms_of(const Products& p, const Phase (&phase)[kAxes], int width = 1) {
  const auto prepare = [](int count) {
    const int extent = max(count, 1);
    const int shift = 32 - __clz(extent - 1);
    return Divisor(extent, (((1ULL << shift) - extent) << 32) / extent + 1, shift);
  };
  const int chunks = (phase[2].taps + width - 1) / width;
  return {phased ? prepare(phase[1].taps) : p.taps[1], phased ? prepare(chunks) : p.taps[2],
          p.channels, phase[0].taps * phase[1].taps * chunks * int(p.geometry.channels)};
}

/// Adds a product of `depth` terms to a thread's sums. Its rows of `a` are `step` apart. The rows
/// of `b` are dense, and `lanes` threads take four of their columns in turn.
template <int depth, int step, int lanes, int unroll, class S, int rows, int columns>
__forceinline__ void multiply(S (&sums)[rows][columns], const S* a, const S* b) {
#pragma unroll unroll
  for (int term = 0; term < depth; term += 4) {
    Vector<S, 4> left[rows];
#pragma unroll
    for (int i = 0; i < rows; ++i) left[i] = load<4>(a + i * step + term);
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      Vector<S, 4> right[columns / 4];
#pragma unroll
      for (int j = 0; j < columns; j += 4)
        right[j / 4] = load<4>(b + ((term + k) * columns + j) * lanes);
#pragma unroll
      for (int i = 0; i < rows; ++i) {
#pragma unroll
        for (int n = 0; n < columns; ++n) {
          const int j = i % 2 ? columns - 1 - n : n;  // Each step keeps one factor.
          sums[i][j] = multiply_add(left[i][k], right[j / 4][j % 4], sums[i][j]);
        }
      }
    }
  }
}

/// A matrix product of patches and filters, whose patches are gathered `length` channels at a time
/// as they are copied to shared memory. A thread sums `rows` pixels by `columns` filters, `lanes`
/// threads span a block's filters, and `stages` slices are in flight.
///
/// The weight is [groups, taps, channels, pitch].
template <int length, int rows, int columns, int lanes, int stages, bool phased, int unroll,
          class T, class Out>
__forceinline__ void products(const Products& p, const T* x, const Sum<T>* w, Out* y) {
  using S = Sum<T>;
  constexpr int kRowStep = kThreads / lanes;
  constexpr int kPixels = rows * kRowStep;
  constexpr int kFilters = columns * lanes;
  constexpr int kPitch = kSlice + 4;  // Neighbouring rows start in different banks.
  constexpr int kWord = 16 / sizeof(S);
  struct Shared {
    int4 origins[kPixels];  // A patch's first pixel, and its position along each axis.
    int targets[kPixels];
    S patches[stages][kPixels][kPitch];
    S weights[stages][kSlice][kFilters];
  };
  extern __shared__ int4 memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);

  if (p.spoiled != nullptr && *p.spoiled == 0) return;
  const Geometry& g = p.geometry;
  const int thread = threadIdx.x;
  int tile = blockIdx.x;
  const int first_filter = take(tile, p.filter_tiles) * kFilters;
  const int group = take(tile, p.groups);
  Phase phase[kAxes];
  find_phase<phased>(g, phased ? take(tile, p.phases) : 0, phase);

  for (int row = thread; row < kPixels; row += kThreads) {
    int image = tile * kPixels + row;
    int place[kAxes], at[kAxes];
#pragma unroll
    for (int i = kLast; i >= 0; --i) place[i] = take(image, p.places[i]);
    bool wanted = image < int(g.batch);
    unsigned source = image, target = image;
#pragma unroll
    for (int i = 0; i < kAxes; ++i) {
      at[i] = phase[i].start + place[i] * phase[i].stride;
      wanted &= phase[i].output(place[i]) < int(g.axes[i].outputs);
      source = source * int(g.axes[i].size) + at[i];
      target = target * int(g.axes[i].outputs) + phase[i].output(place[i]);
    }
    shared.origins[row] = {int(source), wanted ? at[0] : 1 << 30, at[1], at[2]};
    shared.targets[row] = wanted ? int(target) : -1;
  }
  __syncthreads();

  const Terms terms = terms_of<phased>(p, phase);

  const int first = blockIdx.y * p.slices_per_part;
  const int depth = min(terms.count, (first + p.slices_per_part) * kSlice);
  const int end = (depth + kSlice - 1) / kSlice;
  x += group * g.channels;
  w += group * g.depth() * p.pitch + first_filter;

  const auto fetch = [&](int slice, int stage) {
    constexpr int kAcross = kSlice / length;
    const int column = thread % kAcross * length;
    int term = slice * kSlice + column;
    int tap[kAxes];
    const T* const from = x + terms.locate(term, tap);
    const int size = term < depth ? int(g.axes[0].size) : 0;
    unsigned shift = 0;
#pragma unroll
    for (int i = 0; i < kAxes; ++i) {
      tap[i] *= phase[i].dilation;
      shift = shift * int(g.axes[i].size) + tap[i];
    }
    // A read of shared memory waits for the copies before it to start, so reads come in batches.
    constexpr int kDown = kThreads / kAcross;
    constexpr int kBatch = kPixels / kDown < 4 ? kPixels / kDown : 4;
#pragma unroll
    for (int top = thread / kAcross, batch = 0; batch < kPixels / kDown / kBatch;
         ++batch, top += kBatch * kDown) {
      int4 origins[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) origins[i] = shared.origins[top + i * kDown];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int4 origin = origins[i];
        const bool present = inside(origin.y + tap[0], size) &
                             inside(origin.z + tap[1], g.axes[1].size) &
                             inside(origin.w + tap[2], g.axes[2].size);
        start_copy<length>(&shared.patches[stage][top + i * kDown][column],
                           from + 1ULL * (origin.x + shift) * unsigned(g.groups * g.channels),
                           present);
      }
    }

    constexpr int kAlong = kThreads / kSlice;
    term = slice * kSlice + thread / kAlong;
    const bool present = term < depth;
    if constexpr (phased) {
      const int channel = terms.locate(term, tap);
      term = 0;
#pragma unroll
      for (int i = 0; i < kAxes; ++i) term = term * int(g.axes[i].taps) + phase[i].tap(tap[i]);
      term = term * int(g.channels) + channel;
    }
#pragma unroll
    for (int i = 0; i < kFilters; i += kAlong * kWord) {
      const int filter = i + thread % kAlong * kWord;
      if (i + kAlong * kWord > kFilters && filter >= kFilters) break;
      start_copy<kWord, false>(&shared.weights[stage][thread / kAlong][filter],
                               w + 1LL * term * p.pitch + filter,
                               present & (first_filter + filter < p.pitch));
    }
    close_batch_of_copies();
  };

#pragma unroll 1
  for (int stage = 0; stage < stages - 1; ++stage) fetch(first + stage, stage);
  const int my_row = thread / lanes;
  const int my_filter = thread % lanes * 4;
  S sums[rows][columns] = {};
#pragma unroll 1
  for (int slice = first, stage = 0; slice < end;
       ++slice, stage = stage + 1 == stages ? 0 : stage + 1) {
    await_copies<stages - 2>();
    const S* const a = shared.patches[stage][my_row];
    const S* const b = &shared.weights[stage][0][my_filter];
    constexpr int kLead = unroll == 5 ? 4 : 0;
    multiply<kLead, kRowStep * kPitch, lanes, 4>(sums, a, b);
    fetch(slice + stages - 1, stage == 0 ? stages - 1 : stage - 1);
    multiply<kSlice - kLead, kRowStep * kPitch, lanes, unroll>(sums, a + kLead,
                                                               b + kLead * kFilters);
  }
  await_copies<0>();

  y += blockIdx.y * g.outputs() + group * g.filters + first_filter + my_filter;
  const int room = int(g.filters) - first_filter - my_filter;
#pragma unroll
  for (int i = 0; i < rows; ++i) {
    const int target = shared.targets[my_row + i * kRowStep];
    if (target < 0) continue;
    Out* const to = y + 1LL * target * int(g.groups * g.filters);
#pragma unroll
    for (int j = 0; j < columns; j += 4) {
      if (g.filters % 4 == 0) {
        if (j * lanes < room) store<4>(to + j * lanes, &sums[i][j]);
      } else {
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          if (j * lanes + k < room) store<1>(to + j * lanes + k, &sums[i][j + k]);
        }
      }
    }
  }
}

}  // namespace wootz::cuda::convolution
