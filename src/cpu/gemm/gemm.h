#pragma once

#include <cstdint>

#include "cpu/matrices.h"
#include "wootz/dtype.h"

// Matrix products of float16, bfloat16, float32, float64 or complex64. 16-bit floats are summed in
// float32 and rounded once.
namespace wootz::cpu {

/// c[m, n] = alpha * a[m, k] @ b[k, n] + beta * addend[m, n], all of `dtype`. Any extent may be 0.
struct Gemm {
  Dtype dtype;
  int64_t m;
  int64_t n;
  int64_t k;
  Matrix a;
  Matrix b;
  Matrix c;       ///< Is written. It shares no element with `a` or `b`.
  Matrix addend;  ///< Unread if it has no data or `beta` is 0. It may be `c` itself.
  double alpha = 1;
  double beta = 1;

  /// The product that gives a block of `c`, if its elements have `c_size` bytes.
  Gemm block(int64_t row, int64_t column, int64_t rows, int64_t columns, int64_t c_size) const;
};

/// `count` products of one shape, and the strides from each one's operands to the next's.
struct Series {
  int64_t count = 1;
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
  int64_t addend = 0;

  Gemm item(Gemm first, int64_t index, int64_t c_size) const;
};

inline Gemm Gemm::block(int64_t row, int64_t column, int64_t rows, int64_t columns,
                        int64_t c_size) const {
  const int64_t size = size_of(dtype);
  return {dtype,
          rows,
          columns,
          k,
          a.from(row, 0, size),
          b.from(0, column, size),
          c.from(row, column, c_size),
          addend.from(row, column, size),
          alpha,
          beta};
}

inline Gemm Series::item(Gemm first, int64_t index, int64_t c_size) const {
  const int64_t bytes = index * size_of(first.dtype);
  first.a = first.a.moved(a * bytes);
  first.b = first.b.moved(b * bytes);
  first.c = first.c.moved(c * index * c_size);
  first.addend = first.addend.moved(addend * bytes);
  return first;
}

/// On the pool, if it is large enough. The bits do not depend on the number of threads.
void gemm(const Gemm& product);

/// On the calling thread, for use inside a task.
void gemm_serial(const Gemm& product);
void gemm_series(const Gemm& first, const Series& series);

/// An estimate of its time, in multiply-adds, and how many repay giving a task to another thread.
double gemm_cost(const Gemm& product);
inline constexpr double kGemmTaskCost = 1 << 19;

/// What sums of `dtype` are kept in.
constexpr Dtype sum_dtype(Dtype dtype) { return size_of(dtype) == 2 ? float32 : dtype; }

}  // namespace wootz::cpu
