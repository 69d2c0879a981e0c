#pragma once

#include "cuda/device/factor_numbers.cuh"

// The threads that factor one matrix of a batch: a whole block, or one thread alone. Each method is
// written once for both. For a thread alone the sizes are constants, so its loops unroll.
//
// Whatever takes a team expects that its operands are visible to all of it, and leaves them so.
namespace wootz::cuda::factoring {

template <class T>
struct View {
  T& operator()(int i, int j) const { return data[i * down + j * across]; }
  View from(int i, int j) const { return {&(*this)(i, j), down, across}; }
  View transposed() const { return {data, across, down}; }

  T* data;
  int down;
  int across;
};

enum class Room { thread, block, global };

template <class Element, Room kRoom>
class Team {
 public:
  using T = Element;
  static constexpr bool kAlone = kRoom == Room::thread;
  static constexpr int kLanes = kAlone ? 1 : 32;
  /// How many rows or columns a warp takes at once, so that their latencies overlap.
  static constexpr int kGroup = kAlone ? 1 : 4;

  __forceinline__ explicit Team(const Batch& batch) : batch(batch) {
    extern __shared__ __align__(16) char shared[];
    if constexpr (kAlone) {
      // Threads beyond the batch repeat its last matrix.
      index = min(first() + threadIdx.x, batch.count - 1);
      space_ = reinterpret_cast<T*>(shared) + threadIdx.x * batch.size;
    } else if constexpr (kRoom == Room::block) {
      index = blockIdx.x;
      space_ = reinterpret_cast<T*>(shared);
    } else {
      index = blockIdx.x;
      space_ = static_cast<T*>(batch.workspaces) + (index * gridDim.y + blockIdx.y) * batch.size;
    }
  }

  static int thread() { return kAlone ? 0 : threadIdx.x; }
  static int threads() { return kAlone ? 1 : blockDim.x; }
  static int lane() { return thread() % kLanes; }
  static int warp() { return thread() / kLanes; }
  static int warps() { return threads() / kLanes; }

  static void sync() {
    if constexpr (!kAlone) __syncthreads();
  }
  static void sync_warp() {
    if constexpr (!kAlone) __syncwarp();
  }
  /// Also a barrier.
  static bool any(bool holds) { return kAlone ? holds : __syncthreads_or(holds); }

  /// Over the warp. Every lane gets the same bits.
  template <class U>
  static U sum(U x) {
    if constexpr (kComplex<U>) {
      return {sum(x.re), sum(x.im)};
    } else {
      for (int step = kLanes / 2; step > 0; step /= 2) x += __shfl_xor_sync(~0U, x, step);
      return x;
    }
  }

  /// Over the warp.
  template <class Unsigned>
  static Unsigned greatest(Unsigned x) {
#if __CUDA_ARCH__ >= 800
    if constexpr (!kAlone && sizeof(x) == 4) return __reduce_max_sync(~0U, x);
#endif
    for (int step = kLanes / 2; step > 0; step /= 2) x = max(x, __shfl_xor_sync(~0U, x, step));
    return x;
  }

  /// The first position in [begin, end) with the greatest unsigned key. Each warp finds it anew.
  template <class Key>
  __forceinline__ static int best(int begin, int end, Key key) {
    decltype(key(0)) top = 0;
    int where = begin;
    for (int i = begin + lane(); i < end; i += kLanes) {
      const auto next = key(i);
      where = next > top ? i : where;
      top = max(top, next);
    }
    return ~greatest(top == greatest(top) ? ~static_cast<unsigned>(where) : 0U);
  }

  /// Shares out positions among the threads, with no barrier.
  template <class Visit>
  __forceinline__ static void each(int begin, int end, Visit visit) {
    for (int i = begin + thread(); i < end; i += threads()) visit(i);
  }

  template <class Visit>
  __forceinline__ static void each_cell(int rows, int columns, Visit visit) {
    for (int i = warp(); i < rows; i += warps()) {
      for (int j = lane(); j < columns; j += kLanes) visit(i, j);
    }
  }

  View<T> by_rows() const { return {space_, batch.pitch, 1}; }
  View<T> by_columns() const { return {space_, 1, batch.pitch}; }
  /// The lists have as many elements as the matrix's shorter side.
  template <class U = T>
  U* list(int which) const {
    return reinterpret_cast<U*>(space_ + batch.lists + which * min(batch.m, batch.n));
  }

  /// This matrix's part of a result that has `length` elements for each.
  template <class U = T>
  U* result(int which, long long length) const {
    return static_cast<U*>(batch.results[which]) + index * length;
  }

  void refuse(Defect defect) const { factoring::refuse(batch.fault, index, defect); }

  /// Fills `to` from row-major matrices that are `width` wide. Every thread of the block calls it.
  __forceinline__ void load(View<T> to, const T* from, int rows, int columns, int width,
                            Part part = Part::all) const {
    transfer(to, rows, columns, width, [&](T& cell, long long position, int i, int j, bool) {
      cell = within(part, i, j) ? read(from + position) : T(0);
    });
  }

  __forceinline__ void load(View<T> to, Part part = Part::all) const {
    load(to, static_cast<const T*>(batch.a), batch.m, batch.n, batch.n, part);
  }

  /// The reverse, of `value(cell, row, column)`.
  template <class U, class Value>
  __forceinline__ void store(U* to, View<T> from, int rows, int columns, int width,
                             Value value) const {
    transfer(from, rows, columns, width, [&](T& cell, long long position, int i, int j, bool real) {
      if (real) to[position] = value(cell, i, j);
    });
  }

  __forceinline__ void store(int which, View<T> from, int rows, int columns,
                             Part part = Part::all) const {
    store(static_cast<T*>(batch.results[which]), from, rows, columns, columns,
          [&](T cell, int i, int j) { return within(part, i, j) ? cell : T(0); });
  }

  const Batch& batch;
  long long index;

 private:
  static long long first() { return static_cast<long long>(blockIdx.x) * blockDim.x; }

  static T read(const T* address) {
    if constexpr (kComplex<T>) {
      const float2 parts = __ldg(reinterpret_cast<const float2*>(address));
      return {parts.x, parts.y};
    } else {
      return __ldg(address);
    }
  }

  // Neighbouring threads take neighbouring elements, so those that work alone serve each other.
  template <class Visit>
  __forceinline__ void transfer(View<T> view, int rows, int columns, int width, Visit visit) const {
    const unsigned cells = rows * columns;
    if constexpr (kAlone) {
      __syncthreads();
      const int last = min(batch.count - 1 - first(), static_cast<long long>(blockDim.x));
      T* const origin = view.data - threadIdx.x * batch.size;
#pragma unroll(36)
      for (unsigned step = 0; step < cells; ++step) {
        const unsigned flat = step * blockDim.x + threadIdx.x;
        const int owner = flat / cells;
        const int cell = flat % cells;
        const int i = cell / columns;
        const int j = cell % columns;
        visit(origin[owner * batch.size + i * view.down + j * view.across],
              first() * cells + (min(owner, last) * cells + cell), i, j, owner <= last);
      }
    } else {
#pragma unroll 4
      for (unsigned cell = threadIdx.x; cell < cells; cell += blockDim.x) {
        const int i = cell / columns;
        const int j = cell % columns;
        visit(view(i, j), (index * rows + i) * width + j, i, j, true);
      }
    }
    __syncthreads();
  }

  T* space_;
};

}  // namespace wootz::cuda::factoring
