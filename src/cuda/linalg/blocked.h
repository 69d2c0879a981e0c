#pragma once

#include "cuda/linalg/glue.h"
#include "cuda/linalg/solver.h"

// Blocked methods for one large matrix. Where a cluster of blocks can hold a panel, our
// kernels factor the panels and cuBLAS updates the rest. Otherwise cuSOLVER does it all.
namespace wootz::cuda::factoring {

/// Solves in place for a row-major `x`. The triangle is halved until one kernel can take it.
void substitute(Launcher& launcher, const Element& element, const Solver::Triangle& a, int64_t n,
                const Strided& x, int64_t sides);

/// How a cluster holds the panels of a matrix.
struct Holding {
  int width;  ///< Or 0 if it cannot.
  int rows;   ///< For each thread.
  int most_threads;
};

class Elimination {
 public:
  Elimination(Launcher& launcher, const Element& element, const Strided& a, int64_t m, int64_t n);

  const Strided& factors() const { return matrix_; }
  /// Of 64 bits, counting from 1.
  void* pivots() const { return pivots_.data(); }

 private:
  Strided at(int64_t row, int64_t column) const;
  // Both take the columns from `first` up to `next`, and serve the later ones up to `end`.
  void eliminate_panel(int64_t first, int64_t next, int64_t end) const;
  void update(int64_t first, int64_t next, int64_t end) const;

  Launcher& launcher_;
  Element element_;
  Solver solver_;
  int64_t m_;
  int64_t n_;
  Holding holding_;
  Matrix matrix_;
  Memory pivots_;
};

class Reflections {
 public:
  Reflections(Launcher& launcher, const Element& element, int64_t m, int64_t n);

  /// The caller fills it before `factor`, and may read R from it until `form`.
  const Strided& matrix() const { return matrix_; }
  void factor() const;
  /// Writes the first columns of Q, at least min(m, n) of them.
  void form(const Strided& q, int64_t columns) const;

 private:
  // Multiplies the rows and columns of `a` from `top` and `left` on by I - `outer` `inner`^H, for
  // the panels of those that start at `top`.
  void reflect(const Strided& outer, const Strided& inner, const Strided& a, int64_t top,
               int64_t left, int64_t columns) const;

  Launcher& launcher_;
  Element element_;
  Solver solver_;
  int64_t m_;
  int64_t n_;
  int64_t k_;
  Holding holding_;
  Matrix matrix_;
  Matrix v_;  // cuSOLVER keeps its taus here.
  Matrix y_;
};

}  // namespace wootz::cuda::factoring
