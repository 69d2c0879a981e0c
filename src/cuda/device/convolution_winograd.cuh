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

/// Writes [phases, filter tiles, slices, points, slice, filters], padded with zeros. A thread takes
/// four channels.
template <int width, int slice, int filters, bool phased>
__forceinline__ void transform_weight(const Winograd& p, const float* w, float* u, int threads) {
  constexpr int kFactors[kPoints] = {15, 5, 5, 1, -1, 15};
  constexpr int kAcross = slice / 4;
  const Geometry& g = p.geometry;
  const int thread = blockIdx.x * kThreads + threadIdx.x;
  if (thread == 0) *p.spoiled = 0;
  if (thread >= threads) return;
  const int block = thread / (kAcross * filters);
  const int column = thread / kAcross % filters;
  int rest = block;
  const int term = take(rest, p.slices) * slice + thread % kAcross * 4;
  const int filter = take(rest, p.filter_tiles) * filters + column;
  Phase phase[kAxes];
  find_phase<phased>(g, rest, phase);
  const Terms terms = terms_of<phased>(p, phase, width);
  int tap[kAxes];
  w += filter * g.depth() + terms.locate(term, tap);
  const int line = phase[0].tap(tap[0]) * int(g.axes[1].taps) + phase[1].tap(tap[1]);

  Vector<float, 4> taps[width];
#pragma unroll
  for (int i = 0; i < width; ++i) {
    const int t = tap[2] * width + i;
    const long long at = line * g.axes[2].taps + phase[2].tap(t);
    taps[i] = load<4>(w + (p.flip ? g.taps() - 1 - at : at) * g.channels,
                      term < terms.count && filter < g.filters && t < phase[2].taps);
  }
  u += (1LL * block * kPoints * slice + term % slice) * filters + column;
#pragma unroll
  for (int k = 0; k < kPoints; ++k) {
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      float sum = 0;
#pragma unroll
      for (int i = 0; i < width; ++i) sum = fmaf(power(k, i, width) * kFactors[k], taps[i][c], sum);
      u[(k * slice + c) * filters] = sum;
    }
  }
}

/// Two warps make each point's product, as in `products`. A thread transforms the pixels that it
/// copied.
template <int width, int slice, int rows, int columns, int lanes, bool phased>
__forceinline__ void winograd(const Winograd& p, const float* x, const float* u, float* y) {
  constexpr int kRun = kPoints + 1 - width;
  constexpr int kTeam = kWinogradThreads / kPoints;
  constexpr int kTiles = rows * kTeam / lanes;
  constexpr int kFilters = columns * lanes;
  constexpr int kWeights = kPoints * slice * kFilters;
  constexpr int kAcross = slice / 4;
  static_assert(kTiles * kAcross <= kWinogradThreads);
  // What a thread copies next. The pixels change only with the tap.
  struct alignas(16) Cursor {
    const float* source;
    int channel;
    unsigned present;  // A bit for each pixel.
  };
  struct Shared {
    int2 targets[kTiles];  // A tile's first pixel, and how much of its line is left from there.
                           // What only a change of tap needs, and would crowd the registers.
    int4 patches[kTiles];
    Phase phase[kAxes];
    Terms terms;
    union {
      struct {
        Cursor cursors[kTiles * kAcross];
        Vector<float, 4> pixels[kPoints][kTiles * kAcross];  // Each thread's own, as they arrive.
        Left<float, slice, kTiles, 4> inputs[2][kPoints];
        float weights[2][kPoints][slice][kFilters];
      } factors;
      float sums[kPoints][kTiles][kFilters];
    };
  };
  extern __shared__ int4 memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);

  const Geometry& g = p.geometry;
  const unsigned thread = threadIdx.x;
  int image = blockIdx.x;
  const int filter_tile = take(image, p.filter_tiles);
  const int number = phased ? take(image, p.phases) : 0;
  Phase phase[kAxes];
  find_phase<phased>(g, number, phase);
  const Terms terms = terms_of<phased>(p, phase, width);
  const int first = blockIdx.y * p.slices_per_part;
  const int end = min(first + p.slices_per_part, (terms.count + slice - 1) / slice);
  u += (number * p.filter_tiles.extent + filter_tile) * p.slices.extent * kWeights + thread * 4;

  // A tile's outputs are as far apart as the taps.
  const bool loads = kTiles * kAcross == kWinogradThreads || thread < kTiles * kAcross;
  const int tile = thread / kAcross;
  const int apart = int(p.dilation.extent);
  int place[kAxes];
  image = image * kTiles + tile;
#pragma unroll
  for (int i = kLast; i >= 0; --i) place[i] = take(image, p.places[i]);
  const int residue = take(place[2], p.dilation);
  place[2] = place[2] * kRun * apart + residue;
  const Patch patch(g, phase, image, place);
  if (thread == 0) {
    for (int i = 0; i < kAxes; ++i) shared.phase[i] = phase[i];
    shared.terms = terms;
  }
  if (loads && thread % kAcross == 0) {
    shared.patches[tile] = patch.packed();
    shared.targets[tile] = {int(patch.target),
                            patch.wanted ? int(g.axes[2].outputs) - phase[2].output(place[2]) : 0};
  }

  __syncthreads();

  if (loads) shared.factors.cursors[thread].channel = int(g.channels);
  const auto fetch = [&](int at) {
    if (loads) {
      auto [source, channel, present] = shared.factors.cursors[thread];
      if (channel >= int(g.channels)) {
        const int term = at * slice + thread % kAcross * 4;
        int tap[kAxes];
        channel = shared.terms.locate(term, tap);
        tap[2] *= width;
        const int4 origin = shared.patches[tile];
        source = x + channel + 1LL * int(origin.x + reach(g, shared.phase, tap)) * int(g.channels);
        const bool in_line = (term < shared.terms.count) &
                             inside(origin.y + tap[0], g.axes[0].size) &
                             inside(origin.z + tap[1], g.axes[1].size);
        present = 0;
#pragma unroll
        for (int k = 0; k < kPoints; ++k) {
          present |= inside(origin.w + tap[2] + k * apart, g.axes[2].size) << k;
        }
        if (!in_line) present = 0;
      }
      shared.factors.cursors[thread] = {source + slice, channel + slice, present};
#pragma unroll
      for (int k = 0; k < kPoints; ++k) {
        start_copy<4, true>(shared.factors.pixels[k][thread].values,
                            advance(source, k * apart, int(g.channels)), present >> k & 1);
      }
    }
    const float* const from = advance(u, at, kWeights);
    float* const to = shared.factors.weights[at & 1][0][0] + thread * 4;
#pragma unroll
    for (int i = 0; i < kWeights; i += kWinogradThreads * 4) {
      if (i + kWinogradThreads * 4 > kWeights && i + thread * 4 >= kWeights) break;
      start_copy<4>(to + i, from + i, true);
    }
  };
  const auto publish = [&](int at) {
    if (!loads) return;
    Vector<float, 4> held[kPoints];
#pragma unroll
    for (int k = 0; k < kPoints; ++k) held[k] = load<4>(shared.factors.pixels[k][thread].values);
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      float v[kPoints];
      transform_input({held[0][c], held[1][c], held[2][c], held[3][c], held[4][c], held[5][c]}, v);
#pragma unroll
      for (int k = 0; k < kPoints; ++k) held[k][c] = v[k];
    }
#pragma unroll
    for (int k = 0; k < kPoints; ++k)
      shared.factors.inputs[at & 1][k].write(tile, thread % kAcross, held[k]);
  };

  const int point = thread / kTeam;
  Share<float, rows, columns, kTeam / lanes, lanes> share(thread % kTeam);
  if (first < end) fetch(first);
#pragma unroll 1
  for (int at = first; at < end; ++at) {
    await_copies();
    publish(at);
    __syncthreads();
    if (at + 1 < end) fetch(at + 1);
    share.add(shared.factors.inputs[at & 1][point], shared.factors.weights[at & 1][point]);
  }

  // Neighbouring threads have rows that are 4 apart, which must start in different banks.
  const auto sums_at = [&](int k, int row, int filter) {
    return &shared.sums[k][row][kFilters % 32 == 0 ? filter ^ (row & 4) * 4 : filter];
  };
  __syncthreads();
#pragma unroll
  for (int i = 0; i < rows; ++i) {
#pragma unroll
    for (int j = 0; j < columns; j += 4) {
      store<4>(sums_at(point, share.row(i), share.column(j)), share.four(i, j).values);
    }
  }
  __syncthreads();

  y += blockIdx.y * g.outputs() + filter_tile * kFilters;
  const int step = apart * int(g.axes[2].period);
  float poison = 0;  // NaN once a result is not finite.
  for (int item = thread; item < kTiles * kFilters / 4; item += kWinogradThreads) {
    const int row = item / (kFilters / 4);
    const int filter = item % (kFilters / 4) * 4;
    const int2 line = shared.targets[row];
    if (filter_tile * kFilters + filter >= int(g.filters)) continue;
    Vector<float, 4> held[kPoints];
#pragma unroll
    for (int k = 0; k < kPoints; ++k) held[k] = load<4>(sums_at(k, row, filter));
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
      store<4>(advance(y + filter, line.x + i * step, int(g.filters)), results);
    }
  }
  if (poison != 0) *p.spoiled = 1;
}

}  // namespace wootz::cuda::convolution
