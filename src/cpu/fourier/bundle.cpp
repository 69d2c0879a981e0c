#include "cpu/fourier/bundle.h"

#include <algorithm>
#include <cmath>

#include "core/memory.h"

namespace wootz::cpu::fourier {
namespace {

// A part of a bundle this small stays in the first cache for all of its passes.
constexpr int64_t kCachedFloats = 6 * 1024;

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
  for (size_t i = passes.size(); i-- > 0;) {
    found += j % passes[i].radix * passes[i].span;
    j /= passes[i].radix;
  }
  return passes.empty() ? j : found;
}

}  // namespace

double bundle_cost(int64_t points) {
  double each = 8 + std::sqrt(points) / 8;  // Moving a point, which a larger bundle makes slower.
  for (const int64_t radix : radices(points)) each += 3 + (radix > 8 ? 0.7 : 0.3) * radix;
  return each * static_cast<double>(points);
}

struct BundlePlan::Convolver {
  explicit Convolver(int64_t points)
      : chirp(points, false, 16),
        forward({chirp.padded(), false, false}),
        backward({chirp.padded(), false, true}) {
    const Memory bundle = allocate_host(forward.bundle_floats() * sizeof(float));
    auto* filter = reinterpret_cast<float*>(chirp.filter.data());
    const Lines line{Layout::rows, 0, 1};
    forward.load(bundle.data<float>(), filter, line);
    forward.store(bundle.data<float>(), filter, line, 1.0F / static_cast<float>(chirp.padded()));
  }

  // Each product also puts the points where the next transform expects them.
  void run(float* bundle) const {
    const auto weigh = arithmetic().weigh;
    float* other = bundle + forward.bundle_floats();
    std::fill_n(other, forward.bundle_floats(), 0.0F);
    weigh(other, forward.input_slots_, bundle, chirp.factors);
    forward.transform(other);
    weigh(bundle, backward.input_slots_, other, chirp.filter);
    backward.transform(bundle);
    weigh(bundle, backward.output_slots_, bundle, chirp.factors);
  }

  Chirp chirp;
  BundlePlan forward;
  BundlePlan backward;
};

BundlePlan::~BundlePlan() = default;

BundlePlan::BundlePlan(const Problem& problem) : problem_(problem) {
  const int64_t points = problem.points();
  if (has_small_factors(points)) {
    int64_t span = 1;
    for (const int64_t radix : radices(points)) {
      passes_.push_back(make_pass(radix, span));
      span *= radix;
    }
  } else {
    convolver_ = std::make_unique<Convolver>(points);
  }
  if (problem.paired()) untangling_ = untangling_twiddles(problem.length, problem.inverse);

  // An odd number of reals takes a point each. The last term of a paired spectrum has a spare one.
  const bool odd = problem.real && !problem.paired();
  const int64_t lanes = transfers_.lanes;
  for (int64_t i = 0; i < problem.input_floats(); ++i) {
    const int64_t part = odd && !problem.inverse ? 2 * i : i;
    const int64_t j = part / 2;
    const int64_t point =
        j == points ? j : place(problem.inverse ? (points - j) % points : j, passes_);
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
      arithmetic_.untangle(bundle, input_slots_, untangling_.data(), 1);
    } else {
      // The signal is twice the real part of what the terms give, with half of the first.
      for (int64_t lane = 0; lane < lanes; ++lane) bundle[lane] /= 2;
    }
  }
  transform(bundle);
  if (problem_.paired() && !problem_.inverse) {
    std::copy_n(bundle, 2 * lanes, spare);
    arithmetic_.untangle(bundle, output_slots_, untangling_.data(), 0.5F);
  }
}

void BundlePlan::store(const float* bundle, float* to, const Lines& lines, float scale) const {
  if (problem_.real && !problem_.paired() && problem_.inverse) scale *= 2;
  transfers_.store(bundle, output_slots_, to, lines, scale);
}

void BundlePlan::transform(float* bundle) const {
  if (convolver_) return convolver_->run(bundle);
  transform(bundle, passes_.size());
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

int64_t BundlePlan::bundle_floats() const {
  if (convolver_) return 2 * convolver_->forward.bundle_floats();
  return (problem_.points() + 1) * 2 * transfers_.lanes;
}

size_t BundlePlan::bytes() const {
  size_t factors = untangling_.size();
  for (const Pass& pass : passes_) factors += pass.twiddles.size() + pass.roots.size();
  const size_t slots = input_slots_.size() + output_slots_.size();
  const size_t own = factors * sizeof(Complex) + slots * sizeof(int32_t);
  return convolver_ ? own + convolver_->chirp.bytes() + 2 * convolver_->forward.bytes() : own;
}

}  // namespace wootz::cpu::fourier
