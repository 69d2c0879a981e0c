#pragma once

#include "cuda/device/matmul_arguments.cuh"
#include "scalar/cast.h"

// What the kernels for matrix products share: arithmetic, loads, and finding an item's matrices.
namespace wootz::cuda {

/// What products of T are summed in.
template <class T>
using Sum = scalar::If<scalar::kIsHalf<T>, float, T>;

inline complex64_t operator+(complex64_t a, complex64_t b) { return {a.re + b.re, a.im + b.im}; }
inline complex64_t operator*(float a, complex64_t b) { return {a * b.re, a * b.im}; }

inline void add_product(float& sum, float a, float b) { sum = fmaf(a, b, sum); }
inline void add_product(double& sum, double a, double b) { sum = fma(a, b, sum); }
inline void add_product(complex64_t& sum, complex64_t a, complex64_t b) {
  sum = {fmaf(a.re, b.re, fmaf(-a.im, b.im, sum.re)), fmaf(a.re, b.im, fmaf(a.im, b.re, sum.im))};
}

template <class T>
Sum<T> term(T x) {
  return scalar::cast<Sum<T>>(x);
}

/// Adds the `x` of the lane whose number differs by the bit `distance`.
template <class S>
S add_lane(S x, int distance) {
  return x +
         scalar::bit_cast<S>(__shfl_xor_sync(~0U, scalar::bit_cast<scalar::Bits<S>>(x), distance));
}

/// The elements in 16 bytes.
template <class T>
inline constexpr int kPack = 16 / sizeof(T);

template <class T, int count = kPack<T>>
struct alignas(count * sizeof(T)) Elements {
  T at[count];
};

/// A pack on its way from global memory. If it is not `aligned`, the two aligned vectors that it
/// lies in are loaded whole, so rows of any length move at the speed of aligned ones.
template <class T, bool aligned>
struct Fetch {
  /// Touches only vectors that hold one of the first `valid` elements.
  __forceinline__ void start(const T* from, int valid) {
    const auto address = reinterpret_cast<uint64_t>(from);
    skip = aligned ? 0 : static_cast<unsigned>(address) & (16 - sizeof(T));
    const auto* vectors = reinterpret_cast<const uint4*>(aligned ? address : address & ~15ULL);
    low = high = {};
    if (valid > 0) low = __ldg(vectors);
    if ((skip != 0) & (valid > static_cast<int>((16 - skip) / sizeof(T))))
      high = __ldg(vectors + 1);
  }

  /// Elements from number `valid` on are 0.
  __forceinline__ Elements<T> finish(int valid = kPack<T>) const {
    unsigned words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) words[i] = skip & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) words[i] = skip & 4 ? words[i + 1] : words[i];
    Elements<unsigned> pack;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (sizeof(T) == 2) {
        const unsigned mask = valid > 2 * i + 1 ? ~0U : valid > 2 * i ? 0xffff : 0;
        pack.at[i] = __funnelshift_r(words[i], words[i + 1], skip * 8) & mask;
      } else {
        pack.at[i] = valid > i * 4 / static_cast<int>(sizeof(T)) ? words[i] : 0;
      }
    }
    return scalar::bit_cast<Elements<T>>(pack);
  }

  uint4 low;
  uint4 high;
  unsigned skip;  ///< In bytes.
};

/// A count of what remains, where more than any block takes at a step is as good as all.
inline int remaining(int64_t count) { return static_cast<int>(min(count, int64_t{1} << 30)); }

/// The number of the matrix that `index` picks. A bad one is reported, and picks the first.
inline int64_t pick(const Picks& picks, int64_t index, Fault* fault) {
  return max(wrap_index(index, picks.count, fault), int64_t{0});
}

/// Where an item's matrices are. Without `batched`, there is one item and no picks.
template <bool batched = true>
class Item {
 public:
  __forceinline__ Item(const Gemm& gemm, int64_t number)
      : gemm_(gemm), number_(batched ? number : 0) {
    if constexpr (batched) {
      int axis = 0;
#pragma unroll 1
      for (; axis + 1 < gemm.rank; ++axis) {
        const int64_t above = number / gemm.batch[axis];
        move(axis, number - above * gemm.batch[axis]);
        number = above;
      }
      move(axis, number);
    }
  }

  template <class T>
  __forceinline__ const T* a() const {
    return factor<T>(gemm_.a, a_);
  }
  template <class T>
  __forceinline__ const T* b() const {
    return factor<T>(gemm_.b, b_);
  }
  template <class T>
  __forceinline__ T* c() const {
    return static_cast<T*>(gemm_.c.data) + c_;
  }
  template <class T>
  __forceinline__ const T* addend() const {
    return static_cast<const T*>(gemm_.addend.data) + addend_;
  }
  /// The index that picks its `b`.
  __forceinline__ int64_t index() const { return index(gemm_.b.picks, b_); }
  /// Where its sums for this block's part of k start.
  __forceinline__ int64_t part() const {
    return (blockIdx.y * (batched ? gemm_.items() : 1) + number_) * gemm_.m * gemm_.n;
  }

 private:
  __forceinline__ void move(int axis, int64_t count) {
    a_ += count * gemm_.a.batch_strides[axis];
    b_ += count * gemm_.b.batch_strides[axis];
    c_ += count * gemm_.c.batch_strides[axis];
    addend_ += count * gemm_.addend.batch_strides[axis];
  }

  static __forceinline__ int64_t index(const Picks& picks, int64_t at) {
    const int64_t word = picks.type == Picks::Type::int64
                             ? static_cast<const int64_t*>(picks.indices)[at]
                             : static_cast<const int32_t*>(picks.indices)[at];
    return picks.type == Picks::Type::uint32 ? word & 0xffffffff : word;
  }

  template <class T>
  __forceinline__ const T* factor(const Matrices& x, int64_t at) const {
    if (batched && x.picks.count != 0)
      at = pick(x.picks, index(x.picks, at), gemm_.fault) * x.picks.stride;
    return static_cast<const T*>(x.data) + at;
  }

  const Gemm& gemm_;
  int64_t number_;
  int64_t a_ = 0;
  int64_t b_ = 0;
  int64_t c_ = 0;
  int64_t addend_ = 0;
};

/// Scales a sum, adds the addend and rounds once.
template <class T>
struct Epilogue {
  using Scale = scalar::If<scalar::kIs<T, double>, double, float>;

  explicit Epilogue(const Gemm& gemm) : alpha(Scale(gemm.alpha)), beta(Scale(gemm.beta)) {}

  __forceinline__ T operator()(Sum<T> sum, const T* addend) const {
    sum = alpha * sum;
    if (beta != 0) sum = sum + beta * term(*addend);
    return scalar::cast<T>(sum);
  }

  Scale alpha;
  Scale beta;
};

/// Where one item's sums go.
template <class T>
class Results {
 public:
  template <bool batched>
  __forceinline__ Results(const Gemm& gemm, const Item<batched>& item, void* parts)
      : gemm_(gemm),
        epilogue_(gemm),
        c_(item.template c<T>()),
        addend_(item.template addend<T>()),
        part_(parts == nullptr ? nullptr : static_cast<Sum<T>*>(parts) + item.part()) {}

  /// Whether there are no parts and no addend.
  bool plain() const { return part_ == nullptr && epilogue_.beta == 0; }

  /// `plain` is a constant, which spares the tests in an unrolled loop.
  __forceinline__ void put(int64_t row, int64_t column, Sum<T> sum, bool plain = false) const {
    const auto at = [&](const Matrices& x) {
      return row * x.row_stride + column * x.column_stride;
    };
    if (plain) {
      c_[at(gemm_.c)] = scalar::cast<T>(epilogue_.alpha * sum);
    } else if (part_ != nullptr) {
      part_[row * gemm_.n + column] = sum;
    } else {
      c_[at(gemm_.c)] = epilogue_(sum, addend_ + at(gemm_.addend));
    }
  }

 private:
  const Gemm& gemm_;
  Epilogue<T> epilogue_;
  T* c_;
  const T* addend_;
  Sum<T>* part_;
};

/// Starts a copy to shared memory of `valid` elements, followed by zeros up to `count`. It has
/// arrived once a `wait_for_copies` covers it. Both addresses are aligned for all `count`.
template <int count, class T>
__forceinline__ void copy_async(T* to, const T* from, int valid = count) {
  constexpr int kBytes = count * sizeof(T);
#if __CUDA_ARCH__ >= 800
  if constexpr (kBytes >= 4) {
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
    const int bytes = valid * static_cast<int>(sizeof(T));
    if constexpr (kBytes == 16) {
      asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(address),
                   "l"(from), "r"(bytes));
    } else {
      asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], %2, %3;" ::"r"(address),
                   "l"(from), "n"(kBytes), "r"(bytes));
    }
    return;
  }
#endif
  if constexpr (kBytes == 16) {
    Fetch<T, true> fetch;
    fetch.start(from, valid);
    *reinterpret_cast<Elements<T>*>(to) = fetch.finish(valid);
  } else {
    using Bits = scalar::Bits<T>;
    *reinterpret_cast<Bits*>(to) = valid > 0 ? __ldg(reinterpret_cast<const Bits*>(from)) : Bits{0};
  }
}

/// Closes a set of copies.
inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for the whole block's copies, but for the last `pending` sets.
template <int pending>
void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
  __syncthreads();
}

template <class T>
T* shared_memory(int byte = 0) {
  extern __shared__ uint4 matmul_memory[];
  return reinterpret_cast<T*>(reinterpret_cast<char*>(matmul_memory) + byte);
}

}  // namespace wootz::cuda
