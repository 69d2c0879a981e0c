#include "cpu/fourier/row.h"

#include <algorithm>
#include <limits>

#include "core/memory.h"
#include "core/threads.h"

namespace wootz::cpu::fourier {
namespace {

constexpr int64_t kTaskPoints = 8192;

Complex* pairs(float* floats) { return reinterpret_cast<Complex*>(floats); }
const Complex* pairs(const float* floats) { return reinterpret_cast<const Complex*>(floats); }

// Calls `body(begin, end, bundle)` on ranges of `count` items, each of which has `points`.
template <class Body>
void share(const Scratch& scratch, int64_t count, int64_t points, const Body& body) {
  if (scratch.pitch == 0) return body(0, count, scratch.bundles);
  parallel_ranges(count, ceil_div(kTaskPoints, points),
                  [&](int64_t begin, int64_t end, int thread) {
                    body(begin, end, scratch.bundles + thread * scratch.pitch);
                  });
}

// Takes the first `floats` of the spare memory.
float* take(Scratch& scratch, int64_t floats) {
  return std::exchange(scratch.spare, scratch.spare + aligned(floats));
}

// The height of the cheapest matrix for the four-step algorithm, which counts idle lanes.
int64_t best_height(int64_t n) {
  const int64_t lanes = transfers().lanes;
  std::pair<double, int64_t> best(std::numeric_limits<double>::infinity(), 1);
  for (int64_t height = 1; height * height <= n; ++height) {
    if (n % height != 0) continue;
    const int64_t width = n / height;
    const double cost =
        ceil_div(width, lanes) * bundle_cost(height) + ceil_div(height, lanes) * bundle_cost(width);
    best = std::min(best, {cost, height});
  }
  return best.second;
}

// The four-step algorithm. The row is read as a matrix: its columns are transformed, multiplied by
// twiddle factors and turned into bundles of its rows, whose transforms are the output's columns.
class FourStep final : public RowPlan {
 public:
  FourStep(int64_t n, bool inverse)
      : height_(best_height(n)),
        width_(n / height_),
        columns_({height_, false, inverse}),
        rows_({width_, false, inverse}),
        by_lane_(allocate_host(height_ * lanes_ * sizeof(Complex))) {
    for (int64_t k = 0; k < height_; ++k) {
      for (int64_t lane = 0; lane < lanes_; ++lane) {
        const Complex twiddle = root(k * lane, n, inverse);
        by_lane_.data<float>()[2 * k * lanes_ + lane] = twiddle.real();
        by_lane_.data<float>()[(2 * k + 1) * lanes_ + lane] = twiddle.imag();
      }
    }
    by_point_.reserve(ceil_div(width_, lanes_) * height_);
    for (int64_t column = 0; column < width_; column += lanes_) {
      for (int64_t k = 0; k < height_; ++k) by_point_.push_back(root(k * column, n, inverse));
    }
  }

  void run(const float* from, float* to, float scale, const Scratch& scratch) const override {
    const int64_t pitch = rows_.bundle_floats();
    const auto do_columns = [&](int64_t begin, int64_t end, float* bundle) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = i * lanes_;
        const int64_t count = std::min(lanes_, width_ - first);
        columns_.load(bundle, from + 2 * first, {Layout::complex_columns, 2 * width_, count});
        transfers().turn(bundle, scratch.spare,
                         {height_, by_lane_.data<float>(), &by_point_[i * height_],
                          rows_.input_slots().subspan(2 * first, 2 * count), pitch});
      }
    };
    const auto do_rows = [&](int64_t begin, int64_t end, float* /*bundle*/) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = i * lanes_;
        const int64_t count = std::min(lanes_, height_ - first);
        float* bundle = scratch.spare + i * pitch;
        rows_.transform(bundle);
        rows_.store(bundle, to + 2 * first, {Layout::complex_columns, 2 * height_, count}, scale);
      }
    };
    share(scratch, ceil_div(width_, lanes_), height_ * lanes_, do_columns);
    share(scratch, ceil_div(height_, lanes_), width_ * lanes_, do_rows);
  }

  Needs needs() const override {
    return {(height_ + lanes_) * 2 * lanes_, ceil_div(height_, lanes_) * rows_.bundle_floats()};
  }
  size_t bytes() const override {
    return columns_.bytes() + rows_.bytes() +
           (height_ * lanes_ + by_point_.size()) * sizeof(Complex);
  }

 private:
  int64_t lanes_ = transfers().lanes;
  int64_t height_;
  int64_t width_;
  BundlePlan columns_;
  BundlePlan rows_;
  // A twiddle factor is the product of one from each, so the tables are far shorter than the row.
  Memory by_lane_;
  std::vector<Complex> by_point_;
};

// A length with a large prime factor, transformed by Bluestein's algorithm.
class Convolved final : public RowPlan {
 public:
  // The units are those that fill the lanes of a four-step transform.
  Convolved(int64_t n, bool inverse)
      : chirp_(n, inverse, n < 512 ? 64 : 256),
        padded_(chirp_.padded()),
        forward_(padded_, false),
        backward_(padded_, true) {
    const auto [bundle, spare] = forward_.needs();
    const Memory memory = allocate_host((aligned(bundle) + spare) * sizeof(float));
    auto* filter = reinterpret_cast<float*>(chirp_.filter.data());
    forward_.run(filter, filter, 1.0F / static_cast<float>(padded_),
                 {memory.data<float>(), 0, memory.data<float>() + aligned(bundle)});
  }

  void run(const float* from, float* to, float scale, const Scratch& given) const override {
    Scratch scratch = given;
    float* work = take(scratch, 2 * padded_);
    const auto multiply = [&](float* product, const float* a, const std::vector<Complex>& b) {
      share(scratch, std::ssize(b), 1, [&](int64_t begin, int64_t end, float* /*bundle*/) {
        arithmetic().multiply(pairs(product) + begin, pairs(a) + begin, &b[begin], end - begin);
      });
    };
    multiply(work, from, chirp_.factors);
    std::fill(work + 2 * chirp_.factors.size(), work + 2 * padded_, 0.0F);
    forward_.run(work, work, 1, scratch);
    multiply(work, work, chirp_.filter);
    backward_.run(work, work, scale, scratch);
    multiply(to, work, chirp_.factors);
  }

  Needs needs() const override {
    return {forward_.needs().bundle, aligned(2 * padded_) + forward_.needs().spare};
  }
  size_t bytes() const override { return 2 * forward_.bytes() + chirp_.bytes(); }

 private:
  Chirp chirp_;
  int64_t padded_;
  FourStep forward_;
  FourStep backward_;
};

// An even number of reals, transformed as half as many complex numbers.
class Paired final : public RowPlan {
 public:
  explicit Paired(const Problem& problem)
      : points_(problem.points()),
        inverse_(problem.inverse),
        complex_(make({points_, false, inverse_})),
        twiddles_(untangling_twiddles(problem.length, inverse_)) {}

  void run(const float* from, float* to, float scale, const Scratch& scratch) const override {
    if (inverse_) {
      pairs(to)[0] = {from[0] + from[2 * points_], from[0] - from[2 * points_]};
      untangle(from, to, scratch);
      complex_->run(to, to, scale, scratch);
    } else {
      complex_->run(from, to, scale / 2, scratch);
      untangle(to, to, scratch);
      pairs(to)[points_] = 2 * (to[0] - to[1]);
      pairs(to)[0] = 2 * (to[0] + to[1]);
    }
  }

  Needs needs() const override { return complex_->needs(); }
  size_t bytes() const override { return complex_->bytes() + twiddles_.size() * sizeof(Complex); }

 private:
  void untangle(const float* from, float* to, const Scratch& scratch) const {
    share(scratch, points_ / 2, 2, [&](int64_t begin, int64_t end, float* /*bundle*/) {
      arithmetic().untangle_row(pairs(to), pairs(from), twiddles_.data(), points_, begin + 1,
                                end + 1);
    });
  }

  int64_t points_;
  bool inverse_;
  std::unique_ptr<RowPlan> complex_;
  std::vector<Complex> twiddles_;
};

// An odd number of reals, transformed as complex numbers.
class Widened final : public RowPlan {
 public:
  explicit Widened(const Problem& problem)
      : problem_(problem), complex_(make({problem.length, false, problem.inverse})) {}

  void run(const float* from, float* to, float scale, const Scratch& given) const override {
    const int64_t n = problem_.length;
    Scratch scratch = given;
    float* work = take(scratch, 2 * n);
    if (problem_.inverse) {
      // The signal is twice the real part of what the terms give, with half of the first.
      std::fill(std::copy_n(from, n + 1, work), work + 2 * n, 0.0F);
      pairs(work)[0] = from[0] / 2;
      complex_->run(work, work, 2 * scale, scratch);
#pragma omp simd
      for (int64_t j = 0; j < n; ++j) to[j] = work[2 * j];
    } else {
#pragma omp simd
      for (int64_t j = 0; j < n; ++j) {
        work[2 * j] = from[j];
        work[2 * j + 1] = 0;
      }
      complex_->run(work, work, scale, scratch);
      std::copy_n(work, n + 1, to);
      to[1] = 0;
    }
  }

  Needs needs() const override {
    return {complex_->needs().bundle, aligned(2 * problem_.length) + complex_->needs().spare};
  }
  size_t bytes() const override { return complex_->bytes(); }

 private:
  Problem problem_;
  std::unique_ptr<RowPlan> complex_;
};

}  // namespace

std::unique_ptr<RowPlan> RowPlan::make(const Problem& problem) {
  if (problem.paired()) return std::make_unique<Paired>(problem);
  if (problem.real) return std::make_unique<Widened>(problem);
  if (has_small_factors(problem.length)) {
    return std::make_unique<FourStep>(problem.length, problem.inverse);
  }
  return std::make_unique<Convolved>(problem.length, problem.inverse);
}

}  // namespace wootz::cpu::fourier
