#pragma once

#include "cuda/device/mailbox.cuh"

namespace wootz::cuda {

/// The total of all tiles before `tile`, whose own is `total`. Tiles are the leaves of a tree with
/// `place.height` branches to a node, and a node's last tile posts its total. A tile merges the
/// earlier siblings of its ancestors, so the order is fixed, and no chain of waits is longer than
/// the tree is deep. It waits only for lower blocks, which have started before it.
template <class Fold, class Total>
__forceinline__ Total look_back(const Place& place, const Mail& mail, Mailbox<Total>* level,
                                unsigned tiles, unsigned tile, Total total) {
  Total before = empty_total<Fold>();
  bool last = true;
  for (unsigned node = tile, nodes = tiles;; node /= place.height, nodes /= place.height) {
    if (last && place.y == 0) level[int64_t{node} * place.width].post(mail, total);
    if (node == 0) return before;
    const int elder = node % place.height;
    Total sibling = empty_total<Fold>();
    if (place.y < elder) sibling = level[int64_t{node - elder + place.y} * place.width].await(mail);
    const Total siblings = merge_column<Fold>(place, sibling).all;
    before = Fold::merge(siblings, before);
    total = Fold::merge(siblings, total);
    last &= elder == place.height - 1;
    level += int64_t{nodes} * place.width;
  }
}

/// Scans [outer, length, inner] in one pass. A block takes a box of its own shape, but `run` times
/// as high. The box passes through shared memory, so that warps touch memory in order while each
/// thread scans `run` successive values. A block that is one thread high goes down the whole
/// length, box by box. Others take one tile of it, and `mail` has two for each tile and
/// column.
template <class Fold, class Index, int width_bits, int height_bits, int run, bool reverse,
          bool inclusive, class T, class Result>
__forceinline__ void scan(const T* input, Result* output, Index outer, Index length, Index inner,
                          const Mail& mail) {
  using Total = typename Fold::Total;
  constexpr int kWidth = 1 << width_bits;
  constexpr int kRows = kFoldThreads / kWidth;  // Of the box, that the block moves at a step.
  constexpr int kTileLength = run << height_bits;
  constexpr bool kAlone = height_bits == 0;
  const Place place(width_bits, height_bits);
  if constexpr (kWidth == 1) inner = 1;

  const unsigned strips = (inner + kWidth - 1) / kWidth;
  const unsigned tiles = kAlone || place.depth > 1 ? 1 : (length + kTileLength - 1) / kTileLength;
  const unsigned strip = blockIdx.x % strips;
  const unsigned tile = blockIdx.x / strips % tiles;
  const unsigned layer = blockIdx.x / strips / tiles;

  // Where this thread's first row of the box lies. Its others are a constant number of outer
  // indices and positions further on, since all sizes are powers of two.
  const int row = threadIdx.x / kWidth;
  const Index first_outer = Index(layer) * place.depth + row / kTileLength;
  const Index column = Index(strip) * kWidth + place.x;
  const Index outers = column < inner ? outer - first_outer : 0;
  Index start = Index(tile) * kTileLength;
  const auto each_row = [&](auto* memory, auto visit) {
    const Index first = start + row % kTileLength;
    const Index positions = length - first;
    if (outers <= 0 || positions <= 0) return;
    memory += (first_outer * length + (reverse ? positions - 1 : first)) * inner + column;
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const int z = i * kRows / kTileLength;
      const int position = i * kRows % kTileLength;
      if (z < outers && position < positions) {
        visit(i, memory[(z * length + (reverse ? -position : position)) * inner]);
      }
    }
  };

  // A row of padding after each thread's run spreads the threads over the banks.
  __shared__ T box[(run + 1) * kRows][kWidth];
  const auto moved = [&](int i) -> T& {
    return (box + (row + row / run))[i * kRows + i * kRows / run][place.x];
  };
  const auto scanned = [&](int i) -> T& { return (box + row * (run + 1))[i][place.x]; };

  Total before = empty_total<Fold>();
  do {
    T values[run];
#pragma unroll
    for (T& value : values) value = Fold::result(empty_total<Fold>());
    each_row(input, [&](int i, const T& element) { values[i] = element; });
#pragma unroll
    for (int i = 0; i < run; ++i) moved(i) = values[i];
    __syncthreads();

    auto partial = Fold::start();
    if constexpr (!kAlone) {
#pragma unroll
      for (int i = 0; i < run; ++i) partial = Fold::add(partial, scanned(i), 0);
      const auto totals = merge_column<Fold>(place, Fold::widen(partial));
      before = totals.before;
      if (tiles > 1) {
        const int64_t chain = int64_t{layer} * strips + strip;
        auto* level =
            reinterpret_cast<Mailbox<Total>*>(mail.boxes) + chain * 2 * tiles * kWidth + place.x;
        before = Fold::merge(look_back<Fold>(place, mail, level, tiles, tile, totals.all), before);
      }
      partial = Fold::start();
    }
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const auto next = Fold::add(partial, scanned(i), 0);
      scanned(i) = Fold::result(Fold::merge(before, Fold::widen(inclusive ? next : partial)));
      partial = next;
    }
    __syncthreads();

    each_row(output, [&](int i, Result& element) { element = scalar::cast<Result>(moved(i)); });
    before = Fold::merge(before, Fold::widen(partial));
    start += kTileLength;
  } while (kAlone && start < length);
}

}  // namespace wootz::cuda
