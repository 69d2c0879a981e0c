// Each lane of a vector seeks one root. A step takes the root of a function with only the two poles
// around it, and with the same value and slope: Ren-Cang Li, "Solving secular equations stably and
// efficiently" (1993).

#include "cpu/linalg/secular.h"

#include <algorithm>
#include <limits>

#include "core/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linalg/secular.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::factoring::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A root that needs more is reported as not found.
constexpr int kMostSteps = 12;

// The roots from `first`. Each lies between the poles `left` and `right`, but the last of all is
// beyond both. Spare lanes repeat that one.
template <class T, bool squares>
class Search {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using M = hn::Mask<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

 public:
  HWY_INLINE Search(const Secular<T>& equation, int64_t first)
      : equation_(equation), first_(first), left_index_(std::min(first, equation.n - 2)) {
    T lanes[4][kLanes];
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const int64_t i = std::min(first + lane, equation.n - 2);
      for (int side = 0; side < 2; ++side) {
        lanes[side][lane] = equation.d[i + side];
        lanes[2 + side][lane] = equation.z[i + side] * equation.z[i + side];
      }
    }
    left_ = hn::LoadU(D(), lanes[0]);
    right_ = hn::LoadU(D(), lanes[1]);
    left_weight_ = hn::LoadU(D(), lanes[2]);
    right_weight_ = hn::LoadU(D(), lanes[3]);
    last_ = hn::Not(hn::FirstN(D(), std::min(kLanes, equation.n - 1 - first)));
  }

  HWY_INLINE void run(Root<T>* roots) {
    start();
    M found = hn::FirstN(D(), 0);
    M fixed = hn::Not(found);
    V previous = all(0);
    for (int step = 0; step < kMostSteps; ++step) {
      const Value f = evaluate();
      found = hn::Le(hn::Abs(f.value), f.error);
      if (hn::AllTrue(D(), found)) break;
      // The other model takes over if this one has crept.
      fixed = hn::Xor(fixed, hn::And(hn::Gt(f.value * previous, all(0)),
                                     hn::Gt(all(10) * hn::Abs(f.value), hn::Abs(previous))));
      previous = f.value;
      const M above = hn::Gt(f.value, all(0));
      high_ = hn::IfThenElse(above, offset_, high_);
      low_ = hn::IfThenElse(above, low_, offset_);
      offset_ = hn::IfThenElse(found, offset_, bracketed(offset_ + correction(f, fixed)));
    }
    if constexpr (squares) offset_ = offset_ / (pole_ + hn::Sqrt(pole_ * pole_ + offset_));
    T lanes[3][kLanes];
    hn::StoreU(pole_, D(), lanes[0]);
    hn::StoreU(offset_, D(), lanes[1]);
    hn::StoreU(hn::IfThenElseZero(found, all(1)), D(), lanes[2]);
    for (int64_t lane = 0; lane < std::min(kLanes, equation_.n - first_); ++lane) {
      roots[first_ + lane] = {lanes[0][lane], lanes[1][lane], lanes[2][lane] != 0};
    }
  }

 private:
  struct Value {
    V value;
    V left_slope;  // Of the terms up to the left pole.
    V right_slope;
    V error;  // A bound on the value's.
  };

  static HWY_INLINE V all(T x) { return hn::Set(D(), x); }

  HWY_INLINE V from_pole(V d) const { return squares ? (d - pole_) * (d + pole_) : d - pole_; }

  // Bisects where a step leaves the interval that holds the root, or is NaN.
  HWY_INLINE V bracketed(V x) const {
    const M inside = hn::And(hn::And(hn::Ge(x, low_), hn::Le(x, high_)), hn::Ne(x, all(0)));
    return hn::IfThenElse(inside, x, all(0.5) * (low_ + high_));
  }

  // The root of c x^2 - a x + b that lies on our side, in the form that cancels nothing.
  HWY_INLINE V quadratic_root(V a, V b, V c) const {
    const V root = hn::Sqrt(hn::Abs(a * a - all(4) * b * c));
    const V signed_root = hn::IfThenElse(last_, root, hn::Neg(root));
    const M alike = hn::Ge(a * signed_root, all(0));
    return hn::IfThenElse(alike, a + signed_root, b + b) /
           hn::IfThenElse(alike, c + c, a - signed_root);
  }

  // The sign at the middle tells which pole is nearer. The first guess takes the terms of the other
  // poles as constant.
  HWY_INLINE void start() {
    pole_ = hn::IfThenElse(last_, right_, left_);
    const V half = all(0.5) * hn::IfThenElse(last_, all(equation_.rho), from_pole(right_));
    offset_ = half;
    const V middle = evaluate().value;
    const V rest = middle - left_weight_ / (from_pole(left_) - half) -
                   right_weight_ / (from_pole(right_) - half);
    const M lower = hn::Gt(middle, all(0));
    from_left_ = hn::AndNot(last_, lower);
    pole_ = hn::IfThenElse(from_left_, left_, right_);
    low_ = hn::IfThenZeroElse(lower, hn::IfThenElse(last_, half, hn::Neg(half)));
    high_ = hn::IfThenElse(lower, half, hn::IfThenElseZero(last_, half + half));
    const V left = from_pole(left_);
    const V right = from_pole(right_);
    offset_ = bracketed(quadratic_root(rest * (left + right) + left_weight_ + right_weight_,
                                       left_weight_ * right + right_weight_ * left, rest));
  }

  // With `fixed`, the nearer pole keeps its own weight. Otherwise each stands for its whole side.
  HWY_INLINE V correction(const Value& f, M fixed) const {
    const V left = from_pole(left_) - offset_;
    const V right = from_pole(right_) - offset_;
    const V slope = f.left_slope + f.right_slope;
    const V own = hn::IfThenElse(from_left_, left_weight_, right_weight_) / offset_ / offset_;
    const V left_slope =
        hn::IfThenElse(fixed, hn::IfThenElse(from_left_, own, slope - own), f.left_slope);
    const V right_slope =
        hn::IfThenElse(fixed, hn::IfThenElse(from_left_, slope - own, own), f.right_slope);
    return quadratic_root((left + right) * f.value - left * right * slope, left * right * f.value,
                          f.value - left * left_slope - right * right_slope);
  }

  // Each side is summed from its far end, where the terms are small.
  HWY_INLINE Value evaluate() const {
    V partial_sums = all(0);
    const auto add = [&](int64_t j, M lanes, V& sum, V& slope) HWY_ATTR {
      const V z = all(equation_.z[j]);
      const V ratio = hn::IfThenElseZero(lanes, z / (from_pole(all(equation_.d[j])) - offset_));
      partial_sums = partial_sums + hn::IfThenElseZero(lanes, hn::Abs(sum));
      sum = hn::MulAdd(z, ratio, sum);
      slope = hn::MulAdd(ratio, ratio, slope);
    };
    const auto beyond = [&](int64_t j) HWY_ATTR { return hn::Gt(all(equation_.d[j]), left_); };
    V sums[2] = {all(0), all(0)};
    V slopes[2] = {all(0), all(0)};
    for (int64_t j = 0; j < std::min(equation_.n - 1, first_ + kLanes); ++j) {
      add(j, hn::Not(beyond(j)), sums[0], slopes[0]);
    }
    for (int64_t j = equation_.n - 1; j > left_index_; --j) add(j, beyond(j), sums[1], slopes[1]);
    const V constant = all(1 / equation_.rho);
    const V size = all(8) * (hn::Abs(sums[0]) + hn::Abs(sums[1])) + partial_sums + constant +
                   constant + hn::Abs(offset_) * (slopes[0] + slopes[1]);
    // An overflow makes the bound NaN, which no value meets.
    const V error = hn::MulAdd(size, all(0), size * all(std::numeric_limits<T>::epsilon() / 2));
    return {constant + sums[0] + sums[1], slopes[0], slopes[1], error};
  }

  const Secular<T>& equation_;
  int64_t first_;
  int64_t left_index_;  // In the first lane.
  V left_;
  V right_;
  V left_weight_;
  V right_weight_;
  M last_;
  M from_left_;  // Whether the nearer pole is the left one.
  V pole_;
  // The estimate and its bounds, from that pole. For singular values, they are between squares.
  V offset_;
  V low_;
  V high_;
};

template <class T>
void find_range(const Secular<T>& equation, Root<T>* roots, int64_t begin, int64_t end) {
  for (int64_t first = begin; first < end; first += hn::Lanes(hn::ScalableTag<T>())) {
    if (equation.squares) {
      Search<T, true>(equation, first).run(roots);
    } else {
      Search<T, false>(equation, first).run(roots);
    }
  }
}

}  // namespace

void find_floats(const Secular<float>& equation, Root<float>* roots, int64_t begin, int64_t end) {
  find_range(equation, roots, begin, end);
}
void find_doubles(const Secular<double>& equation, Root<double>* roots, int64_t begin,
                  int64_t end) {
  find_range(equation, roots, begin, end);
}

}  // namespace wootz::cpu::factoring::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::factoring {

HWY_EXPORT(find_floats);
HWY_EXPORT(find_doubles);

template <class T>
void find_roots(const Secular<T>& equation, Root<T>* roots) {
  const int64_t grain = equation.n < 128 ? equation.n : 32;  // Whole vectors.
  parallel_ranges(equation.n, grain, [&](int64_t begin, int64_t end, int /*thread*/) {
    if constexpr (sizeof(T) == sizeof(float)) {
      HWY_DYNAMIC_DISPATCH(find_floats)(equation, roots, begin, end);
    } else {
      HWY_DYNAMIC_DISPATCH(find_doubles)(equation, roots, begin, end);
    }
  });
}
template void find_roots(const Secular<float>&, Root<float>*);
template void find_roots(const Secular<double>&, Root<double>*);

}  // namespace wootz::cpu::factoring
#endif
