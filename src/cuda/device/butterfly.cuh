#pragma once

// Forward Fourier transforms of a few points in registers. Once the loops are unrolled, every index
// and every root of unity is a constant.
namespace wootz::cuda {

__forceinline__ float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__forceinline__ float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__forceinline__ float2 operator*(float2 a, float b) { return {a.x * b, a.y * b}; }
__forceinline__ float2 operator*(float2 a, float2 b) {
  return {fmaf(a.x, b.x, -a.y * b.y), fmaf(a.x, b.y, a.y * b.x)};
}
__forceinline__ float2 conjugate(float2 a) { return {a.x, -a.y}; }
__forceinline__ float2 times_minus_i(float2 a) { return {a.y, -a.x}; }
__forceinline__ float2 add_scaled(float2 sum, float2 a, float b) {
  return {fmaf(a.x, b, sum.x), fmaf(a.y, b, sum.y)};
}

/// exp(-2 pi i k / n) for each k, by Taylor's series.
template <int n>
struct Roots {
  constexpr Roots() {
    for (int k = 0; k < n; ++k) {
      const double angle = -6.283185307179586 * (2 * k > n ? k - n : k) / n;
      double sums[4] = {};
      double term = 1;
      for (int power = 0; power < 28; term *= angle / ++power) sums[power % 4] += term;
      re[k] = float(sums[0] - sums[2]);
      im[k] = float(sums[1] - sums[3]);
    }
  }

  __forceinline__ float2 turn(float2 a, int k) const {
    if (k == 0) return a;
    if (4 * k == n) return times_minus_i(a);
    return a * float2{re[k], im[k]};
  }

  float re[n] = {};
  float im[n] = {};
};

constexpr int first_factor(int n) {
  if (n > 4 && n % 4 == 0) return 4;
  int factor = 2;
  while (factor < n && n % factor != 0) ++factor;
  return factor;
}

/// For an odd n. Terms k and n - k share their products.
template <int n>
__forceinline__ void odd_butterfly(float2 (&v)[n]) {
  constexpr Roots<n> kRoots;
  const float2 first = v[0];
  float2 sums[n / 2];
  float2 differences[n / 2];
#pragma unroll
  for (int j = 0; j < n / 2; ++j) {
    sums[j] = v[j + 1] + v[n - 1 - j];
    differences[j] = times_minus_i(v[j + 1] - v[n - 1 - j]);
    v[0] = v[0] + sums[j];
  }
#pragma unroll
  for (int k = 1; k <= n / 2; ++k) {
    float2 even = add_scaled(first, sums[0], kRoots.re[k]);
    float2 odd = differences[0] * kRoots.im[k];
#pragma unroll
    for (int j = 1; j < n / 2; ++j) {
      even = add_scaled(even, sums[j], kRoots.re[(j + 1) * k % n]);
      odd = add_scaled(odd, differences[j], kRoots.im[(j + 1) * k % n]);
    }
    v[k] = even - odd;
    v[n - k] = even + odd;
  }
}

template <int n>
__forceinline__ void butterfly(float2 (&v)[n]) {
  constexpr int kHeight = first_factor(n);
  if constexpr (n == 2) {
    const float2 first = v[0];
    v[0] = first + v[1];
    v[1] = first - v[1];
  } else if constexpr (kHeight == n) {
    odd_butterfly(v);
  } else {
    constexpr int kWidth = n / kHeight;
    constexpr Roots<n> kRoots;
    float2 rows[kHeight][kWidth];
#pragma unroll
    for (int j = 0; j < kWidth; ++j) {
      float2 column[kHeight];
#pragma unroll
      for (int i = 0; i < kHeight; ++i) column[i] = v[i * kWidth + j];
      butterfly(column);
#pragma unroll
      for (int i = 0; i < kHeight; ++i) rows[i][j] = kRoots.turn(column[i], i * j);
    }
#pragma unroll
    for (int i = 0; i < kHeight; ++i) {
      butterfly(rows[i]);
#pragma unroll
      for (int j = 0; j < kWidth; ++j) v[j * kHeight + i] = rows[i][j];
    }
  }
}

}  // namespace wootz::cuda
