#include "cuda/fourier/tables.h"

#include <fmt/format.h>

#include <bit>
#include <complex>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

namespace wootz::cuda::fourier {
namespace {

using Complex = std::complex<double>;

constexpr int kRadices[] = {31, 29, 23, 20, 19, 18, 17, 16, 15, 14, 13,
                            12, 11, 10, 9,  8,  7,  6,  5,  4,  3,  2};

Radices choose_from(std::span<const int> choices, int points) {
  const auto cost = [](const Radices& radices) {
    return std::pair(radices.size(), std::accumulate(radices.begin(), radices.end(), 0));
  };
  Radices best;
  for (size_t i = 0; i < choices.size(); ++i) {
    const int radix = choices[i];
    if (radix == points) return {radix};
    if (points % radix != 0) continue;
    Radices radices = choose_from(choices.subspan(i), points / radix);
    if (radices.empty()) continue;
    radices.insert(radices.begin(), radix);
    if (best.empty() || cost(radices) < cost(best)) best = radices;
  }
  return best;
}

Complex root(int k, int n) { return std::polar(1.0, -2 * std::numbers::pi * k / n); }

// The chirp, and then the spectrum of its conjugate over `points`. That is even, so each term is a
// sum of cosines.
std::vector<Complex> chirp_and_filter(int length, int points) {
  std::vector<Complex> table(length + points);
  std::vector<double> cosines(points);
  for (int j = 0; j < length; ++j) table[j] = root(j * j % (2 * length), 2 * length);
  for (int k = 0; k < points; ++k) cosines[k] = root(k, points).real();
  for (int k = 0; 2 * k <= points; ++k) {
    Complex sum = 0.5;
    for (int j = 1, angle = k; j < length; ++j) {
      sum += table[j] * cosines[angle];
      angle += k - (angle + k < points ? 0 : points);
    }
    table[length + k] = table[length + (points - k) % points] = std::conj(sum) * (2.0 / points);
  }
  return table;
}

}  // namespace

Radices choose_radices(int points) { return choose_from(kRadices, points); }

int convolved_points(int length) {
  const int least = 2 * length - 1;
  const int unit = static_cast<int>(std::bit_floor<unsigned>(least)) / 8;
  for (const int factor : {9, 10, 12, 14}) {
    if (factor * unit >= least) return factor * unit;
  }
  return 16 * unit;
}

std::string twiddle_text(int length, int points, const Radices& radices) {
  std::vector<Complex> table;
  if (points > length) table = chirp_and_filter(length, points);
  for (int k = 0; points < length && k < points; ++k) table.push_back(root(k, length));
  for (int span = points; const int radix : radices) {
    const int part = span / radix;
    for (int i = part; part > 1 && i < span; ++i)
      table.push_back(root(i / part * (i % part), span));
    span = part;
  }
  std::string text;
  for (const Complex& factor : table) {
    fmt::format_to(std::back_inserter(text), "{{{:.8e}f,{:.8e}f}},\n",
                   static_cast<float>(factor.real()), static_cast<float>(factor.imag()));
  }
  return text + "{}";  // An array cannot be empty.
}

}  // namespace wootz::cuda::fourier
