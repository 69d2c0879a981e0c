#pragma once

#include "cuda/linalg/job.h"
#include "cuda/linalg/matrix.h"

namespace wootz::cuda::factoring {

/// cuSOLVER's and cuBLAS's routines, enqueued on the launcher's
/// stream. They do nothing in a dry run. A bare pointer is a dense column-major matrix.
class Solver {
 public:
  /// Only `eigh` takes a `count` of matrices, one after the other.
  Solver(Launcher& launcher, const Element& element, int64_t count = 1);

  /// In device memory: the last routine's status for each matrix, as LAPACK defines it.
  void* info() const { return info_.data(); }

  /// Of the lower triangle.
  void cholesky(int64_t n, void* a) const;
  /// The pivots are of 64 bits and count from 1.
  void lu(int64_t m, int64_t n, void* a, void* pivots) const;

  struct Triangle {
    Strided matrix;
    bool upper;
    bool unit = false;  ///< Whether the diagonal stands for ones.
  };
  /// Solves in place for a vector.
  void substitute(const Triangle& a, int64_t n, void* x) const;

  /// Leaves R and the reflections.
  void qr(int64_t m, int64_t n, void* a, void* taus) const;
  /// Replaces k reflections by the first n columns of their product.
  void accumulate(int64_t m, int64_t n, int64_t k, void* a, void* taus) const;

  /// Of the lower triangle. The vectors replace the matrix.
  void eigh(int64_t n, void* a, void* values, bool vectors) const;
  /// `vectors` may be null. Real matrices give their results in LAPACK's parts.
  void eig(int64_t n, void* a, void* values, void* vectors) const;
  /// For float64. `u` and `v` have min(m, n) columns if `thin`.
  void svd(int64_t m, int64_t n, void* a, void* values, void* u, void* v, bool vectors,
           bool thin) const;

  /// c = alpha a b + beta c, for row-major matrices. `a` may instead be column-major, or
  /// stand for its `adjoint`.
  struct Product {
    int64_t m;
    int64_t n;
    int64_t k;
    Strided a;
    Strided b;
    Strided c;
    double alpha = 1;
    double beta = 0;
    bool adjoint = false;
  };
  void multiply(const Product& product) const;

 private:
  Launcher& launcher_;
  Element element_;
  int64_t count_;
  Memory info_;
};

}  // namespace wootz::cuda::factoring
