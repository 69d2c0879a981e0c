#pragma once

#include "cuda/device/walk.cuh"

// A Hadamard transform is a sum and a difference for each bit of a row's power of two, from the
// lowest, and then the small matrix. Every way of cutting that into passes gives the same bits.
namespace wootz::cuda {

/// The step for the lowest `bits` bits of the index of `count` values.
template <int count, int bits>
struct Sylvester {
  static constexpr int kCount = count;

  template <class T>
  static __forceinline__ void apply(T (&v)[count]) {
#pragma unroll
    for (int bit = 0; bit < bits; ++bit) {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        if (i >> bit & 1) continue;
        const T other = v[i + (1 << bit)];
        v[i + (1 << bit)] = v[i] - other;
        v[i] += other;
      }
    }
  }
};

/// The step for the small matrix. Each row has a set bit for each -1.
template <unsigned... rows>
struct SmallMatrix {
  static constexpr int kCount = sizeof...(rows);

  template <class T>
  static __forceinline__ void apply(T (&v)[kCount]) {
    const auto dot = [&](unsigned row) {
      T sum = 0;
#pragma unroll
      for (int j = 0; j < kCount; j += 2) {
        // Rows share these sums and differences.
        const T pair = (row >> j ^ row >> (j + 1)) & 1 ? v[j] - v[j + 1] : v[j] + v[j + 1];
        const T term = row >> j & 1 ? -pair : pair;
        sum = j == 0 ? term : sum + term;
      }
      return sum;
    };
    const T sums[] = {dot(rows)...};
#pragma unroll
    for (int i = 0; i < kCount; ++i) v[i] = sums[i];
  }
};

/// One step on values that lie 2^`shift` apart in memory, for rows too long for a block. `from` may
/// be `to`. The grid has a thread for each group of values.
template <class Step, class From, class To>
__forceinline__ void hadamard_step(const void* from, void* to, int shift, double scale) {
  const int64_t group = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t stride = int64_t{1} << shift;
  const int64_t first = (group >> shift) * Step::kCount * stride + (group & (stride - 1));
  From v[Step::kCount];
#pragma unroll
  for (int i = 0; i < Step::kCount; ++i) v[i] = static_cast<const From*>(from)[first + i * stride];
  Step::apply(v);
#pragma unroll
  for (int i = 0; i < Step::kCount; ++i) {
    static_cast<To*>(to)[first + i * stride] = scalar::cast<To>(v[i] * From(scale));
  }
}

/// A block's tile in shared memory: a run of 32 values for each thread, with 16 bytes between runs.
template <class T, int threads>
struct HadamardTile {
  static constexpr int kRun = 32;
  static constexpr int kSize = kRun * threads;

  template <int count>
  struct alignas(count * sizeof(T) < 16 ? count * sizeof(T) : 16) Values {
    T v[count];
  };

  template <int count = 1>
  static __forceinline__ Values<count>& at(unsigned i) {
    extern __shared__ uint4 words[];
    return *reinterpret_cast<Values<count>*>(reinterpret_cast<T*>(words) + i +
                                             i / kRun * (16 / sizeof(T)));
  }

  template <class Step, int shift>
  static __forceinline__ void step() {
    constexpr unsigned kStride = 1 << shift;
#pragma unroll 2
    for (unsigned group = threadIdx.x; group < kSize / Step::kCount; group += threads) {
      const unsigned first = group / kStride * Step::kCount * kStride + group % kStride;
      const auto place = [&](int i) -> T& {
        if constexpr (kStride < kRun) return at(first + i * kStride).v[0];
        return (&at(first))[i * (kStride + kStride / kRun * (16 / sizeof(T)))].v[0];
      };
      T v[Step::kCount];
#pragma unroll
      for (int i = 0; i < Step::kCount; ++i) v[i] = place(i);
      Step::apply(v);
#pragma unroll
      for (int i = 0; i < Step::kCount; ++i) place(i) = v[i];
    }
    __syncthreads();
  }

  /// The steps for bits [`done`, `bits`).
  template <int bits, int done = 0>
  static __forceinline__ void steps() {
    constexpr int kBits = bits - done < 5 ? bits - done : 5;
    if constexpr (done == 0) {
      Values<kRun> run = at<kRun>(threadIdx.x * kRun);
      Sylvester<kRun, kBits>::apply(run.v);
      at<kRun>(threadIdx.x * kRun) = run;
      __syncthreads();
    } else {
      step<Sylvester<1 << kBits, kBits>, done>();
    }
    if constexpr (done + kBits < bits) steps<bits, done + kBits>();
  }
};

/// The steps for the lowest `bits` bits, and then `Matrix` unless it is void, in one trip through
/// memory. `size` is a multiple of `lanes`, and `from` is aligned for that many.
template <class From, class To, int bits, class Matrix, int threads, int lanes>
__forceinline__ void hadamard_tiles(const void* from, void* to, int64_t size, double scale) {
  using T = scalar::Wide<From>;
  using Tile = HadamardTile<T, threads>;
  constexpr int kPacks = Tile::kRun / lanes;
  const int64_t start = int64_t{blockIdx.x} * Tile::kSize;
  const unsigned count = min(size - start, int64_t{Tile::kSize});
  const auto index = [](int pack) { return (pack * threads + threadIdx.x) * lanes; };

  using In = Pack<From, lanes>;
  Word<In> loaded[kPacks];
#pragma unroll
  for (int pack = 0; pack < kPacks; ++pack) {
    loaded[pack] = *reinterpret_cast<const Word<In>*>(static_cast<const From*>(from) + start +
                                                      min(index(pack), count - lanes));
  }
#pragma unroll
  for (int pack = 0; pack < kPacks; ++pack) {
    const In narrow = scalar::bit_cast<In>(loaded[pack]);
    typename Tile::template Values<lanes> wide;
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) wide.v[lane] = scalar::cast<T>(narrow.values[lane]);
    Tile::template at<lanes>(index(pack)) = wide;
  }
  __syncthreads();
  Tile::template steps<bits>();
  if constexpr (!scalar::kIs<Matrix, void>) Tile::template step<Matrix, bits>();

  using Out = Pack<To, lanes>;
#pragma unroll
  for (int pack = 0; pack < kPacks; ++pack) {
    const auto wide = Tile::template at<lanes>(index(pack));
    Out narrow;
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      narrow.values[lane] = scalar::cast<To>(wide.v[lane] * T(scale));
    }
    if (index(pack) >= count) break;
    *reinterpret_cast<Word<Out>*>(static_cast<To*>(to) + start + index(pack)) =
        scalar::bit_cast<Word<Out>>(narrow);
  }
}

}  // namespace wootz::cuda
