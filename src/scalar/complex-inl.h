// Formulas for complex64, computed in double: squares of float32 parts neither overflow nor lose
// digits there. Branch cuts are C99's; the inverse functions follow Kahan, "Branch Cuts for Complex
// Elementary Functions". See formulas-inl.h for how this file is included.

using Part = Vec<double>;

/// Ordered by real part, then imaginary. A NaN in either part makes a comparison false.
struct Complex {
  Complex(Part re, Part im) : re(re), im(im) {}
  explicit Complex(double value) : re(value), im(0) {}

  Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
  Complex operator-(Complex b) const { return {re - b.re, im - b.im}; }
  Complex operator-() const { return {-re, -im}; }
  Complex operator*(Complex b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  Complex operator*(Part b) const { return {re * b, im * b}; }
  Complex operator/(Complex b) const;
  auto operator==(Complex b) const { return re == b.re && im == b.im; }
  auto operator!=(Complex b) const { return re != b.re || im != b.im; }
  auto operator<(Complex b) const {
    return (re < b.re && !isnan(im) && !isnan(b.im)) || (re == b.re && im < b.im);
  }
  auto operator<=(Complex b) const { return *this < b || *this == b; }

  Part re;
  Part im;
};

template <class Mask>
Complex select(Mask mask, Complex a, Complex b) {
  return {select(mask, a.re, b.re), select(mask, a.im, b.im)};
}

inline Part real(Complex a) { return a.re; }
inline Part imag(Complex a) { return a.im; }
inline Complex conjugate(Complex a) { return {a.re, -a.im}; }
inline Complex rint(Complex a) { return {rint(a.re), rint(a.im)}; }
inline auto isinf(Complex a) { return isinf(a.re) || isinf(a.im); }
inline Complex times_i(Complex a) { return {-a.im, a.re}; }
inline Complex over_i(Complex a) { return {a.im, -a.re}; }

/// Smith's method, which gives 0 for a finite number over an infinite one.
inline Complex Complex::operator/(Complex b) const {
  const auto turn = magnitude(b.re) < magnitude(b.im);
  const Complex x = select(turn, over_i(*this), *this);
  const Complex y = select(turn, over_i(b), b);
  const Part ratio = y.im / y.re;
  const Part scale = y.re + y.im * ratio;
  return select(b == Complex(0), Complex(re / 0.0, im / 0.0),
                Complex((x.re + x.im * ratio) / scale, (x.im - x.re * ratio) / scale));
}

/// A product in which an exact zero wins over infinity and NaN.
inline Part scaled(Part a, Part b) {
  return select(a == 0 || b == 0, copysign(Part(0), a) * copysign(Part(1), b), a * b);
}

/// Infinities become numbers far beyond float32, so that the finite formulas give their limits.
inline Complex bounded(Complex a) {
  return {select(isinf(a.re), copysign(Part(1e100), a.re), a.re),
          select(isinf(a.im), copysign(Part(1e100), a.im), a.im)};
}

/// The inverse sinh of something made from `bounded` numbers.
inline Part unbounded_arcsinh(Part a) {
  return select(magnitude(a) > 1e60, a * infinity(), arcsinh(a));
}

inline Part abs(Complex a) {
  return select(isinf(a), Part(infinity()), sqrt(a.re * a.re + a.im * a.im));
}

inline Complex sign(Complex a) {
  const Complex z = bounded(a);
  return select(a == Complex(0), Complex(0), z * reciprocal(abs(z)));
}

inline Complex sqrt(Complex a) {
  const Part large = sqrt((magnitude(a.re) + abs(a)) * 0.5);
  const Part small = select(large == 0, Part(0), magnitude(a.im) / (large * 2));
  const Complex root(select(a.re < 0, small, large),
                     copysign(select(a.re < 0, large, small), a.im));
  return select(isinf(a.im), Complex(infinity(), a.im), root);
}

inline Complex exp(Complex a) {
  const Part size = exp(a.re);
  const Complex result(size * cos(a.im), select(a.im == 0, a.im, size * sin(a.im)));
  const auto no_angle = isinf(a.re) && !isfinite(a.im);
  return select(no_angle, Complex(size, size * 0), result);
}

inline Complex log(Complex a) { return {log(abs(a)), arctan2(a.im, a.re)}; }
inline Complex log2(Complex a) { return log(a) * 1.4426950408889634; }
inline Complex log10(Complex a) { return log(a) * 0.4342944819032518; }

inline Complex log1p(Complex a) {
  const Complex far = log(Complex(a.re + 1, a.im));
  const Part near = log1p(a.re * (a.re + 2) + a.im * a.im) * 0.5;
  return {select(abs(a) < 0.5, near, far.re), far.im};
}

inline Complex power(Complex a, Complex b) {
  const Complex general = select(a == Complex(0) && b.re > 0, Complex(0), exp(b * log(a)));
  const Complex exact = select(b == Complex(1), a, select(b == Complex(2), a * a, general));
  return select(b == Complex(0), Complex(1), exact);
}

inline Complex logaddexp(Complex a, Complex b) {
  const Complex high = select(a.re < b.re, b, a);
  const Complex gap = select(a.re < b.re, a, b) - high;
  return high + log1p(exp(Complex(select(a.re == b.re, Part(0), gap.re), gap.im)));
}

inline Complex sinh(Complex a) {
  return {scaled(sinh(a.re), cos(a.im)), scaled(cosh(a.re), sin(a.im))};
}

inline Complex cosh(Complex a) { return {cosh(a.re) * cos(a.im), scaled(sinh(a.re), sin(a.im))}; }

inline Complex tanh(Complex a) {
  const Part s = sinh(select(magnitude(a.re) > 100, copysign(Part(100), a.re), a.re));
  const Part t = tan(select(isinf(a.re) && !isfinite(a.im), Part(0), a.im));
  const Part secant2 = t * t + 1;
  const Part scale = reciprocal(secant2 * s * s + 1);
  return {scaled(s, secant2 * sqrt(s * s + 1) * scale), scaled(t, scale)};
}

inline Complex sin(Complex a) { return over_i(sinh(times_i(a))); }
inline Complex cos(Complex a) { return cosh(times_i(a)); }
inline Complex tan(Complex a) { return over_i(tanh(times_i(a))); }

inline Complex arcsin(Complex a) {
  const Complex z = bounded(a);
  const Complex p = sqrt(Complex(Part(1) - z.re, -z.im));
  const Complex q = sqrt(Complex(z.re + 1, z.im));
  return {arctan2(z.re, (p * q).re), unbounded_arcsinh((conjugate(p) * q).im)};
}

inline Complex arccosh(Complex a) {
  const Complex z = bounded(a);
  const Complex p = sqrt(Complex(z.re - 1, z.im));
  const Complex q = sqrt(Complex(z.re + 1, z.im));
  return {unbounded_arcsinh((conjugate(p) * q).re), arctan2(p.im, q.re) * 2};
}

inline Complex arccos(Complex a) {
  const Complex h = arccosh(a);
  return {magnitude(h.im), copysign(h.re, -a.im)};
}

inline Complex arctanh(Complex a) {
  const Complex z = bounded(a);
  const Part x = magnitude(z.re);
  const Part gap = Part(1) - x;
  return {copysign(log1p(x * 4 / (gap * gap + z.im * z.im)) * 0.25, z.re),
          arctan2(z.im * 2, gap * (x + 1) - z.im * z.im) * 0.5};
}

inline Complex arcsinh(Complex a) { return times_i(arcsin(over_i(a))); }
inline Complex arctan(Complex a) { return over_i(arctanh(times_i(a))); }
