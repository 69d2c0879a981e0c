#pragma once

#include "cuda/device/factor_arguments.cuh"
#include "cuda/device/fault.cuh"
#include "scalar/types.h"

// One vocabulary for real and complex elements.
namespace wootz::cuda::factoring {

using scalar::If;
using scalar::kIs;

template <class R>
struct alignas(2 * sizeof(R)) Complex {
  Complex() = default;
  Complex(R re, R im = 0) : re(re), im(im) {}
  template <class Other>
  explicit Complex(Complex<Other> z) : re(z.re), im(z.im) {}

  friend Complex operator-(Complex z) { return {-z.re, -z.im}; }
  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
  friend Complex operator/(Complex a, R b) { return {a.re / b, a.im / b}; }
  friend Complex operator*(Complex a, Complex b) {
    return {fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re)};
  }
  // The divisor is scaled first, so that its square stays in range.
  friend Complex operator/(Complex a, Complex b) {
    const R size = fmax(fabs(b.re), fabs(b.im));
    const Complex unit = b / size;
    return a * Complex(unit.re, -unit.im) / fma(unit.re, unit.re, unit.im * unit.im) / size;
  }
  friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }

  R re;
  R im;
};

template <class T>
inline constexpr bool kComplex = kIs<T, Complex<float>> || kIs<T, Complex<double>>;
template <class T>
using Real = If<kIs<T, float> || kIs<T, Complex<float>>, float, double>;
template <class T>
using Doubled = If<kComplex<T>, Complex<double>, double>;
template <class T>
inline constexpr Real<T> kEpsilon = kIs<Real<T>, float> ? 0x1p-23 : 0x1p-52;
/// The least positive number that has all its digits.
template <class T>
inline constexpr Real<T> kLeast = kIs<Real<T>, float> ? 0x1p-126 : 0x1p-1022;

template <class T>
Real<T> real(T x) {
  if constexpr (kComplex<T>) {
    return x.re;
  } else {
    return x;
  }
}

template <class T>
Real<T> imag(T x) {
  if constexpr (kComplex<T>) {
    return x.im;
  } else {
    return 0;
  }
}

template <class T>
T conj(T x) {
  if constexpr (kComplex<T>) x.im = -x.im;
  return x;
}

/// a b + c.
template <class T>
T mad(T a, T b, T c) {
  if constexpr (kComplex<T>) {
    return {fma(a.re, b.re, fma(-a.im, b.im, c.re)), fma(a.re, b.im, fma(a.im, b.re, c.im))};
  } else {
    return fma(a, b, c);
  }
}

/// |x|^2 + c.
template <class T>
Real<T> add_square(T x, Real<T> c) {
  return fma(real(x), real(x), kComplex<T> ? fma(imag(x), imag(x), c) : c);
}

template <class T>
Real<T> modulus(T x) {
  return kComplex<T> ? hypot(real(x), imag(x)) : fabs(real(x));
}

/// The cheap magnitude by which pivots are chosen.
template <class T>
Real<T> size_of(T x) {
  return kComplex<T> ? fabs(real(x)) + fabs(imag(x)) : fabs(real(x));
}

template <class T>
bool is_nan(T x) {
  return isnan(real(x)) || isnan(imag(x));
}

template <class T>
bool is_finite(T x) {
  return isfinite(real(x)) && isfinite(imag(x));
}

/// Magnitudes are in the order of their bits, with NaN last.
inline unsigned bits(float x) { return __float_as_uint(x); }
inline unsigned long long bits(double x) { return __double_as_longlong(x); }
template <class T>
using Bits = decltype(bits(Real<T>()));

/// The bits of the larger part's magnitude.
template <class T>
Bits<T> peak(T x) {
  return max(bits(fabs(real(x))), bits(fabs(imag(x))));
}

/// The power of two that brings the magnitude with these bits near 1.
inline float unit_scale(unsigned magnitude) {
  return __uint_as_float((254 - min(max(magnitude >> 23 & 255, 1U), 253U)) << 23);
}
inline double unit_scale(unsigned long long magnitude) {
  return __longlong_as_double((2046 - min(max(magnitude >> 52 & 2047, 1ULL), 2045ULL)) << 52);
}

/// 1 / sqrt(x) for a normal x. A step of Newton's removes the bias of the hardware's estimate.
inline float inverse_root(float x) {
  float y;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return fmaf(fmaf(-x * y, y, 1.0F), 0.5F * y, y);
}
inline double inverse_root(double x) { return rsqrt(x); }

template <class T>
T from_lane(T x, int lane) {
  if constexpr (kComplex<T>) {
    return {from_lane(x.re, lane), from_lane(x.im, lane)};
  } else {
    return __shfl_sync(~0U, x, lane);
  }
}

inline bool within(Part part, long long row, long long column) {
  return part == Part::all || (part == Part::lower ? column <= row : column >= row);
}

inline void refuse(void* fault, long long index, Defect defect) {
  report(static_cast<Fault*>(fault), index, static_cast<long long>(defect));
}

/// A product that keeps its exponent apart, and so overflows only if its result does.
template <class T>
class Determinant {
 public:
  using Wide = Doubled<T>;

  void negate() { product_ = -product_; }

  void multiply(Wide factor) {
    const Wide next = product_ * factor;
    const double size = size_of(next);
    product_ = size > 1e-100 && size < 1e100 ? next : normalize(product_) * normalize(factor);
  }

  void multiply(const Determinant& other) {
    exponent_ += other.exponent_;
    multiply(other.product_);
  }

  /// Stores the value in `first`, or with a `logarithm` the sign.
  void store(T* first, Real<T>* logarithm) const {
    Wide result = product_;
    if (logarithm != nullptr) {
      const double size = modulus(product_);
      *logarithm = log(size) + exponent_ * 0.6931471805599453;
      if (size > 0) result = kComplex<T> ? product_ / size : Wide(copysign(1.0, real(product_)));
    } else if (exponent_ != 0) {
      if constexpr (kComplex<T>) {
        result = {scalbn(result.re, exponent_), scalbn(result.im, exponent_)};
      } else {
        result = scalbn(result, exponent_);
      }
    }
    *first = product_ == Wide(0) ? T(0) : T(result);
  }

 private:
  Wide normalize(Wide x) {
    const double scale = unit_scale(peak(x));
    exponent_ += 1023 - static_cast<int>(bits(scale) >> 52);
    return x * scale;
  }

  Wide product_ = 1;
  int exponent_ = 0;
};

/// Where `row` ends up after the swaps, which are numbered from `base`.
template <class Swap>
unsigned place_after(const Swap* swaps, int count, int base, int row) {
#pragma unroll 8
  for (int k = 0; k < count; ++k) {
    const int other = static_cast<int>(swaps[k]) - base;
    row = row == k ? other : row == other ? k : row;
  }
  return row;
}

}  // namespace wootz::cuda::factoring
