// Butterflies, and the element-wise steps of real and chirp transforms.

#include <numbers>

#include "cpu/fourier/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fourier/arithmetic.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include "cpu/fourier/point-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::fourier::HWY_NAMESPACE {
namespace {

using OneLane = hn::CappedTag<float, 1>;

// The points of one butterfly. The first of each transform has twiddle factors of 1.
template <bool twiddled>
struct Legs {
  HWY_INLINE Point operator[](int64_t leg) const {
    const Point x = Point::load(data + leg * stride);
    return twiddled && leg > 0 ? x * Point::all(twiddles[leg - 1]) : x;
  }
  HWY_INLINE void set(int64_t leg, const Point& x) const { x.store(data + leg * stride); }

  float* data;
  int64_t stride;
  const Complex* twiddles;
};

struct Four {
  Point a, b, c, d;
};

HWY_INLINE Four transform_four(const Point& a, const Point& b, const Point& c, const Point& d) {
  const Point even_sum = a + c;
  const Point even_difference = a - c;
  const Point odd_sum = b + d;
  const Point odd_difference = b - d;
  return {even_sum + odd_sum, even_difference.minus_i(odd_difference), even_sum - odd_sum,
          even_difference.plus_i(odd_difference)};
}

// Legs j and radix - j meet conjugate roots, so their sum and difference need only real factors,
// and give outputs k and radix - k together. A `fixed` radix of 0 stands for any.
template <int64_t fixed, class Legs>
HWY_INLINE void odd_butterfly(const Legs& x, int64_t radix, const Complex* roots) {
  constexpr int64_t kRoom = (fixed > 0 ? fixed : kMaxRadix) / 2;
  const int64_t half = radix / 2;
  Point sums[kRoom];
  Point differences[kRoom];
  const Point first = x[0];
  Point total = first;
#pragma GCC unroll 3
  for (int64_t j = 0; j < half; ++j) {
    const Point a = x[j + 1];
    const Point b = x[radix - 1 - j];
    sums[j] = a + b;
    differences[j] = a - b;
    total = total + sums[j];
  }
  x.set(0, total);
#pragma GCC unroll 3
  for (int64_t k = 0; k < half; ++k, roots += half) {
    Point cosines = first.plus_product(sums[0], hn::Set(Tag(), roots[0].real()));
    Point sines = differences[0] * hn::Set(Tag(), roots[0].imag());
#pragma GCC unroll 2
    for (int64_t j = 1; j < half; ++j) {
      const Point root = Point::all(roots[j]);
      cosines = cosines.plus_product(sums[j], root.re);
      sines = sines.plus_product(differences[j], root.im);
    }
    x.set(k + 1, cosines.plus_i(sines));
    x.set(radix - 1 - k, cosines.minus_i(sines));
  }
}

template <int64_t fixed, class Legs>
HWY_INLINE void butterfly(const Legs& x, int64_t radix, const Complex* roots) {
  if constexpr (fixed == 2) {
    const Point a = x[0];
    const Point b = x[1];
    x.set(0, a + b);
    x.set(1, a - b);
  } else if constexpr (fixed == 4) {
    const Four y = transform_four(x[0], x[1], x[2], x[3]);
    x.set(0, y.a);
    x.set(1, y.b);
    x.set(2, y.c);
    x.set(3, y.d);
  } else if constexpr (fixed == 8) {
    const Vec root = hn::Set(Tag(), std::numbers::sqrt2_v<float> / 2);
    const Four even = transform_four(x[0], x[2], x[4], x[6]);
    const Four odd = transform_four(x[1], x[3], x[5], x[7]);
    const Point b = odd.b.minus_i(odd.b);
    const Point d = odd.d.plus_i(odd.d);
    x.set(0, even.a + odd.a);
    x.set(4, even.a - odd.a);
    x.set(1, even.b.plus_product(b, root));
    x.set(5, even.b.plus_product(b, hn::Neg(root)));
    x.set(2, even.c.minus_i(odd.c));
    x.set(6, even.c.plus_i(odd.c));
    x.set(3, even.d.plus_product(d, hn::Neg(root)));
    x.set(7, even.d.plus_product(d, root));
  } else {
    odd_butterfly<fixed>(x, radix, roots);
  }
}

template <int64_t fixed>
void pass_of(float* bundle, int64_t points, const Pass& pass) {
  const int64_t radix = fixed > 0 ? fixed : pass.radix;
  const int64_t stride = pass.span * kPointFloats;
  const Complex* roots = pass.roots.data();
  for (float* end = bundle + points * kPointFloats; bundle < end; bundle += radix * stride) {
    butterfly<fixed>(Legs<false>{bundle, stride, nullptr}, radix, roots);
    const Complex* twiddles = pass.twiddles.data();
    for (int64_t at = kPointFloats; at < stride; at += kPointFloats) {
      twiddles += radix - 1;
      butterfly<fixed>(Legs<true>{bundle + at, stride, twiddles}, radix, roots);
    }
  }
}

void pass(float* bundle, int64_t points, const Pass& pass) {
  switch (pass.radix) {
    case 2:
      return pass_of<2>(bundle, points, pass);
    case 3:
      return pass_of<3>(bundle, points, pass);
    case 4:
      return pass_of<4>(bundle, points, pass);
    case 5:
      return pass_of<5>(bundle, points, pass);
    case 7:
      return pass_of<7>(bundle, points, pass);
    case 8:
      return pass_of<8>(bundle, points, pass);
    default:
      return pass_of<0>(bundle, points, pass);
  }
}

template <class P>
HWY_INLINE void untangle_pair(P& a, P& b, const P& twiddle) {
  const P even = {a.re + b.re, a.im - b.im};
  const P odd = P{a.re - b.re, a.im + b.im} * twiddle;
  a = even + odd;
  b = {even.re - odd.re, odd.im - even.im};
}

void untangle(float* bundle, Slots slots, const Complex* twiddles, float scale) {
  const int64_t last = std::ssize(slots) / 2 - 1;
  for (int64_t k = 0; k <= last / 2; ++k) {
    float* low = bundle + slots[2 * k];
    float* high = bundle + slots[2 * (last - k)];
    Point a = Point::load(low) * hn::Set(Tag(), scale);
    Point b = Point::load(high) * hn::Set(Tag(), scale);
    untangle_pair(a, b, Point::all(twiddles[k]));
    a.store(low);
    b.store(high);
  }
}

template <class D>
void untangle_row(Complex* to, const Complex* from, const Complex* twiddles, int64_t last,
                  int64_t begin, int64_t end) {
  using P = PointOf<D>;
  constexpr int64_t kStep = hn::MaxLanes(D());
  for (; begin + kStep <= end; begin += kStep) {
    const int64_t mirror = last - begin - (kStep - 1);
    P a = P::load_pairs(from + begin);
    P b = P::load_pairs(from + mirror).reversed();
    untangle_pair(a, b, P::load_pairs(twiddles + begin));
    a.store_pairs(to + begin);
    b.reversed().store_pairs(to + mirror);
  }
  if constexpr (kStep > 1) untangle_row<OneLane>(to, from, twiddles, last, begin, end);
}

void weigh(float* to, Slots slots, const float* from, std::span<const Complex> factors) {
  for (size_t k = 0; k < factors.size(); ++k, from += kPointFloats) {
    (Point::load(from) * Point::all(factors[k])).store(to + slots[2 * k]);
  }
}

template <class D>
void multiply(Complex* to, const Complex* a, const Complex* b, int64_t count) {
  using P = PointOf<D>;
  constexpr int64_t kStep = hn::MaxLanes(D());
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    (P::load_pairs(a + i) * P::load_pairs(b + i)).store_pairs(to + i);
  }
  if constexpr (kStep > 1) multiply<OneLane>(to + i, a + i, b + i, count - i);
}

}  // namespace

Arithmetic target_arithmetic() { return {pass, untangle, untangle_row<Tag>, weigh, multiply<Tag>}; }

}  // namespace wootz::cpu::fourier::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::fourier {

HWY_EXPORT(target_arithmetic);

const Arithmetic& arithmetic() {
  static const Arithmetic chosen = HWY_DYNAMIC_DISPATCH(target_arithmetic)();
  return chosen;
}

}  // namespace wootz::cpu::fourier
#endif
