// Runs a Factor routine: small matrices side by side in vector lanes, and others one at a time.

#include <vector>

#include "core/shape.h"
#include "core/threads.h"
#include "cpu/linalg/elimination.h"
#include "cpu/linalg/formulas.h"
#include "cpu/linalg/job.h"
#include "cpu/linalg/lanes.h"
#include "cpu/linalg/lapack.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace factoring {
namespace {

// The kinds of work, on one matrix of a job.
template <class T>
class Single {
 public:
  Single(const Job<T>& job, int64_t index)
      : job_(job),
        index_(index),
        a_(job.input(index)),
        triangle_(job.work.upper ? Triangle::upper : Triangle::lower) {}

  void run() const {
    switch (job_.work.kind) {
      case Kind::cholesky:
        return cholesky();
      case Kind::lu:
        return lu();
      case Kind::determinant:
      case Kind::log_determinant:
        return determinant();
      case Kind::inverse:
        return inverse();
      case Kind::triangular_inverse:
        return triangular_inverse();
      case Kind::solve:
        return solve();
      case Kind::triangular_solve:
        return triangular_solve();
      case Kind::qr:
        return qr();
      case Kind::svd:
        return svd();
      case Kind::eigh:
        return eigh();
      case Kind::eig:
        return eig();
      case Kind::cross:
        break;
    }
  }

 private:
  // The LU factors of a square matrix, outside the results.
  struct Factors {
    explicit Factors(const View<T>& a)
        : memory(a.rows, a.rows), lu(memory.transposed()), swaps(a.rows) {
      Blocks<T>::copy(lu, a);
      Elimination<T>::lu(lu, swaps.data());
    }
    Scratch<T> memory;
    View<T> lu;
    std::vector<uint32_t> swaps;
  };

  template <class U = T>
  View<U> result(int which, int64_t rows, int64_t columns = 1) const {
    return job_.template result<U>(which, index_, rows, columns);
  }

  template <class U>
  View<U> if_wanted(View<U> vectors) const {
    return job_.wants_vectors() ? vectors : View<U>{};
  }

  void require(bool holds, std::string_view fault) const {
    if (!holds) job_.refuse(index_, fault);
  }

  void check_diagonal(const View<T>& a) const {
    for (int64_t i = 0; i < a.rows; ++i) require(a(i, i) != T{0}, kSingular);
  }

  void cholesky() const {
    const View<T> factor = result(0, job_.n, job_.n);
    Blocks<T>::copy(factor, a_);
    Elimination<T>::cholesky(job_.work.upper ? factor.transposed() : factor);
    job_.check_definite(index_, factor(job_.n - 1, job_.n - 1));
    Blocks<T>::keep(triangle_, factor);
  }

  void lu() const {
    const View<T> factors = result(0, job_.m, job_.n);
    Blocks<T>::copy(factors, a_);
    Elimination<T>::lu(factors, result<uint32_t>(1, job_.order()).data);
    job_.store_places(index_);
  }

  void determinant() const {
    const Factors factors(a_);
    bool odd = false;
    for (int64_t i = 0; i < job_.n; ++i) odd ^= factors.swaps[i] != i;
    job_.store_determinant(index_, factors.lu.data, factors.lu.row_stride + 1, odd);
  }

  // The swaps come last, on the columns, so that inverting L can skip its zeros.
  void inverse() const {
    const int64_t n = job_.n;
    const Factors factors(a_);
    check_diagonal(factors.lu);
    const View<T> x = result(0, n, n);
    Elimination<T>::invert(Triangle::lower, Diagonal::ones, factors.lu, x);
    Elimination<T>::substitute(Triangle::upper, Diagonal::stored, factors.lu, x);
    parallel_ranges(n, ceil_div(1 << 14, n), [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        T* const row = &x(i, 0);
        for (int64_t j = n - 1; j >= 0; --j) std::swap(row[j], row[factors.swaps[j]]);
      }
    });
  }

  void triangular_inverse() const {
    check_diagonal(a_);
    Elimination<T>::invert(triangle_, Diagonal::stored, a_, result(0, job_.n, job_.n));
  }

  View<T> copy_of_right_side() const {
    const View<T> x = result(0, job_.n, job_.sides);
    Blocks<T>::copy(x, job_.right_side(index_));
    return x;
  }

  void solve() const {
    const Factors factors(a_);
    check_diagonal(factors.lu);
    const View<T> x = copy_of_right_side();
    Elimination<T>::swap_rows(x, factors.swaps.data(), 0, job_.n);
    Elimination<T>::substitute(Triangle::lower, Diagonal::ones, factors.lu, x);
    Elimination<T>::substitute(Triangle::upper, Diagonal::stored, factors.lu, x);
  }

  void triangular_solve() const {
    check_diagonal(a_);
    Elimination<T>::substitute(triangle_, Diagonal::stored, a_, copy_of_right_side());
  }

  void qr() const {
    Lapack<T>::qr(a_, result(0, job_.m, job_.order()), result(1, job_.order(), job_.n));
  }

  void svd() const {
    require(Blocks<T>::is_finite(a_), kNotFinite);
    require(Lapack<T>::svd(a_, result<Real<T>>(0, job_.order()).data, if_wanted(job_.u(index_)),
                           if_wanted(job_.vt(index_))),
            kDiverges);
  }

  // The upper triangle is the lower one of the transpose, which has the conjugate vectors.
  void eigh() const {
    const int64_t n = job_.n;
    const bool upper = job_.work.upper;
    for (int64_t i = 0; i < n; ++i) {
      require(Blocks<T>::is_finite(a_.block(i, upper ? i : 0, 1, upper ? n - i : i + 1)),
              kNotFinite);
    }
    const View<T> vectors = if_wanted(result(1, n, n));
    require(Lapack<T>::eigh(upper ? a_.transposed() : a_, result<Real<T>>(0, n).data, vectors),
            kDiverges);
    if (upper) Blocks<T>::conjugate_all(vectors);
  }

  void eig() const {
    require(Blocks<T>::is_finite(a_), kNotFinite);
    require(Lapack<T>::eig(a_, result<complex64_t>(0, job_.n).data,
                           if_wanted(result<complex64_t>(1, job_.n, job_.n))),
            kDiverges);
  }

  const Job<T>& job_;
  int64_t index_;
  View<T> a_;
  Triangle triangle_;
};

template <class T>
void run(const Stage& stage, const RoutineStage& call, const Factor& work) {
  const Shape& shape = call.shapes[0];
  const bool binary = stage.inputs.size() == 2;
  T* const a = reinterpret_cast<T*>(stage.inputs[0].data);
  T* const b = binary ? reinterpret_cast<T*>(stage.inputs[1].data) : nullptr;
  T* const output = reinterpret_cast<T*>(stage.outputs[0].data);
  if constexpr (!kComplex<T>) {
    if (work.kind == Kind::cross) {
      return cross_products(a, b, output, extent_product(shape, 0, shape.size() - 1));
    }
  }
  const Job<T> job = {.work = work,
                      .caller = call.routine.caller,
                      .count = extent_product(shape, 0, shape.size() - 2),
                      .m = shape[shape.size() - 2],
                      .n = shape.back(),
                      .sides = binary ? call.shapes[1].back() : 0,
                      .a = a,
                      .b = b,
                      .output = stage.outputs[0].data};
  if constexpr (std::is_same_v<T, float>) {
    if (work.kind == Kind::determinant && (job.n == 2 || job.n == 3)) {
      return small_determinants(a, job.n, output, job.count);
    }
  }
  if constexpr (!kComplex<T>) {
    if (suits_lanes(job)) return run_in_lanes(job);
  }
  // A few large matrices each take the whole pool, which gives the same bits as one thread does.
  const int64_t size = job.m * job.n;
  const bool few = size >= 1 << 18 && job.count < thread_count();
  parallel_ranges(job.count, few ? job.count : ceil_div(256, size),
                  [&](int64_t begin, int64_t end, int) {
                    for (int64_t index = begin; index < end; ++index) Single<T>(job, index).run();
                  });
}

}  // namespace
}  // namespace factoring

void run(const Stage& stage, const RoutineStage& call, const Factor& work) {
  const Dtype dtype = stage.inputs[0].dtype;
  if (dtype == float32) return factoring::run<float>(stage, call, work);
  if (dtype == float64) return factoring::run<double>(stage, call, work);
  factoring::run<complex64_t>(stage, call, work);
}

}  // namespace wootz::cpu
