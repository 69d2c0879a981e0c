// Formulas for integers and floats, named as in scalar_ops.def. Ops that are missing here come
// straight from the vocabulary. See formulas-inl.h for how this file is included.

template <class V>
concept Float = kIsFloat<typename V::Lane>;
template <class V>
concept Integer = kIsInteger<typename V::Lane>;
template <class V>
concept Real = Float<V> || Integer<V>;

// clang-format off
template <class V> V add(V a, V b) { return a + b; }
template <class V> V subtract(V a, V b) { return a - b; }
template <class V> V multiply(V a, V b) { return a * b; }
template <class V> V divide(V a, V b) { return a / b; }
template <class V> V negative(V a) { return -a; }
template <class V> V square(V a) { return a * a; }
template <class V> V reciprocal(V a) { return V(1) / a; }
template <class V> V rsqrt(V a) { return V(1) / sqrt(a); }

template <class V> auto equal(V a, V b) { return a == b; }
template <class V> auto not_equal(V a, V b) { return a != b; }
template <class V> auto less(V a, V b) { return a < b; }
template <class V> auto less_equal(V a, V b) { return a <= b; }
template <class V> auto greater(V a, V b) { return b < a; }
template <class V> auto greater_equal(V a, V b) { return b <= a; }
template <class V> auto isnan(V a) { return a != a; }  // NOLINT(misc-redundant-expression)
template <class V> auto isfinite(V a) { return !(isnan(a) || isinf(a)); }
template <Float V> auto isinf(V a) { return magnitude(a) == infinity(); }
template <Integer V> auto isinf(V a) { return isnan(a); }  // Never.
template <class V> V maximum(V a, V b) { return select(b < a || isnan(a), a, b); }
template <class V> V minimum(V a, V b) { return select(a < b || isnan(a), a, b); }

template <Integer V> auto logical_and(V a, V b) { return a != 0 && b != 0; }
template <Integer V> auto logical_or(V a, V b) { return a != 0 || b != 0; }
template <Integer V> auto logical_xor(V a, V b) { return (a != 0) != (b != 0); }
template <Integer V> auto logical_not(V a) { return a == 0; }
template <Integer V> V bitwise_and(V a, V b) { return a & b; }
template <Integer V> V bitwise_or(V a, V b) { return a | b; }
template <Integer V> V bitwise_xor(V a, V b) { return a ^ b; }
template <Integer V> V bitwise_invert(V a) { return a ^ V(-1); }

template <Float V> V abs(V a) { return magnitude(a); }
template <Integer V> V abs(V a) { return select(a < 0, -a, a); }
template <Integer V> V floor(V a) { return a; }
template <Integer V> V ceil(V a) { return a; }
template <Integer V> V trunc(V a) { return a; }
template <Integer V> V rint(V a) { return a; }
template <Real V> V real(V a) { return a; }
template <Real V> V imag(V /*a*/) { return 0; }
template <Real V> V conjugate(V a) { return a; }
// clang-format on

template <Real V>
V sign(V a) {
  return select(a > 0, V(1), select(a < 0, V(-1), select(a == 0, V(0), a)));
}

template <Integer V>
V left_shift(V a, V b) {
  const V count = b & (8 * sizeof(typename V::Lane) - 1);
  return select(count == b, a << count, V(0));
}

template <Integer V>
V right_shift(V a, V b) {
  const V count = b & (8 * sizeof(typename V::Lane) - 1);
  return select(count == b, a >> count, select(a < 0, V(-1), V(0)));
}

template <class V>
struct Division {
  V quotient;
  V remainder;
};

/// Both are negated if b is, and then floor(n / d) is ~(~n / d) for a negative n. `Divisor` is V,
/// or a V that the vocabulary has prepared for faster division.
template <Integer V, class Divisor>
Division<V> divmod(V a, Divisor divisor) {
  const V b = divisor;
  V n = a;
  V flip = 0;
  if constexpr (kIsSigned<typename V::Lane>) {
    const V negate = select(b < 0, V(-1), V(0));
    n = (a ^ negate) - negate;
    flip = select((n & ((a & negate) ^ -1)) < 0, V(-1), V(0));  // -MIN is positive, as unsigned.
  }
  const V q = quotient(n ^ flip, divisor) ^ flip;
  return {select(b == 0, V(0), q), select(b == 0, V(0), a - q * b)};
}

/// C's fmod. While the rounded quotient is small it is right or one too large, and one fused
/// multiply-add gives the remainder exactly.
template <Float V>
V truncated_remainder(V a, V b) {
  const V x = magnitude(a);
  const V y = magnitude(b);
  const V q = trunc(x / y);
  V r = fma(-q, y, x);
  r = copysign(select(r < 0, r + y, r), a);
  const auto hard = !(q < (sizeof(typename V::Lane) == 4 ? 0x1p23 : 0x1p52)) || isnan(r);
  return any(hard) ? select(hard, library_fmod(a, b), r) : r;
}

/// As Python's: the remainder is exact, and the quotient is the integer that goes with it.
template <Float V>
Division<V> divmod(V a, V b) {
  const V r = truncated_remainder(a, b);
  const auto rounded_up = r != 0 && (r < 0) != (b < 0);
  const V near = (a - r) / b - select(rounded_up, V(1), V(0));
  const V below = floor(near);
  const V q = select(near - below > 0.5, below + 1, below);
  const V ratio = a / b;
  return {select(b == 0, ratio, select(near == 0, copysign(V(0), ratio), q)),
          select(r == 0, copysign(V(0), b), select(rounded_up, r + b, r))};
}

template <Real V, class Divisor>
V floor_divide(V a, Divisor b) {
  return divmod(a, b).quotient;
}

template <Real V, class Divisor>
V remainder(V a, Divisor b) {
  return divmod(a, b).remainder;
}

template <Integer V>
V power(V a, V b) {
  // Only 1 and -1 have a nonzero negative power, and for them its parity decides.
  V result = select(b < 0 && abs(a) != 1, V(0), V(1));
  for (V rest = select(b < 0, b & 1, b); any(rest != 0); rest = rest >> 1) {
    result = select((rest & 1) != 0, result * a, result);
    a = a * a;
  }
  return result;
}

template <Float V>
V power(V a, V b) {
  return pow(a, b);
}

template <Float V>
V logaddexp(V a, V b) {
  const V gap = select(a == b, V(0), magnitude(a - b));  // Equal infinities have no difference.
  return select(a < b, b, a) + log1p_fraction(exp(-gap));
}

template <Float V>
V sigmoid(V a) {
  const V small = exp(-magnitude(a));
  return select(a < 0, small, V(1)) / (small + 1);
}

/// For libraries that lack it: Winitzki's estimate, good to 0.2%, then Halley's iteration. Near 1
/// the residual comes from erfc, since erf has no digits left there.
template <Float V>
V erfinv(V a) {
  const V y = magnitude(a);
  const V tail = V(1) - y;
  const V w = -log(tail * (y + 1));
  const V middle = V(4.330746750799873) - w * 0.5;
  const V estimate = sqrt(sqrt(middle * middle + w * 6.802721088435375) - middle);
  const V half_root_pi = 0.886226925452758;
  V x = select(y < 0.1, y * half_root_pi, estimate);
  for (int step = 0; step < (sizeof(typename V::Lane) == 4 ? 2 : 3); ++step) {
    const V residual = select(y < 0.5, erf(x) - y, tail - erfc(x));
    const V newton = residual * exp(x * x) * half_root_pi;
    x = x - newton / (x * newton + 1);
  }
  return copysign(select(y == 1, V(infinity()), x), a);
}
