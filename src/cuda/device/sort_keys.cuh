#pragma once

#include "cuda/device/sort_arguments.cuh"
#include "scalar/order.h"

// How the sort kernels see elements: as bits, their keys, and rows of aligned vectors.
namespace wootz::cuda::sort {

using order::Encoding;
using scalar::If;

inline constexpr uint32_t kAllLanes = ~0U;

extern __shared__ uint4 dynamic_shared[];

/// All ones, which the compiler cannot see. Arithmetic with it is not rewritten into logic, so it
/// runs beside the integer unit that bounds these kernels, or fused with a minimum.
__device__ inline uint32_t opaque_ones() {
  uint32_t ones = kAllLanes;
  asm("{ .reg .b32 up, down; mov.u32 up, %%lanemask_gt; mov.u32 down, %%lanemask_le;"
      "  or.b32 %0, up, down; }"
      : "=r"(ones));
  return ones;
}

/// A global pointer that the compiler keeps whole, so that indexing it takes one instruction.
template <class T>
__device__ T* pinned(T* pointer) {
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// The order of scalar/order.h for one dtype.
template <class Storage, Encoding encoding>
struct Order {
  using Bits = Storage;
  /// The same order on keys.
  using OfKeys = Order<Bits, Encoding::unsigned_integer>;

  static constexpr bool kIntegral = order::is_integral(encoding);
  static constexpr bool kComplex = encoding == Encoding::complex;
  /// An element whose key is all ones.
  static constexpr Bits kLargest =
      kComplex ? order::kLast<Bits> : order::bits_of(order::kLast<Bits>, encoding);
  /// The one element that no other precedes or ties with.
  static constexpr Bits kSmallest =
      static_cast<Bits>(kIntegral  ? order::bits_of(Bits{0}, encoding)
                        : kComplex ? 0xFF800000FF800000
                                   : order::kSign<Bits> | order::infinity<Bits>(encoding));

  static __device__ Bits key(Bits bits) {
    if constexpr (encoding == Encoding::bfloat ||
                  (encoding == Encoding::ieee && sizeof(Bits) == 4)) {
      // order::float_key in a third of the integer instructions, which bound these kernels:
      // adding zero turns -0.0 into 0.0, and every NaN into 0x7FFFFFFF.
      constexpr int kPadding = 32 - 8 * sizeof(Bits);
      const uint32_t x = __float_as_uint(__fadd_rn(__uint_as_float(uint32_t{bits} << kPadding), 0));
      const auto negative = static_cast<uint32_t>(static_cast<int32_t>(x) >> 31);
      return static_cast<Bits>(((x ^ (negative | order::kSign<uint32_t>)) - negative) >> kPadding);
    } else {
      return order::key_of(bits, encoding);
    }
  }

  static __device__ Bits bits(Bits key) { return order::bits_of(key, encoding); }
};

template <class Bits>
struct alignas(kVectorBytes) Vector {
  static constexpr int kSize = kVectorBytes / sizeof(Bits);
  Bits elements[kSize];
};

/// A row as aligned vectors. It is padded in front to the first boundary, and endlessly behind.
template <class Bits, Bits padding>
class PaddedRow {
 public:
  __device__ PaddedRow(const void* input, int64_t row, int64_t length)
      : data_(static_cast<const Bits*>(input) + row * length), length_(length) {}

  __device__ Vector<Bits> operator[](int64_t index) const {
    constexpr int kSize = Vector<Bits>::kSize;
    const int head = reinterpret_cast<uint64_t>(data_) % kVectorBytes / sizeof(Bits);
    const int64_t start = index * kSize - head;
    uint4 whole;
    if (start >= 0 && start + kSize <= length_) {
      whole = *reinterpret_cast<const uint4*>(data_ + start);
    } else {
      Vector<Bits> edge;
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        edge.elements[i] = start + i >= 0 && start + i < length_ ? data_[start + i] : padding;
      }
      whole = scalar::bit_cast<uint4>(edge);
    }
    return scalar::bit_cast<Vector<Bits>>(whole);
  }

 private:
  const Bits* data_;
  int64_t length_;
};

/// Calls `visit` with each key of this block's chunk, and with the last key for its padding.
template <class O, class Visit>
__device__ void for_each_key(const Chunks& chunks, Visit visit) {
  using Bits = typename O::Bits;
  const PaddedRow<Bits, O::kLargest> row(chunks.input, blockIdx.x / chunks.count, chunks.length);
  const int64_t begin = blockIdx.x % chunks.count * chunks.vectors;
  const int64_t end = min(begin + chunks.vectors, chunks.length / Vector<Bits>::kSize + 2);
  for (int64_t at = begin + threadIdx.x; at < end; at += kReadThreads * kVectorsInFlight) {
    Vector<Bits> vectors[kVectorsInFlight];
#pragma unroll
    for (int i = 0; i < kVectorsInFlight; ++i) vectors[i] = row[at + i * kReadThreads];
#pragma unroll
    for (int i = 0; i < kVectorsInFlight; ++i) {
      if (at + i * kReadThreads >= end) break;
#pragma unroll
      for (const Bits bits : vectors[i].elements) visit(O::key(bits));
    }
  }
}

/// The sum of `value` over the earlier threads, for the first `threads` of the block. All of its
/// threads call this, with a barrier before any second call for the same types.
template <int threads, class Count>
__device__ Count sum_before(Count value) {
  constexpr int kWarps = (threads + kWarp - 1) / kWarp;
  __shared__ Count warp_sums[kWarps];
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  Count sum = value;
  if (warp < kWarps) {
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const Count earlier = __shfl_up_sync(kAllLanes, sum, distance);
      if (lane >= distance) sum += earlier;
    }
    if (lane == kWarp - 1) warp_sums[warp] = sum;
  }
  __syncthreads();
  if (warp < kWarps) {
#pragma unroll
    for (int other = 0; other < kWarps - 1; ++other) sum += other < warp ? warp_sums[other] : 0;
  }
  return sum - value;
}

}  // namespace wootz::cuda::sort
