#pragma once

#include "cuda/device/row_layout.cuh"
#include "cuda/device/walk.cuh"

// Which points a thread of the row kernel has, and how it reaches memory at them.
namespace wootz::cuda {

/// A thread's share of a row: `steps` packs of `lanes` points, from `first` on and `stride` apart.
/// A thread beyond the last row has no steps, but still joins in shuffles and barriers.
/// `team` is the number of threads in a section, 1 or 32, or else 0.
template <class IndexType, int lanes, int max_steps, int team, bool split>
struct RowShare {
  using Index = IndexType;
  static constexpr int kLanes = lanes;
  static constexpr int kSteps = max_steps;
  static constexpr int kTeam = team;
  static constexpr bool kSplit = split;

  __forceinline__ RowShare(const RowLayout& layout, int turn) : layout(layout) {
    const int bits = team == 1 ? 0 : layout.thread_bits;
    const int depth = blockDim.x >> bits;
    const Index block = split ? blockIdx.x / layout.parts : blockIdx.x;
    part = split ? blockIdx.x % layout.parts : 0;
    threads = 1 << bits;
    rank = threadIdx.x & (threads - 1);
    row_in_block = turn * depth + (threadIdx.x >> bits);
    row = block * (depth * layout.turns) + row_in_block;
    const bool active = row < Index(layout.rows);
    if (!active) row = 0;
    leads = active && rank == 0 && (!split || part == layout.parts - 1);
    const int begin = team == 32 ? ((part * threads + rank) >> 5) * layout.section_length : 0;
    const int end = team == 32 ? min(layout.length, begin + layout.section_length) : layout.length;
    first = begin + (rank & 31) * lanes;
    stride = (team == 32 ? 32 : threads) * lanes;
    const int left = active ? max(0, end - first + stride - 1) : 0;
    steps = unsigned(left) / lanes >> (team == 32 ? 5 : bits);
  }

  /// Takes the steps in groups, which may run past `steps`, through each visitor in turn.
  __forceinline__ void each_step(auto... visitors) const {
    constexpr int kGroup = (team == 32 ? 8 : 4) / lanes;
#pragma unroll
    for (int group = 0; group < kSteps; group += kGroup) {
      if (group > 0 && group >= steps) break;
      const auto visit = [&](auto visitor) {
#pragma unroll
        for (int step = group; step < group + kGroup; ++step) visitor(step);
      };
      (visit(visitors), ...);
    }
  }

  const RowLayout& layout;
  Index row;
  int row_in_block, part, threads, rank, first, stride, steps;
  bool leads;  ///< Whether it stores the values that there are one of in the row.
};

extern __shared__ uint4 staging[];

struct TwoVectors {
  uint4 halves[2];
};

/// An operand over [rows, length]. With no column axes, it has one element for each row.
///
/// Threads that read short rows directly would each touch sectors of their own. So a block moves
/// its rows of a `staged` operand, which is dense, through shared memory as aligned vectors.
template <class T, Access access, int row_rank, int column_rank>
struct RowView {
  template <class Share>
  __forceinline__ T load_one(const Share& share) const {
    return read(moved(data, offset<0, row_rank>(share.row)));
  }

  template <class Share>
  __forceinline__ void store_one(const Share& share, T value) const {
    if (share.leads) data[share.row] = value;
  }

  /// A thread's way to its packs.
  template <class Share>
  struct Cursor {
    using Index = typename Share::Index;
    using Values = Pack<T, Share::kLanes>;
    using Vector = scalar::If<sizeof(Values) == 32, TwoVectors, Word<Values>>;

    __forceinline__ Cursor(const RowView& view, const Share& share) : view(view), share(share) {
      if constexpr (access == Access::staged) {
        origin = reinterpret_cast<T*>(staging + view.staged_at) +
                 (share.row_in_block * share.layout.length + share.first);
      } else {
        const Index first = column_rank == 1 ? share.first * column_stride() : 0;
        origin = moved(view.data, view.template offset<0, row_rank>(share.row) + first);
        // The compiler would otherwise work it out again under each step's condition.
        asm volatile("" : "+l"(origin));
        if constexpr (access != Access::position) __builtin_assume(__isGlobal(origin));
      }
    }

    /// Zeros, past the thread's last step.
    __forceinline__ Values pack(int step) const {
      if constexpr (kVectors) {
        const auto* vector = reinterpret_cast<const Vector*>(address(step, 0));
        return scalar::bit_cast<Values>(step < share.steps ? *vector : Vector{});
      } else {
        Values pack{};
#pragma unroll
        for (int lane = 0; lane < Share::kLanes; ++lane) {
          if (step < share.steps) pack.values[lane] = read(address(step, lane));
        }
        return pack;
      }
    }

    __forceinline__ void store(int step, const Values& pack) const {
      if (step >= share.steps) return;
      if constexpr (kVectors) {
        *reinterpret_cast<Vector*>(address(step, 0)) = scalar::bit_cast<Vector>(pack);
      } else {
#pragma unroll
        for (int lane = 0; lane < Share::kLanes; ++lane) *address(step, lane) = pack.values[lane];
      }
    }

    /// Asks L2 for the warp's section of a later row, a line to a thread. Blocks that wait for
    /// each other then leave memory no idle time.
    __forceinline__ void prefetch() const {
      const RowLayout& layout = share.layout;
      if (access != Access::row || column_rank > 1 || share.row + layout.rows_ahead >= layout.rows)
        return;
      const int lane = share.rank & 31;
      const int line = lane * int(128 / sizeof(T));
      const int column = share.first - lane * Share::kLanes + line;
      if (line >= layout.section_length || column >= layout.length) return;
      const Index row = view.template offset<0, row_rank>(share.row + Index(layout.rows_ahead));
      asm volatile("prefetch.global.L2 [%0];" ::"l"(view.data + row + column));
    }

    __forceinline__ Index column_stride() const {
      return kVectors ? 1 : Index(view.axes[row_rank].stride);
    }

    __forceinline__ T* address(int step, int lane) const {
      const Index column = step * share.stride + lane;
      if constexpr (column_rank == 1)
        return moved(origin, column * column_stride());
      else
        return moved(origin, view.template offset<row_rank, column_rank>(share.first + column));
    }

    const RowView& view;
    const Share& share;
    T* origin;
  };

  template <class Share>
  __forceinline__ Cursor<Share> at(const Share& share) const {
    return {*this, share};
  }

  /// Starts to copy the block's rows. The last vector never leaves its allocation.
  __forceinline__ void stage_in(const RowLayout& layout) const {
    const auto [memory, count] = block_rows(layout);
    const auto* from = reinterpret_cast<const uint4*>(memory);
    uint4* to = staging + staged_at;
    for (int i = threadIdx.x; i * kPerVector < count; i += blockDim.x) {
#if __CUDA_ARCH__ >= 800
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                       unsigned(__cvta_generic_to_shared(to + i))),
                   "l"(__cvta_generic_to_global(from + i)));
#else
      to[i] = from[i];
#endif
    }
  }

  __forceinline__ void stage_out(const RowLayout& layout) const {
    const auto [memory, count] = block_rows(layout);
    const uint4* from = staging + staged_at;
    for (int i = threadIdx.x; i < count / kPerVector; i += blockDim.x) {
      reinterpret_cast<uint4*>(memory)[i] = from[i];
    }
    const int last = count / kPerVector * kPerVector + threadIdx.x;
    if (last < count) memory[last] = reinterpret_cast<const T*>(from)[last];
  }

  T* data;
  int64_t staged_at;  ///< In `staging`.
  struct {
    Divisor size;
    int64_t stride;
  } axes[row_rank + column_rank];  ///< Those of rows and then of columns, each innermost first.

 private:
  static constexpr int kPerVector = sizeof(uint4) / sizeof(T);

  static constexpr bool kVectors = access == Access::row || access == Access::staged;

  // The pointer of a position is not an address, but the value itself.
  static __forceinline__ T* moved(T* pointer, auto elements) {
    if constexpr (access != Access::position) return pointer + elements;
    return reinterpret_cast<T*>(reinterpret_cast<int64_t>(pointer) + elements);
  }
  static __forceinline__ T read(const T* pointer) {
    if constexpr (access == Access::position)
      return reinterpret_cast<int64_t>(pointer);
    else
      return *pointer;
  }

  template <int first, int count, class Index>
  __forceinline__ Index offset(Index index) const {
    Index sum = 0;
#pragma unroll
    for (int axis = first; axis < first + count - 1; ++axis) {
      const Index above = axes[axis].size.divide(index);
      sum += (index - above * Index(axes[axis].size.extent)) * Index(axes[axis].stride);
      index = above;
    }
    return sum + index * Index(axes[first + count - 1].stride);
  }

  struct Span {
    T* memory;
    int count;
  };

  __forceinline__ Span block_rows(const RowLayout& layout) const {
    const long long rows = (blockDim.x >> layout.thread_bits) * layout.turns;
    const long long first = blockIdx.x * rows;
    return {data + first * layout.length, int(min(rows, layout.rows - first)) * layout.length};
  }
};

/// Waits for the whole block's calls of `stage_in`.
__forceinline__ void await_staging() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

}  // namespace wootz::cuda
