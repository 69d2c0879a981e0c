#pragma once

#include "cuda/device/walk.cuh"

namespace wootz::cuda {

/// Deals a tile of [slow, fast] points to a block, so that a warp's threads follow the fast side.
/// A thread meets few distinct values on each side, and works out the offset of each only once.
template <int threads, int slow_side, int fast_side>
struct Dealing {
  static constexpr int kWarpSide = fast_side < 32 ? fast_side : 32;
  static constexpr int kAcross = kWarpSide * slow_side < threads ? threads / slow_side : kWarpSide;
  static constexpr int kRuns = fast_side / kAcross;

  static int fast(int point) { return threadIdx.x % kAcross + point % kRuns * kAcross; }
  static int slow(int point) { return threadIdx.x / kAcross + point / kRuns * (threads / kAcross); }
};

/// An input's tile, by column. The padding spreads a warp's accesses over the banks.
template <class Operand, int height, int width>
__forceinline__ auto& staged(int row, int column) {
  using T = typename Operand::Type;
  constexpr int kPadding = (sizeof(T) < 4 ? 4 / sizeof(T) : 1) * (width < 32 ? 32 / width : 1);
  __shared__ T tile[width][height + kPadding];
  return tile[column][row];
}

/// A map whose staged inputs lie in another order than its outputs. The first `row_axes` axes count
/// the rows, along which those inputs are read; the others count the columns, along which all else
/// is read and written. Blocks work down a band of `band` tiles, and then down the next.
template <class Program, int threads, int row_axes, int height, int width, unsigned band,
          class Walk>
__forceinline__ void map_tiles(const Walk& walk, int64_t row_count, int64_t column_count) {
  using Index = typename Walk::Index;
  using Down = Dealing<threads, width, height>;
  using Across = Dealing<threads, height, width>;
  constexpr int kPoints = height * width / threads;

  const Index rows = row_count;
  const Index columns = column_count;
  const unsigned down = (rows + height - 1) / height;
  const unsigned across = (columns + width - 1) / width;
  const unsigned band_start = blockIdx.x / band / down * band;
  const unsigned band_width = min(band, across - band_start);
  const unsigned tile = blockIdx.x - band_start * down;
  const Index top = Index(tile / band_width) * height;
  const Index left = Index(band_start + tile % band_width) * width;
  // Points past an edge read the edge's elements, and are not stored.
  const auto offset = [&](auto operand, int row, int column) {
    return walk.template offset<0, row_axes>(operand, min(top + row, rows - 1)) +
           walk.template offset<row_axes, Walk::kRank>(operand, min(left + column, columns - 1));
  };

  typename Walk::template Values<kPoints> values;
  const auto each_point = [&](auto operand, auto visit) {
#pragma unroll
    for (int point = 0; point < kPoints; ++point) visit(point, values.at(operand, point).values[0]);
  };
  values.each_input([&]<class Input>(Input input) {
    each_point(input, [&](int point, auto& value) {
      value = walk.element(input, Input::kAccess == Access::staged
                                      ? offset(input, Down::fast(point), Down::slow(point))
                                      : offset(input, Across::slow(point), Across::fast(point)));
    });
  });
  values.each_input([&]<class Input>(Input input) {
    if constexpr (Input::kAccess == Access::staged) {
      each_point(input, [&](int point, auto& value) {
        staged<Input, height, width>(Down::fast(point), Down::slow(point)) = value;
      });
    }
  });
  __syncthreads();
  values.each_input([&]<class Input>(Input input) {
    if constexpr (Input::kAccess == Access::staged) {
      each_point(input, [&](int point, auto& value) {
        value = staged<Input, height, width>(Across::slow(point), Across::fast(point));
      });
    }
  });

  values.template compute<Program>(walk.constants);
  values.each_output([&](auto output) {
    each_point(output, [&](int point, auto& value) {
      const int row = Across::slow(point);
      const int column = Across::fast(point);
      auto* to = walk.data(output) + offset(output, row, column);
      if (top + row < rows && left + column < columns) *to = value;
    });
  });
}

}  // namespace wootz::cuda
