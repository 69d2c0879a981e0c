#include "cpu/fourier/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/threads.h"

namespace wootz::cpu::fourier {
namespace {

int64_t next_fast_length(int64_t least) {
  for (int64_t length = least;; ++length) {
    int64_t rest = length;
    for (const int64_t prime : {2, 3, 5, 7}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return length;
  }
}

}  // namespace

Complex root(int64_t k, int64_t n, bool inverse) {
  const int64_t quarters = 4 * (k % n);
  const double angle = std::numbers::pi / 2 * static_cast<double>(quarters % n) / n;
  Complex z(static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle)));
  for (int64_t turn = 0; turn < quarters / n; ++turn) z = {-z.imag(), z.real()};
  return inverse ? z : std::conj(z);
}

std::vector<Complex> untangling_twiddles(int64_t length, bool inverse) {
  std::vector<Complex> twiddles(length / 4 + 1);
  for (int64_t k = 0; k < std::ssize(twiddles); ++k) {
    twiddles[k] = root(4 * k + length, 4 * length, inverse);
  }
  return twiddles;
}

bool has_small_factors(int64_t n) {
  n >>= std::countr_zero(static_cast<uint64_t>(n));
  for (int64_t prime = 3; prime <= kMaxRadix && n > kMaxRadix; prime += 2) {
    while (n % prime == 0) n /= prime;
  }
  return n <= kMaxRadix;
}

// Large radices go first, where no twiddle factors are needed.
std::vector<int64_t> radices(int64_t n) {
  std::vector<int64_t> found;
  int twos = std::countr_zero(static_cast<uint64_t>(n));
  n >>= twos;
  while (twos > 0) {
    const int bits = twos == 4 ? 2 : std::min(twos, 3);
    found.push_back(int64_t{1} << bits);
    twos -= bits;
  }
  for (int64_t prime = 3; prime <= std::min(n, kMaxRadix); prime += 2) {
    for (; n % prime == 0; n /= prime) found.push_back(prime);
  }
  std::ranges::sort(found, std::greater());
  return found;
}

Chirp::Chirp(int64_t n, bool inverse, int64_t unit)
    : factors(n), filter(unit * next_fast_length(ceil_div(2 * n - 1, unit))) {
  for (int64_t j = 0, square = 0; j < n; square = (square + 2 * j + 1) % (2 * n), ++j) {
    factors[j] = root(square, 2 * n, inverse);
    filter[j] = filter[(padded() - j) % padded()] = std::conj(factors[j]);
  }
}

}  // namespace wootz::cpu::fourier
