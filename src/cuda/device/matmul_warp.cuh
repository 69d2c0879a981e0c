#pragma once

#include "cuda/device/matmul_item.cuh"

// How a warp multiplies two panels in shared memory, into a [height, width] of its registers.
namespace wootz::cuda {

/// `extent` rows of `a` or columns of `b`, by `depth` terms. It lies as it does in global memory:
/// its lines run along k if it is `deep`. A pack of padding spreads them over the banks.
template <class T, int extent, int depth, bool deep>
struct Panel {
  static constexpr bool kDeep = deep;
  static constexpr int kDepth = depth;
  static constexpr int kLines = deep ? extent : depth;
  static constexpr int kLength = deep ? depth : extent;
  static constexpr int kPitch = kLength + kPack<T>;
  static constexpr int kSize = kLines * kPitch;

  static constexpr int offset(int index, int term) {
    return deep ? index * kPitch + term : term * kPitch + index;
  }
};

/// With fused multiply-adds. The lanes form 4 rows of 8.
template <class T, class A, class B, int height, int width>
class ScalarWarp {
 public:
  __forceinline__ void add(const T* a, const T* b) {
#pragma unroll 2
    for (int at = 0; at < A::kDepth; at += kPack<T>) {
      const Left x(a + A::offset(0, at), down());
      const Right y(b + B::offset(0, at), across());
#pragma unroll
      for (int e = 0; e < kPack<T>; ++e) {
#pragma unroll
        for (int i = 0; i < height / 4; ++i) {
#pragma unroll
          for (int j = 0; j < width / 8; ++j)
            add_product(sums_[i][j], x.terms[i][e], y.terms[j][e]);
        }
      }
    }
  }

  __forceinline__ void store(Sum<T>* to, int pitch) const {
#pragma unroll
    for (int i = 0; i < height / 4; ++i) {
#pragma unroll
      for (int j = 0; j < width / 8; ++j) {
        to[Left::index(i, down()) * pitch + Right::index(j, across())] = sums_[i][j];
      }
    }
  }

 private:
  // A pack's worth of terms for each of a lane's `count` rows or columns, read as vectors.
  template <class P, int count, int lanes>
  struct Fragment {
    static constexpr int kRun = P::kDeep ? 1 : (count | kPack<T>)&-(count | kPack<T>);

    static int index(int i, int lane) { return (i / kRun * lanes + lane) * kRun + i % kRun; }

    __forceinline__ Fragment(const T* panel, int lane) {
      using Vector = Elements<T, P::kDeep ? kPack<T> : kRun>;
#pragma unroll
      for (int i = 0; i < count; ++i) {
#pragma unroll
        for (int e = 0; e < kPack<T>; ++e) {
          const Vector vector = *reinterpret_cast<const Vector*>(
              panel + P::offset(index(i - i % kRun, lane), P::kDeep ? 0 : e));
          terms[i][e] = term(vector.at[P::kDeep ? e : i % kRun]);
        }
      }
    }

    Sum<T> terms[count][kPack<T>];
  };
  using Left = Fragment<A, height / 4, 4>;
  using Right = Fragment<B, width / 8, 8>;

  static int down() { return threadIdx.x % 32 / 8; }
  static int across() { return threadIdx.x % 8; }

  Sum<T> sums_[height / 4][width / 8] = {};
};

/// With tensor cores, for 16-bit floats from compute capability 8.0 on.
template <class T, class A, class B, int height, int width>
class TensorWarp {
 public:
  __forceinline__ void add(const T* a, const T* b) {
#pragma unroll
    for (int at = 0; at < A::kDepth; at += 16) {
      uint4 x[height / 16];
#pragma unroll
      for (int i = 0; i < height / 16; ++i) x[i] = square<A>(a + A::offset(16 * i, at));
#pragma unroll
      for (int j = 0; j < width / 16; ++j) {
        const uint4 y = square<B>(b + B::offset(16 * j, at));
#pragma unroll
        for (int i = 0; i < height / 16; ++i) {
          multiply(sums_[i][2 * j], x[i], y.x, y.z);
          multiply(sums_[i][2 * j + 1], x[i], y.y, y.w);
        }
      }
    }
  }

  __forceinline__ void store(float* to, int pitch) const {
    to += threadIdx.x % 32 / 4 * pitch + threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < height / 8; ++i) {
#pragma unroll
      for (int j = 0; j < width / 8; ++j) {
        const float* pair = sums_[i / 2][j] + i % 2 * 2;
        *reinterpret_cast<Elements<float, 2>*>(to + 8 * (i * pitch + j)) = {pair[0], pair[1]};
      }
    }
  }

 private:
  // 16 rows or columns by 16 terms, as four 8 by 8: `x` and `y` hold the first 8 terms.
  template <class P>
  static __forceinline__ uint4 square(const T* corner) {
    const int lane = threadIdx.x % 32;
    const T* line = corner + P::offset(lane & 8, lane / 16 * 8) + lane % 8 * P::kPitch;
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(line));
    uint4 x;
    if constexpr (P::kDeep) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)
                   : "r"(address));
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)
                   : "r"(address));
    }
    return x;
  }

  static __forceinline__ void multiply(float (&c)[4], uint4 a, unsigned b0, unsigned b1) {
#define WOOTZ_MMA(type)                                                          \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type            \
               ".f32 "                                                           \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                  \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))
    if constexpr (scalar::kIs<T, float16_t>) {
      WOOTZ_MMA("f16");
    } else {
      WOOTZ_MMA("bf16");
    }
#undef WOOTZ_MMA
  }

  float sums_[height / 16][width / 8][4] = {};
};

template <class T, class A, class B, int height, int width>
using WarpProduct =
    scalar::If<scalar::kIsHalf<T> && __CUDA_ARCH__ >= 800, TensorWarp<T, A, B, height, width>,
               ScalarWarp<T, A, B, height, width>>;

}  // namespace wootz::cuda
