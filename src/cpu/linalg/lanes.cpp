// Moves groups of small matrices into the lanes of vectors, and their results out again.

#include "cpu/linalg/lanes.h"

#include <array>
#include <cmath>

#include "core/threads.h"
#include "cpu/moves.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linalg/lanes.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include "cpu/linalg/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::factoring::HWY_NAMESPACE {

// The scratch space of one task, for one group of matrices at a time.
template <class T>
class Group : Lanes<T> {
  using L = Lanes<T>;
  using typename L::D;
  using typename L::Mask;
  using typename L::Matrix;
  using typename L::V;

 public:
  static constexpr int64_t kWidth = hn::MaxLanes(D());

  explicit Group(const Job<T>& job)
      : job_(job),
        extent_(std::max({job.m, job.n, job.sides})),
        area_(extent_ * extent_),
        memory_(allocate_host((3 * area_ + 2 * extent_) * sizeof(V) + area_ * sizeof(int64_t))),
        offsets_(reinterpret_cast<int64_t*>(list(2))) {
    for (int64_t i = 0; i < area_; ++i) offsets_[i] = i * kWidth;
  }

  void run(int64_t first, int64_t count) {
    first_ = first;
    count_ = count;
    const Matrix a = load(0, job_.input(first));
    switch (job_.work.kind) {
      case Kind::cholesky:
        return cholesky(a);
      case Kind::lu:
        return lu(a);
      case Kind::determinant:
      case Kind::log_determinant:
        return determinant(a);
      case Kind::qr:
        return qr(a);
      case Kind::svd:
        return svd(a);
      case Kind::eigh:
        return eigh(a);
      default:
        return solve(a);
    }
  }

 private:
  // There is room for three matrices and two lists.
  Matrix matrix(int slot, int64_t rows, int64_t columns) const {
    return row_major(memory_.data<V>() + slot * area_, rows, columns);
  }
  V* list(int slot) const { return memory_.data<V>() + 3 * area_ + slot * extent_; }

  static const T* lanes(const V& v) { return reinterpret_cast<const T*>(&v); }

  // Spare lanes repeat the last matrix.
  Matrix load(int slot, View<T> from) const {
    const Matrix to = matrix(slot, from.rows, from.columns);
    const int64_t size = from.rows * from.columns;
    std::array<int64_t, kWidth> offsets;
    for (int64_t i = 0; i < kWidth; ++i) offsets[i] = std::min(i, count_ - 1) * size;
    moves().transpose(sizeof(T), to.data, kWidth, from.data, offsets.data(), kWidth, size);
    return to;
  }

  void store(int which, Matrix from) const {
    const int64_t size = from.rows * from.columns;
    moves().transpose(sizeof(T), job_.result(which, first_, size).data, size, from.data, offsets_,
                      size, count_);
  }

  void refuse_if(Mask faulty, std::string_view fault) const {
    if (!hn::AllFalse(D(), faulty)) job_.refuse(first_ + hn::FindFirstTrue(D(), faulty), fault);
  }

  void check_finite(Matrix a) const {
    V zero = L::set(0);
    for (int64_t i = 0; i < a.rows * a.columns; ++i) zero = hn::MulAdd(a.data[i], L::set(0), zero);
    refuse_if(hn::IsNaN(zero), kNotFinite);
  }

  // The view whose lower triangle is the job's triangle.
  Matrix as_lower(Matrix a) const { return job_.work.upper ? a.transposed() : a; }

  void cholesky(Matrix a) const {
    L::cholesky(as_lower(a));
    const V& last = a(job_.n - 1, job_.n - 1);
    if (!hn::AllFalse(D(), hn::IsNaN(last))) {
      for (int64_t i = 0; i < count_; ++i) job_.check_definite(first_ + i, lanes(last)[i]);
    }
    store(0, a);
  }

  void lu(Matrix a) const {
    V* const swaps = list(0);
    L::lu(a, swaps, matrix(1, a.rows, 0));
    store(0, a);
    for (int64_t i = 0; i < count_; ++i) {
      uint32_t* const rows = job_.template result<uint32_t>(1, first_ + i, job_.order()).data;
      for (int64_t j = 0; j < job_.order(); ++j)
        rows[j] = static_cast<uint32_t>(lanes(swaps[j])[i]);
      job_.store_places(first_ + i);
    }
  }

  void determinant(Matrix a) const {
    V* const swaps = list(0);
    L::lu(a, swaps, matrix(1, a.rows, 0));
    // The plain product serves the lanes in which it never leaves the normal range.
    V& product = *list(1);
    product = L::set(1);
    V least = product;
    for (int64_t j = 0; j < a.rows; ++j) {
      a(j, j) = hn::IfThenElse(swaps[j] == L::set(j), a(j, j), hn::Neg(a(j, j)));
      product = product * a(j, j);
      least = hn::Min(least, hn::Abs(product));
    }
    const bool plain = job_.work.kind == Kind::determinant;
    const Mask normal = hn::And(least > L::set(L::Limits::min()), hn::IsFinite(product));
    if (plain) {
      product = hn::IfThenElseZero(normal, product);
      std::copy_n(lanes(product), count_, job_.result(0, first_, 1).data);
      if (hn::AllTrue(D(), normal)) return;
    }
    for (int64_t i = 0; i < count_; ++i) {
      if (plain && lanes(product)[i] != 0) continue;
      job_.store_determinant(first_ + i, lanes(a(0, 0)) + i, (a.rows + 1) * kWidth, false);
    }
  }

  // Both inverses and both solves.
  void solve(Matrix a) const {
    const Kind kind = job_.work.kind;
    const bool general = kind == Kind::solve || kind == Kind::inverse;
    const Matrix x = job_.sides > 0 ? load(1, job_.right_side(first_)) : matrix(1, a.rows, a.rows);
    if (job_.sides == 0) L::set_identity(x);
    if (general) L::lu(a, list(0), x);
    Mask singular = a(0, 0) == L::set(0);
    for (int64_t i = 1; i < a.rows; ++i) singular = hn::Or(singular, a(i, i) == L::set(0));
    refuse_if(singular, kSingular);
    L::substitute(general || job_.work.upper, a, x);
    if (kind == Kind::triangular_inverse) L::keep_lower(as_lower(x));
    store(0, x);
  }

  void qr(Matrix a) const {
    const Matrix q = matrix(1, job_.m, job_.order());
    const Matrix r = matrix(0, job_.order(), job_.n);
    L::qr(a, list(0), q);
    L::keep_lower(r.transposed());
    store(0, q);
    store(1, r);
  }

  void svd(Matrix a) const {
    check_finite(a);
    const bool wanted = job_.wants_vectors();
    const Matrix u = wanted ? matrix(1, job_.m, job_.u(0).columns) : Matrix{};
    const Matrix vt = wanted ? matrix(2, job_.vt(0).rows, job_.n) : Matrix{};
    const bool converged = job_.m >= job_.n
                               ? L::svd(a, list(0), list(1), u, vt.transposed())
                               : L::svd(a.transposed(), list(0), list(1), vt.transposed(), u);
    if (!converged) job_.refuse(first_, kDiverges);
    store(0, row_major(list(0), job_.order(), 1));
    if (!wanted) return;
    store(1, u);
    store(2, vt);
  }

  void eigh(Matrix a) const {
    L::keep_lower(as_lower(a));
    check_finite(a);
    const Matrix vectors = job_.wants_vectors() ? matrix(1, job_.n, job_.n) : Matrix{};
    if (!L::eigh(as_lower(a), list(0), vectors)) job_.refuse(first_, kDiverges);
    store(0, row_major(list(0), job_.n, 1));
    if (job_.wants_vectors()) store(1, vectors);
  }

  const Job<T>& job_;
  int64_t extent_;
  int64_t area_;
  Memory memory_;
  int64_t* offsets_;  // Of each vector of a matrix.
  int64_t first_ = 0;
  int64_t count_ = 0;
};

template <class T>
void run_groups(const Job<T>& job) {
  constexpr int64_t kWidth = Group<T>::kWidth;
  const int64_t grain = ceil_div(4096, kWidth * job.m * job.n) * kWidth;
  parallel_ranges(job.count, grain, [&](int64_t begin, int64_t end, int) HWY_ATTR {
    Group<T> group(job);
    for (int64_t i = begin; i < end; i += kWidth) group.run(i, std::min(kWidth, end - i));
  });
}

void run_floats(const Job<float>& job) { run_groups(job); }
void run_doubles(const Job<double>& job) { run_groups(job); }

}  // namespace wootz::cpu::factoring::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::factoring {

HWY_EXPORT(run_floats);
HWY_EXPORT(run_doubles);

void run_in_lanes(const Job<float>& job) { HWY_DYNAMIC_DISPATCH(run_floats)(job); }
void run_in_lanes(const Job<double>& job) { HWY_DYNAMIC_DISPATCH(run_doubles)(job); }

}  // namespace wootz::cpu::factoring
#endif
