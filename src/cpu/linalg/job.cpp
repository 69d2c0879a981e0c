#include "cpu/linalg/job.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace wootz::cpu::factoring {
namespace {

template <class T>
bool is_nan(T x) {
  return std::isnan(std::real(x)) || std::isnan(std::imag(x));
}

// Divides `x` by a power of two that brings it near 1, and adds that to `exponent`.
template <class Wide>
Wide normalize(Wide x, int64_t& exponent) {
  const double size = std::abs(x);
  if (size == 0 || !std::isfinite(size)) return x;
  const int power = std::ilogb(size);
  exponent += power;
  return x / std::ldexp(1.0, power);
}

}  // namespace

template <class T>
void Job<T>::check_definite(int64_t index, T last) const {
  if (!is_nan(last)) return;
  const View<T> lower = work.upper ? input(index).transposed() : input(index);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      if (is_nan(lower(i, j))) return;
    }
  }
  refuse(index, kIndefinite);
}

// The product keeps its exponent apart, so it overflows only if the determinant does.
template <class T>
void Job<T>::store_determinant(int64_t index, const T* diagonal, int64_t step,
                               bool odd_swaps) const {
  using Wide = std::conditional_t<kComplex<T>, std::complex<double>, double>;
  Wide product = odd_swaps ? -1 : 1;
  int64_t exponent = 0;
  for (int64_t i = 0; i < n; ++i) {
    const Wide factor = diagonal[i * step];
    const Wide next = product * factor;
    const double square = std::norm(next);
    product = square > 1e-200 && square < 1e200
                  ? next
                  : normalize(product, exponent) * normalize(factor, exponent);
  }
  T& first = *result(0, index, 1).data;
  if (product == Wide{0}) product = 0;  // Not -0.
  if (work.kind == Kind::log_determinant) {
    const double size = std::abs(product);
    if constexpr (kComplex<T>) {
      first = size == 0 ? T{0} : static_cast<T>(product / size);
    } else {
      first = size > 0 ? std::copysign(1.0, product) : product;
    }
    *result<Real<T>>(1, index, 1).data = std::log(size) + exponent * std::numbers::ln2;
  } else if (exponent == 0) {
    first = static_cast<T>(product);
  } else {
    const auto scaled = [&](double x) { return static_cast<Real<T>>(std::scalbln(x, exponent)); };
    if constexpr (kComplex<T>) {
      first = {scaled(product.real()), scaled(product.imag())};
    } else {
      first = scaled(product);
    }
  }
}

template <class T>
void Job<T>::store_places(int64_t index) const {
  const uint32_t* const swaps = result<uint32_t>(1, index, order()).data;
  uint32_t* const places = result<uint32_t>(2, index, m).data;
  std::iota(places, places + m, 0);
  for (int64_t i = order() - 1; i >= 0; --i) std::swap(places[i], places[swaps[i]]);
}

template struct Job<float>;
template struct Job<double>;
template struct Job<complex64_t>;

}  // namespace wootz::cpu::factoring
