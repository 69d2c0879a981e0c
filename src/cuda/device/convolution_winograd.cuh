#pragma once

#include "cuda/device/convolution_products.cuh"

// Winograd's minimal filtering along the last axis: a tile of `7 - width` outputs of a chunk of
// `width` taps takes six products, one at each of the points 0, 1, -1, 2, -1/2 and infinity. All
// three transforms are scaled to integers, so that sums of small integers stay exact.
namespace wootz::cuda::convolution {

/// The `exponent`-th of a point's `count` powers, times its denominator to the last.
constexpr float power(int point, int exponent, int count) {
  constexpr int kPoint[kPoints][2] = {{0, 1}, {1, 1}, {-1, 1}, {2, 1}, {-1, 2}, {1, 0}};
  int value = 1;
  for (int i = 0; i < count - 1; ++i) value *= kPoint[point][i < exponent ? 0 : 1];
  return value;
}

inline constexpr float kScale = 30;

/// The rows are Lagrange's polynomials for the points, but for the factors in `transform_weight`.
__forceinline__ void transform_input(const float (&d)[kPoints], float (&v)[kPoints]) {
  v[0] = fmaf(2, d[0] + d[4], fmaf(3, d[1] - d[3], -4 * d[2]));
  v[1] = fmaf(2, d[1] - d[4], fmaf(5, d[2], d[3]));
  v[2] = fmaf(2, d[1] + d[4], fmaf(-5, d[3], d[2]));
  v[3] = fmaf(2, d[4] - d[2], d[3] - d[1]);
  v[4] = fmaf(2, d[1] - d[3], d[4] - d[2]);
  v[5] = fmaf(2, d[1] + d[5], fmaf(3, d[2] - d[4], -4 * d[3]));
}

/// Writes [phases, filter tiles, slices, points, slice, filters], padded with zeros.
template <int width, int slice, int filters, bool phased>
__forceinline__ void transform_weight(const Winograd& p, const float* w, float* u) {
  constexpr int kFactors[kPoints] = {15, 5, 5, 1, -1, 15};
  const Geometry& g = p.geometry;
  const int item = blockIdx.x % (slice * filters / kThreads) * kThreads + threadIdx.x;
  const int block = blockIdx.x / (slice * filters / kThreads);
  if (blockIdx.x == 0 && threadIdx.x == 0) *p.spoiled = 0;
  int rest = block / p.slices_per_part;
  const int filter = take(rest, p.filter_tiles) * filters + item % filters;
  const int term = block % p.slices_per_part * slice + item / filters;
  Phase phase[kAxes];
  find_phase<phased>(g, rest, phase);
  const Terms terms = terms_of<phased>(p, phase, width);
  int tap[kAxes];
  const int channel = terms.locate(term, tap);
  const int line = phase[0].tap(tap[0]) * int(g.axes[1].taps) + phase[1].tap(tap[1]);

  double sums[kPoints] = {};
#pragma unroll
  for (int i = 0; i < width; ++i) {
    if (term >= terms.count || filter >= g.filters || tap[2] * width + i >= phase[2].taps) break;
    const long long at = line * g.axes[2].taps + phase[2].tap(tap[2] * width + i);
    const double value =
        w[filter * g.depth() + (p.flip ? g.taps() - 1 - at : at) * g.channels + channel];
#pragma unroll
    for (int k = 0; k < kPoints; ++k) sums[k] += value * (power(k, i, width) * kFactors[k]);
  }
#pragma unroll
  for (int k = 0; k < kPoints; ++k) {
    u[(1LL * block * kPoints + k) * (slice * filters) + item] = static_cast<float>(sums[k]);
  }
}

/// Two warps make each point's product, as in `products`. The next slice's input waits in
/// registers meanwhile.
template <int width, int slice, int columns, int lanes, bool phased, int unroll>
__forceinline__ void winograd(const Winograd& p, const float* x, const float* u, float* y) {
  constexpr int kRun = kPoints + 1 - width;
  constexpr int kRows = 8;
  constexpr int kRowStep = kWinogradThreads / kPoints / lanes;
  constexpr int kTiles = kRows * kRowStep;
  constexpr int kFilters = columns * lanes;
  constexpr int kPitch = slice + 4;
  constexpr int kWeights = kPoints * slice * kFilters;
  constexpr int kAcross = slice / 4;
  static_assert(kTiles * kAcross <= kWinogradThreads);
  struct Shared {
    int2 targets[kTiles];  // A tile's first pixel, and how much of its line is left from there.
    union {
      struct {
        float inputs[kPoints][kTiles][kPitch];
        float weights[kWeights];
      } stages[2];
      float sums[kPoints][kTiles][kFilters];
    };
  };
  extern __shared__ int4 memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);

  const Geometry& g = p.geometry;
  const int thread = threadIdx.x;
  int image = blockIdx.x;
  const int filter_tile = take(image, p.filter_tiles);
  const int number = phased ? take(image, p.phases) : 0;
  Phase phase[kAxes];
  find_phase<phased>(g, number, phase);
  const Terms terms = terms_of<phased>(p, phase, width);
  const int slices = (terms.count + slice - 1) / slice;
  u += (number * p.filter_tiles.extent + filter_tile) * p.slices_per_part * kWeights;

  // A tile's outputs are as far apart as the taps.
  const bool loads = thread < kTiles * kAcross;
  const int tile = thread / kAcross;
  const int apart = phase[2].dilation;
  int place[kAxes], origin[kAxes];
  image = image * kTiles + tile;
#pragma unroll
  for (int i = kLast; i >= 0; --i) place[i] = take(image, p.places[i]);
  const int residue = take(place[2], p.dilation);
  place[2] = place[2] * kRun * apart + residue;
  bool wanted = image < int(g.batch);
  unsigned source = image, target = image;
#pragma unroll
  for (int i = 0; i < kAxes; ++i) {
    origin[i] = phase[i].start + place[i] * phase[i].stride;
    wanted &= phase[i].output(place[i]) < int(g.axes[i].outputs);
    source = source * int(g.axes[i].size) + origin[i];
    target = target * int(g.axes[i].outputs) + phase[i].output(place[i]);
  }
  if (!wanted) origin[0] = 1 << 30;
  if (loads && thread % kAcross == 0) {
    shared.targets[tile] = {int(target),
                            wanted ? int(g.axes[2].outputs) - phase[2].output(place[2]) : 0};
  }

  Vector<float, 4> held[kPoints];
  const auto fetch = [&](int at) {
    if (loads) {
      const int term = at * slice + thread % kAcross * 4;
      int tap[kAxes];
      const float* const from = x + terms.locate(term, tap);
      tap[2] *= width;
      unsigned shift = 0;
#pragma unroll
      for (int i = 0; i < kAxes; ++i) {
        tap[i] *= phase[i].dilation;
        shift = shift * int(g.axes[i].size) + tap[i];
      }
      const bool present = (term < terms.count) & inside(origin[0] + tap[0], g.axes[0].size) &
                           inside(origin[1] + tap[1], g.axes[1].size);
      const int size = present ? int(g.axes[2].size) : 0;
#pragma unroll
      for (int k = 0; k < kPoints; ++k) {
        held[k] = load<4>(from + 1ULL * (source + shift + k * apart) * unsigned(g.channels),
                          inside(origin[2] + tap[2] + k * apart, size));
      }
    }
    const float* const from = u + 1LL * at * kWeights + thread * 4;
#pragma unroll
    for (int i = 0; i < kWeights; i += kWinogradThreads * 4) {
      if (i + kWinogradThreads * 4 > kWeights && i + thread * 4 >= kWeights) break;
      start_copy<4, false>(shared.stages[at & 1].weights + i + thread * 4, from + i, true);
    }
    close_batch_of_copies();
  };
  const auto publish = [&](int at) {
    if (!loads) return;
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      float v[kPoints];
      transform_input({held[0][c], held[1][c], held[2][c], held[3][c], held[4][c], held[5][c]}, v);
#pragma unroll
      for (int k = 0; k < kPoints; ++k) held[k][c] = v[k];
    }
#pragma unroll
    for (int k = 0; k < kPoints; ++k) {
      store<4>(&shared.stages[at & 1].inputs[k][tile][thread % kAcross * 4], held[k].values);
    }
  };

  const int point = thread / (kRowStep * lanes);
  const int my_row = thread / lanes % kRowStep;
  const int my_filter = thread % lanes * 4;
  float sums[kRows][columns] = {};
  if (slices > 0) fetch(0);
#pragma unroll 1
  for (int at = 0; at < slices; ++at) {
    publish(at);
    await_copies<0>();
    if (at + 1 < slices) fetch(at + 1);
    const auto& stage = shared.stages[at & 1];
    multiply<slice, kRowStep * kPitch, lanes, unroll>(
        sums, stage.inputs[point][my_row], stage.weights + point * slice * kFilters + my_filter);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < columns; j += 4) {
      store<4>(&shared.sums[point][my_row + i * kRowStep][my_filter + j * lanes], &sums[i][j]);
    }
  }
  __syncthreads();

  const int step = apart * phase[2].period;
  float poison = 0;  // NaN once a result is not finite.
  for (int item = thread; item < kTiles * kFilters / 4; item += kWinogradThreads) {
    const int row = item / (kFilters / 4);
    const int filter = item % (kFilters / 4) * 4;
    const int2 line = shared.targets[row];
    if (filter_tile * kFilters + filter >= int(g.filters)) continue;
#pragma unroll
    for (int k = 0; k < kPoints; ++k) held[k] = load<4>(&shared.sums[k][row][filter]);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (i * step >= line.y) break;
      float results[4];
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        float sum = held[1][c];
#pragma unroll
        for (int k = 0; k < kPoints; ++k) {
          if (k != 1 && power(k, i, kRun) != 0) sum = fmaf(power(k, i, kRun), held[k][c], sum);
        }
        // One step of Newton's method makes the division exact where it can be.
        const float rough = sum * (1 / kScale);
        results[c] = fmaf(fmaf(-kScale, rough, sum), 1 / kScale, rough);
        poison = fmaf(sum, 0, poison);
      }
      store<4>(y + 1LL * (line.x + i * step) * int(g.filters) + (filter_tile * kFilters + filter),
               results);
    }
  }
  if (poison != 0) *p.spoiled = 1;
}

}  // namespace wootz::cuda::convolution
