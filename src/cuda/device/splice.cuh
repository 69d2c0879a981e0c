#pragma once

#include "cuda/device/splice_arguments.cuh"
#include "scalar/types.h"

// core/routines/splice.h. Threads follow the output, so that each store is an aligned vector.
namespace wootz::cuda::splice {

/// The word at a row and column is `read(locate(row), column)`.
template <class Word, class Index>
__forceinline__ void write_rows(const Output& output, auto locate, auto read) {
  constexpr int kLanes = 16 / sizeof(Word);
  struct Pack {
    Word words[kLanes];
  } packs[kPacks];
  const Index size = output.size;
  const Index width = output.width.extent;
  const Index start = (Index(blockIdx.x) * (kThreads * kPacks) + Index(threadIdx.x)) * kLanes;
#pragma unroll
  for (int pack = 0; pack < kPacks; ++pack) {
    const Index first = start + pack * kThreads * kLanes;
    if (first >= size) break;
    Index row = output.width.divide(first);
    Index column = first - row * width;
    auto line = locate(row);
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane > 0 && column == width) {
        column = 0;
        if (first + lane < size) line = locate(++row);
      }
      packs[pack].words[lane] = read(line, column++);
    }
  }
  // The output is a whole allocation, so its last vector may run past its last word.
#pragma unroll
  for (int pack = 0; pack < kPacks; ++pack) {
    const Index first = start + pack * kThreads * kLanes;
    if (first >= size) break;
    *reinterpret_cast<uint4*>(static_cast<Word*>(output.data) + first) =
        scalar::bit_cast<uint4>(packs[pack]);
  }
}

template <int pieces, class Index>
__forceinline__ Index offset_along(const Rebuild::Axis& axis, Index index) {
  using Wrapping = scalar::Bits<Index>;
  Wrapping offset = 0;
#pragma unroll
  for (int i = 0; i < pieces; ++i) {
    const Piece& piece = axis.pieces[i];
    if (i == 0 || index >= Index(piece.first)) {
      offset = Wrapping(piece.origin) + Wrapping(index) * Wrapping(piece.step);
    }
  }
  return offset;
}

template <class Word, class Index, int rank, int pieces>
__forceinline__ void rebuild(const Rebuild& work) {
  const Word fill = work.fill != nullptr ? *static_cast<const Word*>(work.fill) : work.fill_bits;
  const auto locate = [&](Index row) {
    Index origin = 0;
    Index signs = 0;
#pragma unroll
    for (int axis = rank - 2; axis >= 0; --axis) {
      const Divisor& extent = work.axes[axis].extent;
      const Index above = axis > 0 ? extent.divide(row) : 0;
      const Index offset =
          offset_along<pieces>(work.axes[axis], row - above * Index(extent.extent));
      origin += offset;
      signs |= offset;
      row = above;
    }
    return signs < 0 ? signs : origin;
  };
  write_rows<Word, Index>(work.output, locate, [&](Index origin, Index column) {
    const Index offset = offset_along<pieces>(work.axes[rank - 1], column);
    return (origin | offset) < 0 ? fill
                                 : __ldg(static_cast<const Word*>(work.source) + (origin + offset));
  });
}

template <class Word, class Index, int inputs>
__forceinline__ void join(const Join& work) {
  const auto locate = [](Index row) { return row; };
  write_rows<Word, Index>(work.output, locate, [&](Index row, Index column) {
    const void* data = nullptr;
    Index offset = 0;
#pragma unroll
    for (int i = 0; i < inputs; ++i) {
      const Join::Input& input = work.inputs[i];
      if (i == 0 || column >= Index(input.first)) {
        data = input.data;
        offset = row * Index(input.width) - Index(input.first);
      }
    }
    return __ldg(static_cast<const Word*>(data) + (offset + column));
  });
}

}  // namespace wootz::cuda::splice
