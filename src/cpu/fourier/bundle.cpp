#include "cpu/fourier/bundle.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace wootz::cpu::fourier {
namespace {

// A part of a bundle this small stays in the first cache for all of its passes.
constexpr int64_t kCachedFloats = 6 * 1024;

// The radix of each pass, for the small factors of n. Large primes go first, where no twiddle
// factors are needed.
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

Pass make_pass(int64_t radix, int64_t span) {
  Pass pass{radix, span};
  for (int64_t j = 0; j < span; ++j) {
    for (int64_t leg = 1; leg < radix; ++leg) pass.twiddles.push_back(root(j * leg, span * radix));
  }
  for (int64_t k = 1; radix % 2 == 1 && k <= radix / 2; ++k) {
    for (int64_t j = 1; j <= radix / 2; ++j) pass.roots.push_back(root(j * k, radix));
  }
  return pass;
}

// Where the passes expect point j: at its digits reversed.
int64_t place(int64_t j, const std::vector<Pass>& passes) {
  int64_t found = 0;
  for (auto pass = passes.rbegin(); pass != passes.rend(); ++pass) {
    found += j % pass->radix * pass->span;
    j /= pass->radix;
  }
  return found;
}

}  // namespace

Complex root(int64_t k, int64_t n, bool inverse) {
  const int64_t quarters = 4 * (k % n);
  const double angle = std::numbers::pi / 2 * static_cast<double>(quarters % n) / n;
  Complex z(static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle)));
  for (int64_t turn = 0; turn < quarters / n; ++turn) z = {-z.imag(), z.real()};
  return inverse ? z : std::conj(z);
}

std::vector<Complex> untangling_twiddles(const Problem& problem) {
  std::vector<Complex> twiddles(problem.length / 4 + 1);
  for (int64_t k = 0; k < std::ssize(twiddles); ++k) {
    twiddles[k] = root(4 * k + problem.length, 4 * problem.length, problem.inverse);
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

double bundle_cost(int64_t points) {
  double each = 8 + std::sqrt(points) / 8;  // Moving a point, which a larger bundle makes slower.
  for (const int64_t radix : radices(points)) each += 3 + (radix > 8 ? 0.7 : 0.3) * radix;
  return each * static_cast<double>(points);
}

BundlePlan::BundlePlan(const Problem& problem) : problem_(problem) {
  const int64_t points = problem.points();
  int64_t span = 1;
  for (const int64_t radix : radices(points)) {
    passes_.push_back(make_pass(radix, span));
    span *= radix;
  }
  if (problem.paired()) untangling_ = untangling_twiddles(problem);

  // An odd number of reals takes a point each. The last term of a paired spectrum has a spare one.
  const bool odd = problem.real && !problem.paired();
  const int64_t lanes = transfers_.lanes;
  for (int64_t i = 0; i < problem.input_floats(); ++i) {
    const int64_t part = odd && !problem.inverse ? 2 * i : i;
    const int64_t j = part / 2;
    const int64_t point = j == points ? j : place(problem.inverse ? points - j : j, passes_);
    input_slots_.push_back(static_cast<int32_t>((2 * point + part % 2) * lanes));
  }
  for (int64_t i = 0; i < problem.output_floats(); ++i) {
    output_slots_.push_back(static_cast<int32_t>((odd && problem.inverse ? 2 * i : i) * lanes));
  }
}

void BundlePlan::load(float* bundle, const float* from, const Lines& lines) const {
  const int64_t lanes = transfers_.lanes;
  float* spare = bundle + problem_.points() * 2 * lanes;
  if (problem_.real && !problem_.paired()) std::fill(bundle, spare, 0.0F);
  transfers_.load(bundle, input_slots_, from, lines);
  if (problem_.real && problem_.inverse) {
    std::fill_n(bundle + lanes, lanes, 0.0F);
    if (problem_.paired()) {
      std::fill_n(spare + lanes, lanes, 0.0F);
      arithmetic_.untangle(bundle, input_slots_, untangling_.data());
    } else {
      // The signal is twice the real part of what the terms give, with half of the first.
      for (int64_t lane = 0; lane < lanes; ++lane) bundle[lane] /= 2;
    }
  }
  transform(bundle);
  if (problem_.paired() && !problem_.inverse) {
    std::copy_n(bundle, 2 * lanes, spare);
    arithmetic_.untangle(bundle, output_slots_, untangling_.data());
  }
}

void BundlePlan::store(const float* bundle, float* to, const Lines& lines, float scale) const {
  if (problem_.paired() && !problem_.inverse) scale /= 2;
  if (problem_.real && !problem_.paired() && problem_.inverse) scale *= 2;
  transfers_.store(bundle, output_slots_, to, lines, scale);
}

// Depth first, so that only the last passes over a large bundle leave the first cache.
void BundlePlan::transform(float* bundle, size_t passes) const {
  if (passes == 0) return;
  const Pass& last = passes_[passes - 1];
  const int64_t points = last.radix * last.span;
  const int64_t part_floats = last.span * 2 * transfers_.lanes;
  if (last.radix * part_floats <= kCachedFloats) {
    for (size_t i = 0; i + 1 < passes; ++i) arithmetic_.pass(bundle, points, passes_[i]);
  } else {
    for (int64_t i = 0; i < last.radix; ++i) transform(bundle + i * part_floats, passes - 1);
  }
  arithmetic_.pass(bundle, points, last);
}

size_t BundlePlan::bytes() const {
  size_t factors = untangling_.size();
  for (const Pass& pass : passes_) factors += pass.twiddles.size() + pass.roots.size();
  return factors * sizeof(Complex) + (input_slots_.size() + output_slots_.size()) * sizeof(int32_t);
}

}  // namespace wootz::cpu::fourier
