#pragma once

#include "cuda/device/factor_cluster.cuh"
#include "cuda/device/factor_team.cuh"

// The panels of blocked LU and QR. Each column costs one exchange among the cluster's blocks.
namespace wootz::cuda::factoring {

/// Rows stay in their threads until the end, and a swap only changes their positions.
template <class T, int kWidth, int kBlocks>
__forceinline__ void eliminate_panel(const Panel& panel, const Swaps& swaps) {
  using Warp = Team<T, Room::block>;
  // A candidate is a row and then its position, padded to keep rows aligned.
  constexpr int kLength = kWidth + 16 / sizeof(T);
  constexpr int kNowhere = 1 << 24;
  __shared__ Exchange<T, kLength, kBlocks> exchange;
  __shared__ __align__(16) T candidates[2][32][kLength];
  const int lane = Warp::lane();
  // The lane with the greatest value and then the least position.
  const auto winner = [&](T value, int position) {
    const Bits<T> key = position == kNowhere ? 0 : bits(size_of(value));
    const unsigned code = ~static_cast<unsigned>(position * 32 + lane);
    return ~Warp::greatest(key == Warp::greatest(key) ? code : 0U) % 32;
  };
  const auto best_of = [&](const T(*rows)[kLength], int count) {
    const T* const row = rows[min(lane, count - 1)];
    return rows[winner(row[0], static_cast<int>(real(row[kWidth])))];
  };

  const RowMover<T, kWidth> mover(panel);
  const int origin = blockIdx.x * blockDim.x + threadIdx.x;
  int position = origin;
  T cells[kWidth];
  mover.load(cells, origin);
  exchange.open();
#pragma unroll 1
  for (int k = 0; k < kWidth; ++k) {
    if (k >= panel.columns) {
      turn(cells);
      continue;
    }
    const int standing = position >= k && position < panel.rows ? position : kNowhere;
    if (winner(cells[0], standing) == lane) {
      T* const candidate = candidates[k % 2][Warp::warp()];
#pragma unroll
      for (int j = 0; j < kWidth; ++j) candidate[j] = cells[j];
      candidate[kWidth] = standing;
    }
    __syncthreads();
    const T* const local = exchange.sends() ? best_of(candidates[k % 2], Warp::warps()) : nullptr;
    const auto& offers =
        exchange.share(k, [&](int j) { return j < kWidth - k || j == kWidth ? local[j] : T(0); });
    const T* const pivot = kBlocks > 1 ? best_of(offers, kBlocks) : offers[0];
    const int chosen = static_cast<int>(real(pivot[kWidth]));
    if (origin == 0) swaps.pivots[swaps.first + k] = swaps.first + chosen + 1;
    position = position == chosen ? k : position == k ? chosen : position;
    const T quotient = pivot[0] == T(0) ? cells[0] : cells[0] / pivot[0];
    const bool below = position > k;
    update_and_turn(cells, below ? -quotient : T(0), pivot, below ? quotient : cells[0]);
  }
  mover.store(panel.a, panel.pitch, cells, position);
  if (position < panel.columns) swaps.sources[position] = origin;
  if (origin < panel.columns) swaps.targets[origin] = position;
  exchange.close();
}

/// A thread makes a panel's swaps in one other column of the matrix, which has `columns`. From
/// the panel up to column `end`, it then solves with the panel's triangle.
template <class T, int kWidth>
__forceinline__ void spread_panel(const Panel& panel, const Swaps& swaps, int end, int columns) {
  __shared__ __align__(16) T triangle[kWidth][kWidth];
  __shared__ int sources[kWidth];
  __shared__ int targets[kWidth];
  const int width = panel.columns;
  T* const a = static_cast<T*>(panel.a);
  if (threadIdx.x < kWidth) {
    sources[threadIdx.x] = threadIdx.x < width ? swaps.sources[threadIdx.x] : 0;
    targets[threadIdx.x] = threadIdx.x < width ? swaps.targets[threadIdx.x] : 0;
  }
#pragma unroll
  for (int step = 0; step < kWidth * kWidth / kSpreadThreads; ++step) {
    const int cell = step * kSpreadThreads + threadIdx.x;
    const int i = cell / kWidth;
    const int j = cell % kWidth;
    triangle[i][j] = i < width && j < i ? -a[i * panel.pitch + j] : T(0);
  }
  __syncthreads();
  long long j = static_cast<long long>(blockIdx.x) * kSpreadThreads + threadIdx.x - swaps.first;
  if (j >= 0) j += width;
  if (swaps.first + j >= columns) return;
  T* const column = a + j;
  T risen[kWidth];
  T fallen[kWidth];
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    risen[i] = column[sources[i] * panel.pitch];
    fallen[i] = column[min(i, width - 1) * panel.pitch];
  }
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    if (targets[i] >= width) column[targets[i] * panel.pitch] = fallen[i];
  }
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    if (j >= 0 && swaps.first + j < end) {
#pragma unroll
      for (int k = 0; k < i; ++k) risen[i] = mad(triangle[i][k], risen[k], risen[i]);
    }
    if (i < width) column[i * panel.pitch] = risen[i];
  }
}

/// Folds each of kWidth columns over the warp, halving the columns that a lane holds at each step.
/// Lane j ends with column j % kWidth.
template <int kWidth, class T, class Fold>
__forceinline__ T fold_columns(T (&cells)[kWidth], Fold fold) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int half = kWidth / 2; half > 0; half /= 2) {
    const bool second = (lane & half) != 0;
#pragma unroll
    for (int j = 0; j < kWidth / 2; ++j) {
      if (j >= half) continue;
      const T given = second ? cells[j] : cells[j + half];
      cells[j] = fold(second ? cells[j + half] : cells[j], from_lane(given, lane ^ half));
    }
  }
#pragma unroll
  for (int step = kWidth; step < 32; step *= 2) {
    cells[0] = fold(cells[0], from_lane(cells[0], lane ^ step));
  }
  return cells[0];
}

/// Leaves R in the panel's top rows. The product of the reflections is I - Y V^H.
///
/// One sum over the rows gives a column's products with all the others, and so its norm, the
/// weights of the update and the coupling of its reflection with the earlier ones. Columns are
/// scaled to begin with, so that the sums stay in range.
template <class T, int kWidth, int kBlocks, int kRows>
__forceinline__ void reflect_panel(const Panel& panel, void* v, void* y, long long pitch) {
  using Warp = Team<T, Room::block>;
  using R = Real<T>;
  constexpr R kNegligible = kLeast<T> / kEpsilon<T>;
  // A message is the block's sums, and then the row on the diagonal, which block 0 has.
  __shared__ Exchange<T, 2 * kWidth, kBlocks> exchange;
  __shared__ T partials[2][kPanelWarps][kWidth];
  __shared__ __align__(16) T heads[2][kWidth];
  __shared__ __align__(16) T weights[kPanelWarps][kWidth];
  __shared__ __align__(16) T couplings[kWidth][kWidth];  // Row k: with each earlier one, and tau.
  const int lane = Warp::lane();
  const int column = lane % kWidth;
  const int origin = blockIdx.x * blockDim.x + threadIdx.x;
  const auto row = [&](int slot) { return origin + slot * kBlocks * static_cast<int>(blockDim.x); };
  T head;
  const auto fold_rows = [&](int step, T(&terms)[kWidth], auto fold) {
    T(&parts)[kPanelWarps][kWidth] = partials[step % 2];
    const T part = fold_columns(terms, fold);
    if (lane < kWidth) parts[Warp::warp()][lane] = part;
    __syncthreads();
    const auto& messages = exchange.share(step, [&](int j) {
      if (j >= kWidth) return heads[step % 2][j - kWidth];
      T totals[2] = {};
#pragma unroll
      for (int warp = 0; warp < kPanelWarps; ++warp) {
        if (warp < Warp::warps()) totals[warp % 2] = fold(totals[warp % 2], parts[warp][j]);
      }
      return fold(totals[0], totals[1]);
    });
    head = messages[0][kWidth + column];
    T total = messages[0][column];
#pragma unroll
    for (int block = 1; block < kBlocks; ++block) total = fold(total, messages[block][column]);
    return total;
  };

  const RowMover<T, kWidth> mover(panel);
  T cells[kRows][kWidth];
  T terms[kWidth] = {};
  const auto larger = [](T a, T b) { return peak(a) > peak(b) ? a : b; };
#pragma unroll
  for (int slot = 0; slot < kRows; ++slot) mover.load(cells[slot], row(slot));
  const auto each_cell = [&](auto visit) {
#pragma unroll
    for (int slot = 0; slot < kRows; ++slot) {
#pragma unroll
      for (int j = 0; j < kWidth; ++j) visit(slot, j);
    }
  };
  each_cell([&](int slot, int j) { terms[j] = larger(terms[j], cells[slot][j]); });
  exchange.open();
  const R scale = unit_scale(peak(fold_rows(0, terms, larger)));
  each_cell([&](int slot, int j) { cells[slot][j] = cells[slot][j] * from_lane(scale, j); });

#pragma unroll 1
  for (int k = 0; k < kWidth; ++k) {
    if (k >= panel.columns) {
#pragma unroll
      for (int slot = 0; slot < kRows; ++slot) turn(cells[slot]);
      continue;
    }
    if (origin == k) {
#pragma unroll
      for (int j = 0; j < kWidth; ++j) heads[(k + 1) % 2][j] = cells[0][j];
    }
    each_cell([&](int slot, int j) {
      const T x = row(slot) > k ? conj(cells[slot][0]) : T(0);
      terms[j] = slot == 0 ? x * cells[0][j] : mad(x, cells[slot][j], terms[j]);
    });
    const T dot = fold_rows(k + 1, terms, [](T a, T b) { return a + b; });
    const T alpha = from_lane(head, 0);
    const R tail = from_lane(real(dot), 0);
    const R squares = add_square(alpha, tail);
    const bool done = (tail == 0 && imag(alpha) == 0) || squares < kNegligible;
    const R inverse = copysign(inverse_root(squares), real(alpha));
    const T beta = done ? T(real(alpha)) : T(-squares * inverse);
    const T tau = done ? T(0) : (alpha - beta) * inverse;
    const T factor = done ? T(0) : T(1) / (alpha - beta);
    const T product = mad(conj(factor), dot, head);
    if (lane < kWidth)
      weights[Warp::warp()][lane] = lane < kWidth - k ? -conj(tau) * product : T(0);
    if (threadIdx.x < kWidth) couplings[k][(k + lane) % kWidth] = lane == 0 ? tau : -conj(product);
    __syncwarp();
#pragma unroll
    for (int slot = 0; slot < kRows; ++slot) {
      const T first = cells[slot][0];
      const T element = row(slot) > k ? first * factor : T(row(slot) == k);
      update_and_turn(cells[slot], element, weights[Warp::warp()],
                      row(slot) > k    ? element
                      : row(slot) == k ? beta
                                       : first);
    }
  }
  __syncthreads();

  if (origin < 32) {
#pragma unroll
    for (int j = 0; j < kWidth; ++j) {
      terms[j] = cells[0][j] * from_lane(1 / scale, j);
      if (j >= origin) cells[0][j] = T(j == origin);
    }
    mover.store(panel.a, panel.pitch, terms, origin);
  }
#pragma unroll
  for (int slot = 0; slot < kRows; ++slot) mover.store(v, pitch, cells[slot], row(slot));
  each_cell([&](int slot, int k) {
    T sum = cells[slot][k];
#pragma unroll
    for (int j = 0; j < kWidth; ++j) {
      if (j < k) sum = mad(cells[slot][j], couplings[k][j], sum);
    }
    cells[slot][k] = sum * couplings[k][k];
  });
#pragma unroll
  for (int slot = 0; slot < kRows; ++slot) mover.store(y, pitch, cells[slot], row(slot));
  exchange.close();
}

}  // namespace wootz::cuda::factoring
