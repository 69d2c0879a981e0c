#pragma once

#include "cuda/device/matmul_warp.cuh"

// Products in tiles, whose factors pass through a ring of panels in shared memory.
namespace wootz::cuda {

/// Copies one panel after another along k, with zeros past the edges of the matrix.
template <class T, class P, int threads, bool aligned>
class PanelLoader {
 public:
  /// The matrix has `extent` rows or columns from `corner` on, and its lines are `stride` apart.
  __forceinline__ PanelLoader(const T* corner, int64_t stride, int extent)
      : from_(corner + line() * stride + place()), stride_(stride), extent_(extent) {}

  /// Starts on the next panel, of which `terms` are left. With `offsets`, line i is that much
  /// further on.
  __forceinline__ void start(T* panel, int terms, const int64_t* offsets = nullptr) {
    const int lines = P::kDeep ? extent_ : terms;
    valid_ = max(0, min(kUnit, (P::kDeep ? terms : extent_) - place()));
    // A whole panel, which is the usual case, needs no test for each line.
    const auto copy = [&](bool whole) {
      const T* from = from_;
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass, from += kLinesPerPass * stride_) {
        if (!takes(pass)) continue;
        const int at = line() + pass * kLinesPerPass;
        const T* source = offsets == nullptr ? from : from + offsets[at];
        const int valid = whole ? kUnit : at < lines ? valid_ : 0;
        if constexpr (kShifts) {
          fetches_[pass].start(source, valid);
        } else {
          copy_async<kUnit>(panel + at * P::kPitch + place(), source, valid);
        }
      }
    };
    if (lines >= P::kLines && (P::kDeep ? terms : extent_) >= P::kLength) {
      copy(true);
    } else {
      copy(false);
    }
    from_ += P::kDeep ? P::kDepth : P::kDepth * stride_;
  }

  __forceinline__ void finish(T* panel) const {
    if constexpr (kShifts) {
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        if (!takes(pass)) continue;
        T* to = panel + (line() + pass * kLinesPerPass) * P::kPitch + place();
        *reinterpret_cast<Elements<T>*>(to) = fetches_[pass].finish(P::kDeep ? valid_ : kUnit);
      }
    }
  }

 private:
  // An asynchronous copy moves at least 4 aligned bytes, so 16-bit floats go through registers.
  static constexpr bool kShifts = !aligned && sizeof(T) == 2;
  static constexpr int kUnit = aligned || kShifts ? kPack<T> : 1;
  static constexpr int kPerLine = P::kLength / kUnit;
  static constexpr int kLinesPerPass = threads / kPerLine;
  static constexpr int kPasses = (P::kLines + kLinesPerPass - 1) / kLinesPerPass;

  static int line() { return threadIdx.x / kPerLine; }
  static int place() { return threadIdx.x % kPerLine * kUnit; }
  static bool takes(int pass) {
    return (threads % kPerLine == 0 || line() < kLinesPerPass) &&
           ((pass + 1) * kLinesPerPass <= P::kLines || line() + pass * kLinesPerPass < P::kLines);
  }

  const T* from_;
  int64_t stride_;
  int extent_;
  int valid_;
  Fetch<T, false> fetches_[kShifts ? kPasses : 1];
};

/// The terms that this block sums for `item`. A bad segment is reported, and has none.
struct Terms {
  __forceinline__ Terms(const Gemm& gemm, const Parts& parts, int64_t item) {
    first = blockIdx.y * parts.depth;
    end = min(gemm.k, first + parts.depth);
    if (!gemm.segmented) return;
    first = max(first, bound(gemm, gemm.segments[2 * item]));
    end = max(first, min(end, bound(gemm, gemm.segments[2 * item + 1])));
  }

  static int64_t bound(const Gemm& gemm, int64_t index) {
    if (index >= 0 && index <= gemm.k) return index;
    report(gemm.fault, index, gemm.k);
    return 0;
  }

  int64_t first;
  int64_t end;
};

/// A block of `down` by `across` warps computes a [height, width] of the result. If `grouped`,
/// its rows are a group's, `a` is deep, and `c` is dense.
template <class T, int height, int width, int depth, int down, int across, int stages, bool a_deep,
          bool b_deep, bool aligned, bool grouped>
__forceinline__ void multiply_tiles(const Gemm& gemm, const Parts& parts,
                                    const Grouping& grouping) {
  constexpr int kThreads = 32 * down * across;
  using A = Panel<T, height, depth, a_deep>;
  using B = Panel<T, width, depth, b_deep>;
  __shared__ int64_t row_offsets[grouped ? height : 1];
  __shared__ int result_rows[grouped ? height : 1];

  const auto tiles_across = static_cast<unsigned>((gemm.n + width - 1) / width);
  const auto tiles_down = static_cast<unsigned>((gemm.m + height - 1) / height);
  const unsigned band = blockIdx.x / tiles_across;
  const unsigned item = grouped ? 0 : band / tiles_down;
  const int64_t top = grouped ? 0 : int64_t{band - item * tiles_down} * height;
  const int64_t left = int64_t{blockIdx.x - band * tiles_across} * width;
  const int columns = min(width, remaining(gemm.n - left));
  int rows = min(height, remaining(gemm.m - top));
  const T* a = static_cast<const T*>(gemm.a.data);
  const T* b = static_cast<const T*>(gemm.b.data);
  if constexpr (grouped) {
    const Group group = grouping.groups[band];
    if (group.rows == 0) return;
    rows = group.rows;
    b += group.matrix * gemm.b.picks.stride;
    if (threadIdx.x < height) {
      const int m = gemm.m;
      const int row = group.first + min(static_cast<int>(threadIdx.x), rows - 1);
      const int member = grouping.order[row / m];
      row_offsets[threadIdx.x] =
          Item<>(gemm, member).template a<T>() - a + row % m * gemm.a.row_stride;
      result_rows[threadIdx.x] = member * m + row % m;
    }
    __syncthreads();
  } else {
    const Item<> matrices(gemm, item);
    a = matrices.template a<T>() + top * gemm.a.row_stride;
    b = matrices.template b<T>();
  }

  const Terms terms(gemm, parts, item);
  PanelLoader<T, A, kThreads, aligned> a_loader(a + terms.first * gemm.a.column_stride,
                                                grouped  ? 0
                                                : a_deep ? gemm.a.row_stride
                                                         : gemm.a.column_stride,
                                                rows);
  PanelLoader<T, B, kThreads, aligned> b_loader(
      b + terms.first * gemm.b.row_stride + left * gemm.b.column_stride,
      b_deep ? gemm.b.column_stride : gemm.b.row_stride, columns);
  const int warp_top = threadIdx.x / 32 / across * (height / down);
  const int warp_left = threadIdx.x / 32 % across * (width / across);
  WarpProduct<T, A, B, height / down, width / across> product;

  // Each turn starts on one pair of panels, and multiplies the pair from `stages - 1` turns ago.
  constexpr int kAhead = (stages - 1) * depth;
  const auto panels = [](int slot) { return shared_memory<T>() + slot * (A::kSize + B::kSize); };
  const int64_t count = terms.end - terms.first;
  int slot = 0;
#pragma unroll 1
  for (int64_t at = 0; at < count + kAhead; at += depth) {
    if (at >= kAhead) wait_for_copies<stages - 2>();
    T* filling = panels(slot);
    if (at < count) {
      b_loader.start(filling + A::kSize, remaining(count - at));
      a_loader.start(filling, remaining(count - at), grouped ? row_offsets : nullptr);
    }
    commit_copies();
    slot = slot + 1 == stages ? 0 : slot + 1;
    if (at >= kAhead && warp_top < rows && warp_left < columns) {
      product.add(panels(slot) + A::offset(warp_top, 0),
                  panels(slot) + A::kSize + B::offset(warp_left, 0));
    }
    if (at < count) {
      b_loader.finish(filling + A::kSize);
      a_loader.finish(filling);
    }
  }

  constexpr int kPitch = width + 8;
  Sum<T>* sums = shared_memory<Sum<T>>();
  wait_for_copies<0>();
  product.store(sums + warp_top * kPitch + warp_left, kPitch);
  __syncthreads();
  const Results<T> results(gemm, Item(gemm, item), parts.sums);
#pragma unroll 1
  for (int column = threadIdx.x % width; column < columns; column += kThreads) {
    const auto store = [&](int row, bool plain) {
      results.put(grouped ? result_rows[row] : top + row, left + column,
                  sums[row * kPitch + column], plain);
    };
    constexpr int kStep = kThreads > width ? kThreads / width : 1;
    int row = threadIdx.x / width;
    for (; results.plain() && row + 3 * kStep < rows; row += 4 * kStep) {
#pragma unroll
      for (int i = 0; i < 4; ++i) store(row + i * kStep, true);
    }
#pragma unroll 1
    for (; row < rows; row += kStep) store(row, false);
  }
}

}  // namespace wootz::cuda
