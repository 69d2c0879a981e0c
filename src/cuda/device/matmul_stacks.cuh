#pragma once

#include "cuda/device/matmul_item.cuh"

// Batches of small products, many to a block. All traffic to global memory is coalesced.
namespace wootz::cuda {

/// Hides how a global pointer was made, so that indexing it is one instruction.
template <class T>
__forceinline__ T* settled(T* pointer) {
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// A thread's share of a sweep.
struct SweepStart {
  __forceinline__ explicit SweepStart(const Sweep& sweep) {
    const int above = sweep.length.divide(static_cast<int>(threadIdx.x));
    place = threadIdx.x - above * static_cast<int>(sweep.length.extent);
    item = sweep.lines_per_pass.divide(above);
    line = above - item * static_cast<int>(sweep.lines_per_pass.extent);
    if (item >= sweep.items_per_pass) line = sweep.lines;
  }

  __forceinline__ int offset(const Sweep::Steps& steps) const {
    return item * steps.item + line * steps.line + place * steps.place;
  }

  int item;
  int line;
  int place;
};

/// An element's offsets: in global memory, in shared memory, and in the addend.
struct Offsets {
  int global;
  int shared;
  int addend;
};

/// Calls `store(offsets, load(offsets))` for each of this thread's elements, with `run` loads
/// ahead.
template <int run>
__forceinline__ void each_element(const Sweep& sweep, int items, const Sweep::Steps& addend,
                                  auto load, auto store) {
  SweepStart start(sweep);
  if (start.line >= sweep.lines) return;
  // A pass covers several items or several lines of one, and the inner loop runs over those.
  const int lines_per_pass = static_cast<int>(sweep.lines_per_pass.extent);
  const bool whole = lines_per_pass == sweep.lines;
  const int stride = whole ? sweep.items_per_pass : lines_per_pass;
  const auto step = [&](const Sweep::Steps& steps) {
    return stride * (whole ? steps.item : steps.line);
  };
  const Offsets steps{step(sweep.global), step(sweep.shared), step(addend)};
  const auto advance = [&](Offsets& x) {
    x = {x.global + steps.global, x.shared + steps.shared, x.addend + steps.addend};
  };
#pragma unroll 1
  for (int round = whole ? 1 : items; round > 0; --round, ++start.item) {
    Offsets from{start.offset(sweep.global), start.offset(sweep.shared), start.offset(addend)};
    Offsets to = from;
#pragma unroll 1
    for (int left = whole ? items - start.item : sweep.lines - start.line; left > 0;
         left -= run * stride) {
      decltype(load(from)) values[run];
#pragma unroll
      for (int i = 0; i < run; ++i, advance(from)) {
        if (i * stride < left) values[i] = load(from);
      }
#pragma unroll
      for (int i = 0; i < run; ++i, advance(to)) {
        if (i * stride < left) store(to, values[i]);
      }
    }
  }
}

template <class T>
__forceinline__ void stage(T* to, const Matrices& from, const Sweep& sweep, int64_t first,
                           int items) {
  const T* data = settled(static_cast<const T*>(from.data) + first * sweep.global.item);
  if (sweep.global.item == 0) items = 1;
  if constexpr (sizeof(T) == 2) {
    each_element<8>(
        sweep, items, {},
        [&](Offsets at) { return __ldg(reinterpret_cast<const uint16_t*>(data) + at.global); },
        [&](Offsets at, uint16_t bits) { to[at.shared] = {bits}; });
  } else {
    each_element<4>(
        sweep, items, {}, [&](Offsets at) { return at.global; },
        [&](Offsets at, int global) { copy_async<1>(to + at.shared, data + global); });
  }
}

/// A thread computes `rows` rows by 4 columns of one product at a time.
template <class T, int rows>
__forceinline__ void multiply_stacks(const Gemm& gemm, const Stacks& stacks) {
  const int64_t first = int64_t{blockIdx.x} * stacks.items;
  const int items = min(stacks.items, remaining(gemm.batch[0] - first));
  T* a = shared_memory<T>();
  T* b = shared_memory<T>(stacks.b_start);
  Sum<T>* c = shared_memory<Sum<T>>(stacks.c_start);
  stage(a, gemm.a, stacks.a, first, items);
  stage(b, gemm.b, stacks.b, first, items);
  commit_copies();
  wait_for_copies<0>();

  const int m = gemm.m;
  const int n = gemm.n;
  const int k = gemm.k;
  const int down = stacks.down.extent;
  const int across = stacks.across.extent;
#pragma unroll 1
  for (int task = threadIdx.x; task < items * down * across; task += kMatmulThreads) {
    const int above = stacks.across.divide(task);
    const int column = (task - above * across) * 4;
    const int item = stacks.down.divide(above);
    const int row = above - item * down;
    const T* left[rows];
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      left[i] = a + item * stacks.a.shared.item + min(row + i * down, m - 1) * stacks.a_pitch;
    }
    const T* right = b + item * stacks.b.shared.item + column;
    Sum<T> sums[rows][4] = {};
#pragma unroll 4
    for (int at = 0; at < k; ++at, right += stacks.b_pitch) {
      const auto y = *reinterpret_cast<const Elements<T, 4>*>(right);
#pragma unroll
      for (int i = 0; i < rows; ++i) {
#pragma unroll
        for (int j = 0; j < 4; ++j) add_product(sums[i][j], term(left[i][at]), term(y.at[j]));
      }
    }
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      Sum<T>* to = c + (item * m + row + i * down) * n + column;
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        if (row + i * down < m && column + j < n) to[j] = sums[i][j];
      }
    }
  }
  __syncthreads();

  const Matrices& addend = gemm.addend;
  const T* addends = static_cast<const T*>(addend.data) + first * addend.batch_strides[0];
  T* results = settled(static_cast<T*>(gemm.c.data) + first * gemm.c.batch_strides[0]);
  const Epilogue<T> epilogue(gemm);
  const auto store = [&](Offsets at, T x) { results[at.global] = x; };
  if (epilogue.beta == 0) {
    each_element<4>(
        stacks.c, items, {}, [&](Offsets at) { return epilogue(c[at.shared], nullptr); }, store);
  } else {
    each_element<4>(
        stacks.c, items, stacks.addend,
        [&](Offsets at) { return epilogue(c[at.shared], addends + at.addend); }, store);
  }
}

}  // namespace wootz::cuda
