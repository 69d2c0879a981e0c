#pragma once

#include "cuda/device/factor_numbers.cuh"

// The kernels around the libraries' calls on one large matrix. Blocks have kGlueThreads.
namespace wootz::cuda::factoring {

/// A kernel's argument that becomes whatever pointer its function takes.
struct Pointer {
  template <class T>
  operator T*() const {
    return static_cast<T*>(address);
  }

  void* address;
};

inline long long global_thread() {
  return static_cast<long long>(blockIdx.x) * kGlueThreads + threadIdx.x;
}

template <class T>
T& at(const Strided& matrix, long long row, long long column) {
  return static_cast<T*>(matrix.data)[row * matrix.down + column * matrix.across];
}

/// A block passes a tile through shared memory, so that each side moves along its dense axis.
template <class From, class To>
void move(const Move& move) {
  using Held = If<sizeof(From) < sizeof(To), From, To>;
  constexpr int kSide = tile_side(sizeof(Held));
  constexpr int kSteps = kSide * kSide / kGlueThreads;
  __shared__ Held tile[kSide][kSide + 1];
  const unsigned across = (move.columns + kSide - 1) / kSide;
  const long long top = static_cast<long long>(blockIdx.x / across) * kSide;
  const long long left = static_cast<long long>(blockIdx.x % across) * kSide;
  const auto each_cell = [&](const Strided& side, auto visit) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int fast = threadIdx.x % kSide;
      const int slow = threadIdx.x / kSide + step * (kGlueThreads / kSide);
      const int i = side.across == 1 ? slow : fast;
      const int j = side.across == 1 ? fast : slow;
      if (top + i < move.rows && left + j < move.columns)
        visit(step, tile[i][j], top + i, left + j);
    }
  };
  From values[kSteps];
  each_cell(move.from, [&](int step, Held&, long long i, long long j) {
    const bool reads = move.from.data != nullptr && within(move.part, i, j);
    values[step] = reads ? at<From>(move.from, i, j) : From(i == j);
  });
  bool finite = true;
  each_cell(move.from, [&](int step, Held& cell, long long, long long j) {
    From value = move.conjugates ? conj(values[step]) : values[step];
    if (move.factors != nullptr) value = value * static_cast<Real<From>>(move.factors[j]);
    if (move.fault != nullptr && !is_finite(value)) {
      finite = false;
      value = 0;
    }
    cell = Held(value);
  });
  if (__syncthreads_or(!finite) && threadIdx.x == 0) {
    refuse(move.fault, move.index, Defect::not_finite);
  }
  each_cell(move.to, [&](int, Held& cell, long long i, long long j) {
    at<To>(move.to, move.places != nullptr ? move.places[i] : i, j) = To(cell);
  });
}

/// A block's part of one of several dense matrices of `size` elements.
struct Chunk {
  explicit Chunk(long long size) {
    const long long chunks = (size + kScaledChunk - 1) / kScaledChunk;
    const long long offset = blockIdx.x % chunks * kScaledChunk;
    matrix = blockIdx.x / chunks;
    begin = matrix * size + offset + threadIdx.x;
    end = matrix * size + min(offset + kScaledChunk, size);
  }

  long long matrix;
  long long begin;
  long long end;
};

/// Raises each of `peaks`, which start as zeros, to the greatest magnitude in its matrix.
template <class T>
void find_peaks(const T* x, long long size, Bits<T>* peaks) {
  const Chunk chunk(size);
  Bits<T> top = 0;
  for (long long i = chunk.begin; i < chunk.end; i += kGlueThreads) top = max(top, peak(x[i]));
  for (int step = 16; step > 0; step /= 2) top = max(top, __shfl_xor_sync(~0U, top, step));
  if (threadIdx.x % 32 == 0) atomicMax(peaks + chunk.matrix, top);
}

/// Divides each matrix by its peak, or multiplies to `undo` that, if the peak is far from 1.
template <class T>
void scale_by_peaks(T* x, long long size, const Real<T>* peaks, bool undo) {
  const Chunk chunk(size);
  const Real<T> top = peaks[chunk.matrix];
  if (top == 0 || (top > 0x1p-10 && top < 0x1p30)) return;
  for (long long i = chunk.begin; i < chunk.end; i += kGlueThreads) {
    x[i] = undo ? x[i] * top : x[i] / top;
  }
}

template <class T>
void check_diagonal(Strided a, long long n, void* fault, long long index) {
  const long long i = global_thread();
  if (i < n && at<T>(a, i, i) == T(0)) refuse(fault, index, Defect::singular);
}

inline void check_convergence(const int* info, long long count, void* fault, long long first) {
  const long long i = global_thread();
  if (i < count && info[i] != 0) refuse(fault, first + i, Defect::diverges);
}

/// One block, after a factorisation that stopped at the pivot `*info`, counting from 1. That is no
/// error if NaN came from the input, or if the pivot is the last and is 0.
template <class T>
void check_definite(const int* info, Strided a, Strided factor, long long n, void* fault,
                    long long index) {
  if (*info == 0 && !is_nan(at<T>(factor, n - 1, n - 1))) return;
  bool given = false;
  for (long long i = 0; i < n; ++i) {
    for (long long j = threadIdx.x; j <= i; j += kGlueThreads) {
      given |= is_nan(at<T>(a, i, j));
    }
  }
  if (__syncthreads_or(given)) {
    for (long long i = *info == 0 ? n : *info - 1; i < n; ++i) {
      for (long long j = *info - 1 + threadIdx.x; j <= i; j += kGlueThreads) {
        at<T>(factor, i, j) = sqrt(Real<T>(-1));
      }
    }
  } else if (threadIdx.x == 0) {
    Real<T> squares = 0;
    for (long long j = 0; j + 1 < n; ++j) squares = add_square(at<T>(factor, n - 1, j), squares);
    if (*info != n || squares != real(at<T>(a, n - 1, n - 1))) {
      refuse(fault, index, Defect::indefinite);
    }
    at<T>(factor, n - 1, n - 1) = 0;
  }
}

/// From the library's swaps, which count from 1. `swaps` may be null.
inline void trace_swaps(const long long* pivots, int count, long long rows, unsigned* swaps,
                        unsigned* places) {
  __shared__ int held[kGlueThreads];
  const long long i = global_thread();
  int row = i;
  for (int first = 0; first < count; first += kGlueThreads) {
    __syncthreads();
    if (first + threadIdx.x < count) held[threadIdx.x] = pivots[first + threadIdx.x];
    __syncthreads();
    row = first + place_after(held, min(kGlueThreads, count - first), first + 1, row - first);
  }
  if (i < rows) places[i] = row;
  if (i < count && swaps != nullptr) swaps[i] = pivots[i] - 1;
}

/// One block.
template <class T>
void multiply_pivots(Strided lu, const long long* pivots, long long n, T* first,
                     Real<T>* logarithm) {
  __shared__ __align__(16) char room[kGlueThreads * sizeof(Determinant<T>)];
  auto* const parts = reinterpret_cast<Determinant<T>*>(room);
  Determinant<T> product;
  for (long long i = threadIdx.x; i < n; i += kGlueThreads) {
    product.multiply(Doubled<T>(at<T>(lu, i, i)));
    if (pivots[i] != i + 1) product.negate();
  }
  for (int half = kGlueThreads / 2; half > 0; half /= 2) {
    parts[threadIdx.x] = product;
    __syncthreads();
    if (threadIdx.x < half) product.multiply(parts[threadIdx.x + half]);
    __syncthreads();
  }
  if (threadIdx.x == 0) product.store(first, logarithm);
}

/// The singular values from the eigenvalues of -A^H A, and the factors that make the columns of
/// A V unit vectors, where they are more than rounding errors.
inline void take_roots(const double* squares, long long n, float* values, double* factors) {
  const long long i = global_thread();
  if (i >= n) return;
  values[i] = squares[i] < 0 ? sqrt(-squares[i]) : 0;
  const double floor = fmax(-squares[0] * 1e-18, kLeast<double>);
  factors[i] = rsqrt(fmax(-squares[i], floor));
}

/// The signs of the diagonal of R.
template <class T>
void take_signs(Strided r, long long n, double* signs) {
  const long long i = global_thread();
  if (i < n) signs[i] = real(at<T>(r, i, i)) < 0 ? -1 : 1;
}

/// Joins the results for a real matrix: the real and then the imaginary parts of the values, and
/// column-major vectors, of which a conjugate pair's are the two parts of the first.
template <class R>
void join_pairs(const R* parts, const R* columns, long long n, Complex<float>* values,
                Complex<float>* vectors) {
  const long long i = global_thread() / n;
  const long long j = global_thread() % n;
  if (i >= n) return;
  const R imaginary = parts[n + j];
  if (i == 0) values[j] = Complex<float>(parts[j], imaginary);
  if (vectors == nullptr) return;
  const R* const first = columns + (imaginary < 0 ? j - 1 : j) * n + i;
  vectors[i * n + j] = Complex<float>(*first, imaginary == 0  ? 0
                                              : imaginary > 0 ? first[n]
                                                              : -first[n]);
}

/// A thread takes one component of a few points, so that every access is dense.
template <class R>
void cross(const R* __restrict__ a, const R* __restrict__ b, R* __restrict__ products,
           long long size) {
  const int component = threadIdx.x % 3;
  const int next = component == 2 ? -2 : 1;
  const int previous = component == 0 ? 2 : -1;
  const long long first =
      static_cast<long long>(blockIdx.x) * (kCrossThreads * kCrossSteps) + threadIdx.x;
  R results[kCrossSteps];
#pragma unroll
  for (int step = 0; step < kCrossSteps; ++step) {
    const long long i = min(first + step * kCrossThreads, size - 3 + component);
    results[step] = a[i + next] * b[i + previous] - a[i + previous] * b[i + next];
  }
#pragma unroll
  for (int step = 0; step < kCrossSteps; ++step) {
    if (first + step * kCrossThreads < size) products[first + step * kCrossThreads] = results[step];
  }
}

}  // namespace wootz::cuda::factoring
