#pragma once

#include "cuda/device/factor_numbers.cuh"

// A cluster of blocks that holds a tall, narrow panel in its registers, a row or a few to a thread.
namespace wootz::cuda::factoring {

/// Gives every block a message of kLength elements from each. Blocks write into each other's shared
/// memory, which takes a fraction of the time of a flag in global memory. It must be `__shared__`,
/// and a `__syncthreads` must part any two exchanges.
template <class T, int kLength, int kBlocks>
class Exchange {
 public:
  using Messages = T[kBlocks][kLength];

  void open() {
    if constexpr (kBlocks > 1) {
      if (threadIdx.x < 2) {
        asm volatile(
            "mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(address(&arrivals_[threadIdx.x])));
        asm volatile("fence.mbarrier_init.release.cluster;");
      }
      close();
    }
  }

  /// No block may end while others write to it.
  void close() {
    if constexpr (kBlocks > 1) {
      __syncwarp();
      asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
    }
  }

  /// Whether this warp will be asked for the block's message.
  static bool sends() { return threadIdx.x / 32 < kBlocks; }

  /// `element(j)` is of this block's message, and `step` counts the exchanges from 0.
  template <class Element>
  __forceinline__ const Messages& share(int step, Element element) {
    Messages& inbox = inboxes_[step % 2];
    const unsigned arrivals = address(&arrivals_[step % 2]);
    for (int to = threadIdx.x / 32; to < kBlocks; to += blockDim.x / 32) {
      for (int j = threadIdx.x % 32; j < kLength; j += 32) {
        if constexpr (kBlocks > 1) {
          send(within_block(to, address(&inbox[blockIdx.x][j])), element(j),
               within_block(to, arrivals));
        } else {
          inbox[0][j] = element(j);
        }
      }
    }
    if constexpr (kBlocks > 1) {
      await(arrivals, step / 2 % 2);
    } else {
      __syncthreads();
    }
    return inbox;
  }

 private:
  static unsigned address(const void* shared) { return __cvta_generic_to_shared(shared); }

  static unsigned within_block(int block, unsigned local) {
    unsigned remote;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(local), "r"(block));
    return remote;
  }

  static void send(unsigned to, T value, unsigned arrivals) {
    if constexpr (sizeof(T) == 4) {
      asm volatile(
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(
              to),
          "r"(bits(value)), "r"(arrivals)
          : "memory");
    } else {
      asm volatile(
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];" ::"r"(
              to),
          "l"(scalar::bit_cast<unsigned long long>(value)), "r"(arrivals)
          : "memory");
    }
  }

  static void await(unsigned arrivals, int phase) {
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(arrivals),
                   "n"(sizeof(Messages))
                   : "memory");
    }
    for (int done = 0; done == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, "
          "0, p; }"
          : "=r"(done)
          : "r"(arrivals), "r"(phase)
          : "memory");
    }
    __syncwarp();
  }

  alignas(16) Messages inboxes_[2];
  unsigned long long arrivals_[2];
};

/// Moves the rows of a warp's threads between their registers and a panel, through a tile of
/// dynamic shared memory, so that each access to the panel is dense. Cells outside the panel are
/// zeros.
template <class T, int kWidth>
class RowMover {
 public:
  explicit RowMover(const Panel& panel) : panel_(panel) {
    extern __shared__ __align__(16) char shared[];
    tile_ = reinterpret_cast<T(*)[kWidth + 1]>(shared) + threadIdx.x / 32 * 32;
  }

  /// The warp's rows are consecutive.
  __forceinline__ void load(T (&cells)[kWidth], int row) const {
    const T* const from = static_cast<const T*>(panel_.a) + column_;
#pragma unroll
    for (int step = 0; step < kWidth; ++step) {
      const int i = row - lane_ + owner(step);
      cells[step] = i < panel_.rows && column_ < panel_.columns ? from[i * panel_.pitch] : T(0);
    }
    __syncwarp();
#pragma unroll
    for (int step = 0; step < kWidth; ++step) tile_[owner(step)][column_] = cells[step];
    __syncwarp();
#pragma unroll
    for (int j = 0; j < kWidth; ++j) cells[j] = tile_[lane_][j];
  }

  __forceinline__ void store(void* to, long long pitch, const T (&cells)[kWidth], int row) const {
    __syncwarp();
#pragma unroll
    for (int j = 0; j < kWidth; ++j) tile_[lane_][j] = cells[j];
    __syncwarp();
#pragma unroll 8
    for (int step = 0; step < kWidth; ++step) {
      const int i = __shfl_sync(~0U, row, owner(step));
      const T cell = tile_[owner(step)][column_];
      if (i < panel_.rows && column_ < panel_.columns)
        static_cast<T*>(to)[i * pitch + column_] = cell;
    }
  }

 private:
  int owner(int step) const { return step * (32 / kWidth) + lane_ / kWidth; }

  const Panel& panel_;
  T (*tile_)[kWidth + 1];
  int lane_ = threadIdx.x % 32;
  int column_ = threadIdx.x % kWidth;
};

/// Moves a row's first cell to its end. So the column in hand is always the first, and a loop over
/// columns indexes no registers.
template <class T, int kWidth>
__forceinline__ void turn(T (&cells)[kWidth]) {
  const T first = cells[0];
#pragma unroll
  for (int j = 1; j < kWidth; ++j) cells[j - 1] = cells[j];
  cells[kWidth - 1] = first;
}

/// cells += factor weights, and then a turn, in which the first cell becomes `last`.
template <class T, int kWidth>
__forceinline__ void update_and_turn(T (&cells)[kWidth], T factor, const T* weights, T last) {
  struct alignas(16) Row {
    T at[kWidth];
  };
  const Row& row = *reinterpret_cast<const Row*>(weights);
#pragma unroll
  for (int j = 1; j < kWidth; ++j) cells[j - 1] = mad(factor, row.at[j], cells[j]);
  cells[kWidth - 1] = last;
}

}  // namespace wootz::cuda::factoring
