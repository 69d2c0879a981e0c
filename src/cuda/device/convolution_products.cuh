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

/// A slice of the left factor of a product, in shared memory. It is transposed: with a vector of
/// terms in each register quad, a third of the multiply-adds would wait for a register bank.
template <class S, int slice, int rows, int length>
struct Left {
  static constexpr int kAcross = slice / length;  ///< The threads that write a row.

  /// Thread `across` of a row has `length` consecutive terms.
  void write(int row, int across, const Vector<S, length>& terms) {
#pragma unroll
    for (int i = 0; i < length; ++i) lines[i * kAcross + across][row] = terms[i];
  }
  const S* line(int term) const { return lines[term % length * kAcross + term / length]; }

  /// The order of the lines and their padding spread a warp's writes over the banks.
  alignas(16) S lines[slice][rows + (kAcross < 8 ? 32 / kAcross : 4)];
};

/// A thread's share of a product, which `down` by `across` threads make. They take four rows, and
/// four columns, in turn.
template <class S, int rows, int columns, int down, int across>
struct Share {
  /// Shared memory serves vectors twice as fast where threads 1 apart, or 2 apart, read the same.
  explicit Share(unsigned thread)
      : top((thread / (2 * across) * 2 + thread % 2) * 4), left(thread / 2 % across * 4) {}

  int row(int i) const { return top + i / 4 * 4 * down + i % 4; }
  int column(int j) const { return left + j / 4 * 4 * across + j % 4; }

  template <int slice, int length>
  __forceinline__ void add(const Left<S, slice, rows * down, length>& a,
                           const S (&b)[slice][columns * across]) {
#pragma unroll
    for (int term = 0; term < slice; ++term) {
      Vector<S, 4> u[rows / 4], v[columns / 4];
#pragma unroll
      for (int i = 0; i < rows; i += 4) u[i / 4] = load<4>(a.line(term) + row(i));
#pragma unroll
      for (int j = 0; j < columns; j += 4) v[j / 4] = load<4>(b[term] + column(j));
#pragma unroll
      for (int j = 0; j < columns; ++j) {
#pragma unroll
        for (int n = 0; n < rows; ++n) {
          // Each step keeps one factor. Of the orders that do, this has the fewest bank conflicts.
          const int i = j % 2 ? n : rows - 1 - n;
          sums[i][j] = multiply_add(u[i / 4][i % 4], v[j / 4][j % 4], sums[i][j]);
        }
      }
    }
  }

  /// Four sums from column j. Adding zero copies them, which leaves the compiler free to keep each
  /// sum in the best bank, and not in the quad that a vector store needs.
  __forceinline__ Vector<S, 4> four(int i, int j) const {
    return {sums[i][j] + 0, sums[i][j + 1] + 0, sums[i][j + 2] + 0, sums[i][j + 3] + 0};
  }

  int top, left;
  S sums[rows][columns] = {};
};

/// Where the outputs at `place` of `image` are, and what their first taps read.
struct Patch {
  Patch(const Geometry& g, const Phase (&phase)[kAxes], int image, const int (&place)[kAxes])
      : source(image), target(image), wanted(image < int(g.batch)) {
#pragma unroll
    for (int i = 0; i < kAxes; ++i) {
      at[i] = phase[i].start + place[i] * phase[i].stride;
      wanted &= phase[i].output(place[i]) < int(g.axes[i].outputs);
      source = source * int(g.axes[i].size) + at[i];
      target = target * int(g.axes[i].outputs) + phase[i].output(place[i]);
    }
    if (!wanted) at[0] = 1 << 30;
  }

  int4 packed() const { return {int(source), at[0], at[1], at[2]}; }

  unsigned source, target;  ///< In pixels.
  bool wanted;
  int at[kAxes];
};

/// Scales `tap` to positions, and returns how many pixels further it reads than the first tap.
__forceinline__ unsigned reach(const Geometry& g, const Phase (&phase)[kAxes], int (&tap)[kAxes]) {
  unsigned shift = 0;
#pragma unroll
  for (int i = 0; i < kAxes; ++i) {
    tap[i] *= phase[i].dilation;
    shift = shift * int(g.axes[i].size) + tap[i];
  }
  return shift;
}

/// A matrix product of patches and filters. A thread sums `rows` pixels by `columns` filters, and
/// `lanes` threads span a block's filters. Meanwhile it gathers the patches' next slice into
/// registers, `length` channels at a time.
///
/// The weight is [groups, taps, channels, pitch].
template <int length, int rows, int columns, int lanes, bool phased, class T, class Out>
__forceinline__ void products(const Products& p, const T* x, const Sum<T>* w, Out* y) {
  using S = Sum<T>;
  constexpr int kPixels = rows * kThreads / lanes;
  constexpr int kFilters = columns * lanes;
  constexpr int kAcross = kSlice / length;
  constexpr int kDown = kThreads / kAcross;
  constexpr int kGathers = kPixels / kDown;
  struct Shared {
    int4 patches[kPixels];
    int targets[kPixels];
    Left<S, kSlice, kPixels, length> inputs[2];
    S weights[2][kSlice][kFilters];
  };
  extern __shared__ int4 memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);

  const Geometry& g = p.geometry;
  const unsigned thread = threadIdx.x;
  int tile = blockIdx.x;
  const int first_filter = take(tile, p.filter_tiles) * kFilters;
  const int group = take(tile, p.groups);
  Phase phase[kAxes];
  find_phase<phased>(g, phased ? take(tile, p.phases) : 0, phase);
#pragma unroll 1
  for (int row = thread; row < kPixels; row += kThreads) {
    int image = tile * kPixels + row;
    int place[kAxes];
#pragma unroll
    for (int i = kLast; i >= 0; --i) place[i] = take(image, p.places[i]);
    const Patch patch(g, phase, image, place);
    shared.patches[row] = patch.packed();
    shared.targets[row] = patch.wanted ? int(patch.target) : -1;
  }
  __syncthreads();

  const Terms terms = terms_of<phased>(p, phase);
  const int first = blockIdx.y * p.slices_per_part;
  const int end = min(first + p.slices_per_part, (terms.count + kSlice - 1) / kSlice);
  x += group * g.channels;
  w += group * g.depth() * p.pitch + first_filter;

  // The pixels that a thread reads change only with the tap. They are negative in the padding.
  int channel = int(g.channels);
  int sources[kGathers];
  Vector<S, length> held[kGathers];
  const auto fetch = [&](int slice) {
    int tap[kAxes];
    channel += kSlice;
    if (length < 4 || channel >= int(g.channels)) {
      const int term = slice * kSlice + thread % kAcross * length;
      channel = terms.locate(term, tap);
      const unsigned shift = reach(g, phase, tap);
      const int size = term < terms.count ? int(g.axes[0].size) : 0;
#pragma unroll
      for (int i = 0; i < kGathers; ++i) {
        const int4 patch = shared.patches[i * kDown + thread / kAcross];
        const bool present = inside(patch.y + tap[0], size) &
                             inside(patch.z + tap[1], g.axes[1].size) &
                             inside(patch.w + tap[2], g.axes[2].size);
        sources[i] = present ? int(patch.x + shift) : -1;
      }
    }
#pragma unroll
    for (int i = 0; i < kGathers; ++i) {
      held[i] = load<length>(advance(x + channel, sources[i], int(g.groups * g.channels)),
                             sources[i] >= 0);
    }

    constexpr int kAlong = kThreads / kSlice;
    constexpr int kWord = 16 / sizeof(S);
    int term = slice * kSlice + thread / kAlong;
    const bool present = term < terms.count;
    if constexpr (phased) {
      const int within = terms.locate(term, tap);
      term = 0;
#pragma unroll
      for (int i = 0; i < kAxes; ++i) term = term * int(g.axes[i].taps) + phase[i].tap(tap[i]);
      term = term * int(g.channels) + within;
    }
    const int filter = thread % kAlong * kWord;
    const S* const from = advance(w + filter, term, p.pitch);
#pragma unroll
    for (int i = 0; i < kFilters; i += kAlong * kWord) {
      if (i + kAlong * kWord > kFilters && i + filter >= kFilters) break;
      start_copy<kWord>(&shared.weights[slice & 1][thread / kAlong][filter + i], from + i,
                        present & (first_filter + filter + i < p.pitch));
    }
  };

  Share<S, rows, columns, kThreads / lanes, lanes> share(thread);
  if (first < end) fetch(first);
#pragma unroll 1
  for (int slice = first; slice < end; ++slice) {
#pragma unroll
    for (int i = 0; i < kGathers; ++i) {
      shared.inputs[slice & 1].write(i * kDown + thread / kAcross, thread % kAcross, held[i]);
    }
    await_copies();
    __syncthreads();
    if (slice + 1 < end) fetch(slice + 1);
    share.add(shared.inputs[slice & 1], shared.weights[slice & 1]);
  }

  y += blockIdx.y * g.outputs() + group * g.filters + first_filter;
  const int room = int(g.filters) - first_filter;
  const auto write = [&](auto put) {
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      const int target = shared.targets[share.row(i)];
      Out* const to = advance(y, target, int(g.groups * g.filters));
#pragma unroll
      for (int j = 0; j < columns; j += 4) {
        put(to + share.column(j), share.four(i, j), target < 0 ? 0 : room - share.column(j));
      }
    }
  };
  if (g.filters % 4 == 0) {
    write([](Out* to, const Vector<S, 4>& sums, int count) {
      if (count > 0) store<4>(to, sums.values);
    });
  } else {
    write([](Out* to, const Vector<S, 4>& sums, int count) {
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (k < count) store<1>(to + k, &sums[k]);
      }
    });
  }
}

}  // namespace wootz::cuda::convolution
