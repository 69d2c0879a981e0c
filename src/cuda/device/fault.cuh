#pragma once

// For host C++ and NVRTC alike, so it includes nothing.
namespace wootz::cuda {

/// Where a stage's kernels leave one of the bad indices that they skipped, or two other numbers
/// that its `Launcher::Raise` understands. `extent` is 0 until then. It lives in host memory, and
/// one 16-byte store fills it, so the two fields always match.
struct alignas(16) Fault {
  long long index;
  long long extent;
};

#ifdef __CUDACC__
__device__ inline void report(Fault* fault, long long index, long long extent) {
  asm volatile("st.v2.b64 [%0], {%1, %2};" ::"l"(fault), "l"(index), "l"(extent));
}

/// The position in [0, extent) that `index` names, counting from the end if it is negative. An
/// index out of range is reported to `fault` and gives -1. `Position` is a signed type of 32 or 64
/// bits, `Index` is int32, uint32 or int64, and `extent` is positive.
template <class Position, class Index>
__device__ inline Position wrap_index(Index index, Position extent, Fault* fault) {
  const long long value = index;
  if (value >= -static_cast<long long>(extent) && value < extent) {
    return static_cast<Position>(value) + (value < 0 ? extent : 0);
  }
  report(fault, value, extent);
  return -1;
}
#endif

}  // namespace wootz::cuda
