// Factors one large matrix. cuSOLVER wants columns and overwrites its input, so the copy that must
// be made anyway is the one that transposes.

#include "cuda/linalg/blocked.h"

namespace wootz::cuda::factoring {
namespace {

Strided by_rows(void* data, int64_t columns) { return {data, columns, 1}; }

// cuSOLVER's iterations lose matrices near the ends of the range, so those are scaled around them.
class Scaling {
 public:
  // Scales `count` dense, finite matrices of `size` elements.
  Scaling(Launcher& launcher, const Element& element, void* x, int64_t size, int64_t count = 1)
      : glue_(launcher), count_(count), peaks_(launcher.scratch(count * element.real().bytes)) {
    launcher.fill_bytes(peaks_.data(), 0, count * element.real().bytes);
    glue_.call("find_peaks", &element, threads(size), x, size, peaks_.data());
    glue_.call("scale_by_peaks", &element, threads(size), x, size, peaks_.data(), int64_t{0});
  }

  // Gives `size` values of each matrix their true scale.
  void undo(const Element& element, void* values, int64_t size) const {
    glue_.call("scale_by_peaks", &element, threads(size), values, size, peaks_.data(), int64_t{1});
  }

 private:
  int64_t threads(int64_t size) const {
    return count_ * ceil_div(size, kScaledChunk) * kGlueThreads;
  }

  Glue glue_;
  int64_t count_;
  Memory peaks_;
};

class Large {
 public:
  Large(const Job& job, int64_t index)
      : job_(job),
        element_(job.element),
        index_(index),
        m_(job.m),
        n_(job.n),
        k_(job.order()),
        a_(by_rows(advance(job.a, index * m_ * n_ * element_.bytes), n_)),
        glue_(job.launcher),
        solver_(job.launcher, element_) {}

  // Only `eigh` takes a `count` of matrices from this one on.
  void run(int64_t count) const {
    switch (job_.work.kind) {
      case Kind::cholesky:
        return cholesky();
      case Kind::lu:
        return lu();
      case Kind::determinant:
      case Kind::log_determinant:
        return determinant();
      case Kind::inverse:
      case Kind::solve:
        return solve();
      case Kind::triangular_inverse:
      case Kind::triangular_solve:
        return triangular_solve();
      case Kind::qr:
        return qr();
      case Kind::svd:
        return element_.type == CUDA_R_64F ? svd_by_rotations() : svd_by_squares();
      case Kind::eigh:
        return eigh(count);
      case Kind::eig:
        return eig();
      case Kind::cross:
        break;
    }
  }

 private:
  // This matrix's part of a result that has so many bytes for each.
  void* part(int which, int64_t bytes) const {
    return advance(job_.output, job_.work.offsets[which] + index_ * bytes);
  }
  void* values() const { return part(0, k_ * element_.real().bytes); }
  Strided result(int which, int64_t rows, int64_t columns) const {
    return by_rows(part(which, rows * columns * element_.bytes), columns);
  }
  Matrix scratch(int64_t rows, int64_t columns = 1) const {
    return Matrix::by_columns(job_.launcher, element_.bytes, rows, columns);
  }
  template <class T>
  Matrix list(int64_t length) const {
    return Matrix::by_columns(job_.launcher, sizeof(T), length);
  }

  void move(const Move& move) const { glue_.move(element_, element_, move); }

  // The libraries may never return from a matrix that is not finite.
  Move checked(Move move) const {
    move.fault = job_.fault();
    move.index = index_;
    return move;
  }

  void check_diagonal(const Strided& a) const {
    glue_.call("check_diagonal", &element_, n_, a, n_, job_.fault(), index_);
  }

  void check_convergence(const Solver& solver, int64_t count = 1) const {
    glue_.call("check_convergence", nullptr, count, solver.info(), count, job_.fault(), index_);
  }

  // The upper factor is the transpose of the lower one of the transpose, so it is found in place.
  void cholesky() const {
    const bool upper = job_.work.upper;
    const Strided output = result(0, n_, n_);
    const Strided a = upper ? a_.transposed() : a_;
    const Matrix spare = scratch(upper ? 0 : n_, n_);
    const Strided factor = upper ? output.transposed() : Strided(spare);
    move({a, factor, n_, n_, Part::lower});
    solver_.cholesky(n_, factor.data);
    glue_.call("check_definite", &element_, 1, solver_.info(), a, factor, n_, job_.fault(), index_);
    move({factor, upper ? factor : output, n_, n_, Part::lower});
  }

  Elimination factor() const { return {job_.launcher, element_, a_, m_, n_}; }

  void trace_swaps(const Elimination& factors, void* swaps, void* places) const {
    glue_.call("trace_swaps", nullptr, m_, factors.pivots(), k_, m_, swaps, places);
  }

  void lu() const {
    const Elimination factors = factor();
    move({factors.factors(), result(0, m_, n_), m_, n_});
    trace_swaps(factors, part(1, k_ * 4), part(2, m_ * 4));
  }

  void determinant() const {
    const Elimination factors = factor();
    const bool logarithm = job_.work.kind == Kind::log_determinant;
    glue_.call("multiply_pivots", &element_, 1, factors.factors(), factors.pivots(), n_,
               part(0, element_.bytes), logarithm ? part(1, element_.real().bytes) : nullptr);
  }

  // Copies the right side, or writes the identity, to the result.
  Strided start_solution(void* places) const {
    const int64_t sides = job_.sides;
    const Strided x = result(0, n_, sides);
    move({.from = by_rows(advance(job_.b, index_ * n_ * sides * element_.bytes), sides),
          .to = x,
          .rows = n_,
          .columns = sides,
          .places = static_cast<unsigned*>(places)});
    return x;
  }

  void solve() const {
    const Elimination factors = factor();
    const Matrix places = list<unsigned>(n_);
    check_diagonal(factors.factors());
    trace_swaps(factors, nullptr, places.data);
    const Strided x = start_solution(places.data);
    substitute(job_.launcher, element_, {.matrix = factors.factors(), .upper = false, .unit = true},
               n_, x, job_.sides);
    substitute(job_.launcher, element_, {.matrix = factors.factors(), .upper = true}, n_, x,
               job_.sides);
  }

  void triangular_solve() const {
    const bool upper = job_.work.upper;
    const Strided x = start_solution(nullptr);
    substitute(job_.launcher, element_, {a_, upper}, n_, x, job_.sides);
    check_diagonal(a_);
    if (job_.work.kind == Kind::triangular_inverse) {
      move({x, x, n_, n_, upper ? Part::upper : Part::lower});
    }
  }

  void qr() const {
    const Reflections reflections(job_.launcher, element_, m_, n_);
    move({a_, reflections.matrix(), m_, n_});
    reflections.factor();
    move({reflections.matrix(), result(1, k_, n_), k_, n_, Part::upper});
    reflections.form(result(0, m_, k_), k_);
  }

  void svd_by_rotations() const {
    const bool thin = job_.work.vectors != Factor::Vectors::full;
    const int64_t left = thin ? k_ : m_;
    const int64_t right = thin ? k_ : n_;
    const Matrix x = scratch(m_, n_);
    const Matrix u = scratch(m_, left);
    const Matrix v = scratch(n_, right);
    move(checked({a_, x, m_, n_}));
    const Scaling scaling(job_.launcher, element_, x.data, m_ * n_);
    solver_.svd(m_, n_, x.data, values(), u.data, v.data, job_.vectors() > 0, thin);
    scaling.undo(element_, values(), k_);
    check_convergence(solver_);
    if (job_.vectors() == 0) return;
    move({u, result(1, m_, left), m_, left});
    move({v.transposed(), result(2, right, n_), right, n_});
  }

  // For X, the matrix or its transpose if that is taller, the eigenvectors W of X^H X in double
  // precision are singular vectors to within 10^-8 of the greatest value, which is less than the
  // input's rounding. X W has orthogonal columns, and their QR factors complete them to a basis.
  void svd_by_squares() const {
    Launcher& launcher = job_.launcher;
    const Element doubled = element_.doubled();
    const Solver precise(launcher, doubled);
    const bool wide = m_ < n_;
    const int64_t rows = std::max(m_, n_);
    const int64_t vectors = job_.vectors();
    const Matrix x = Matrix::by_rows(launcher, doubled.bytes, rows, k_);
    const Matrix w = Matrix::by_columns(launcher, doubled.bytes, k_, k_);
    const Matrix squares = list<double>(k_);
    const Matrix factors = list<double>(k_);
    glue_.move(element_, doubled, checked({wide ? a_.transposed() : a_, x, rows, k_}));
    // Read by columns, this is the conjugate of -X^H X. The sign puts the greatest value first.
    precise.multiply({.m = k_,
                      .n = k_,
                      .k = rows,
                      .a = x,
                      .b = x,
                      .c = w.transposed(),
                      .alpha = -1,
                      .adjoint = true});
    precise.eigh(k_, w.data, squares.data, vectors > 0);
    check_convergence(precise);
    glue_.call("take_roots", nullptr, k_, squares.data, k_, values(), factors.data);
    if (vectors == 0) return;

    const Strided longer = wide ? result(2, vectors, rows).transposed() : result(1, rows, vectors);
    const Strided shorter = wide ? result(1, k_, k_) : result(2, k_, k_).transposed();
    const Matrix images = Matrix::by_rows(launcher, doubled.bytes, rows, k_);
    const Matrix basis = Matrix::by_rows(launcher, doubled.bytes, k_, k_);
    glue_.move(doubled, doubled,
               {.from = w, .to = basis, .rows = k_, .columns = k_, .conjugates = true});
    precise.multiply({.m = rows, .n = k_, .k = k_, .a = x, .b = basis, .c = images});
    Move scaled{.from = images, .to = longer, .rows = rows, .columns = k_};
    scaled.factors = static_cast<double*>(factors.data);
    Move adjoint{.from = w, .to = shorter, .rows = k_, .columns = k_};
    if (job_.work.vectors == Factor::Vectors::thin) {
      glue_.move(doubled, element_, scaled);
    } else {
      const Reflections reflections(launcher, element_, rows, k_);
      scaled.to = reflections.matrix();
      glue_.move(doubled, element_, scaled);
      reflections.factor();
      glue_.call("take_signs", &element_, k_, reflections.matrix(), k_, factors.data);
      adjoint.factors = scaled.factors;
      reflections.form(longer, rows);
    }
    glue_.move(doubled, element_, adjoint);
  }

  void eigh(int64_t count) const {
    const bool upper = job_.work.upper;
    const Solver solver(job_.launcher, element_, count);
    const Matrix x = scratch(n_, count * n_);
    const auto later = [&](const Strided& first, int64_t i) -> Strided {
      return {advance(static_cast<std::byte*>(first.data), i * n_ * n_ * element_.bytes),
              first.down, first.across};
    };
    for (int64_t i = 0; i < count; ++i) {
      Move lower = checked(
          {later(upper ? a_.transposed() : a_, i), later(x, i), n_, n_, Part::lower, upper});
      lower.index += i;
      move(lower);
    }
    const Scaling scaling(job_.launcher, element_, x.data, n_ * n_, count);
    solver.eigh(n_, x.data, values(), job_.vectors() > 0);
    scaling.undo(element_.real(), values(), n_);
    check_convergence(solver, count);
    for (int64_t i = 0; i < count && job_.vectors() > 0; ++i) {
      move({later(x, i), later(result(1, n_, n_), i), n_, n_});
    }
  }

  void eig() const {
    constexpr int64_t kComplexBytes = 8;
    const int64_t vectors = job_.vectors();
    void* const values = part(0, n_ * kComplexBytes);
    const Matrix x = scratch(n_, n_);
    const Matrix parts = scratch(2 * n_);
    const Matrix columns = scratch(n_, vectors);
    move(checked({a_, x, n_, n_}));
    const Scaling scaling(job_.launcher, element_, x.data, n_ * n_);
    void* const found = element_.is_complex() ? values : parts.data;
    solver_.eig(n_, x.data, found, columns.data);
    scaling.undo(element_, found, element_.is_complex() ? n_ : 2 * n_);
    check_convergence(solver_);
    if (!element_.is_complex()) {
      glue_.call("join_pairs", &element_, std::max(n_, n_ * vectors), parts.data, columns.data, n_,
                 values, vectors > 0 ? part(1, n_ * n_ * kComplexBytes) : nullptr);
    } else if (vectors > 0) {
      move({columns, result(1, n_, n_), n_, n_});
    }
  }

  const Job& job_;
  Element element_;
  int64_t index_;
  int64_t m_;
  int64_t n_;
  int64_t k_;
  Strided a_;
  Glue glue_;
  Solver solver_;
};

}  // namespace

void run_large(const Job& job) {
  // cuSOLVER's workspace is several times its batch, so it gets a bounded part at a time.
  constexpr int64_t kBatchElements = 1 << 24;
  const int64_t step = job.work.kind == Kind::eigh ? ceil_div(kBatchElements, job.m * job.n) : 1;
  const int64_t count = job.launcher.dry() ? 1 : job.count;
  for (int64_t index = 0; index < count; index += step) {
    Large(job, index).run(std::min(step, count - index));
  }
}

}  // namespace wootz::cuda::factoring
