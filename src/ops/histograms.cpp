#include "ops/histograms.h"

#include <cmath>

#include "ops/search.h"
#include "ops/selection.h"
#include "wootz/eval.h"
#include "wootz/indexing.h"
#include "wootz/search.h"

namespace wootz {
namespace {

using Weights = const std::optional<array>&;

// The count or the weight of each of `slots` values.
array tally(const char* op, const array& values, int64_t slots, Weights weights, Stream s) {
  if (weights && weights->shape() != values.shape()) {
    fail(op, "Weights of shape {} do not match shape {}.", to_string(weights->shape()),
         to_string(values.shape()));
  }
  const array each = weights ? *weights : array(1, signed_index_dtype(values.size()));
  const Dtype dtype = each.dtype() == bool_ || (is_integer(each.dtype()) && each.itemsize() < 4)
                          ? int32
                          : each.dtype();
  checked_size(op, {slots}, dtype);
  return write_flat(op, zeros({slots}, dtype, s), values, each, Combine::add, s);
}

array as_indices(const array& x, Stream s) {
  return astype(x, x.itemsize() == 8 ? int64 : x.dtype() == uint32 ? uint32 : int32, s);
}

// As unsigned, a negative value is the largest, so one pass finds either.
int64_t negative_or_largest(const array& values, Stream s) {
  constexpr int64_t kFew = 512;  // A loop over these costs less than a stage's set-up.
  return visit_dtype(values.dtype(), [&]<class T>(std::type_identity<T>) -> int64_t {
    if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) {
      using Bits = std::make_unsigned_t<T>;
      if (values.size() <= kFew) {
        const auto* first = reinterpret_cast<const Bits*>(values.data<T>());
        return static_cast<T>(std::ranges::max(std::span(first, values.size())));
      }
      return static_cast<T>(max(view(values, dtype_of<Bits>(), s), false, s).template item<Bits>());
    }
    return 0;
  });
}

std::pair<double, double> extremes(const array& a, Stream s) {
  const array least = min(a, false, s);
  const array most = max(a, false, s);
  eval(least, most);
  return {least.item<double>(), most.item<double>()};
}

// NumPy's edges, with its roundings in T.
template <class T>
array equal_edges(T first, T last, int64_t bins, Dtype dtype) {
  if (first == last) {
    first -= T{0.5};
    last += T{0.5};
  }
  const T step = (last - first) / static_cast<T>(bins);
  if (!(step > 0 && std::isfinite(step))) {
    fail("histogram", "The range from {} to {} cannot be cut into {} bins.", first, last, bins);
  }
  std::vector<T> edges(bins + 1, last);
  for (int64_t i = 0; i < bins; ++i) edges[i] = static_cast<T>(i) * step + first;
  return array(edges.data(), {bins + 1}, dtype);
}

void check_bins(int64_t bins) {
  if (bins < 1 || bins > INT32_MAX) fail("histogram", "Got {} bins, not 1 to 2^31 - 1.", bins);
}

array count_bins(const array& a, const array& edges, Weights weights, Stream s) {
  const int64_t bins = edges.size() - 1;
  check_bins(bins);
  if (!weights) {
    if (std::optional<array> counts = count_between("histogram", edges, a, s)) return *counts;
  }
  // Slot 0 takes what lies below the bins, and the last slot what lies above.
  const array places = searchsorted(edges, a, "right", s);
  const array slots =
      where(equal(a, index(edges, {-1}, s), s), array(bins, places.dtype()), places, s);
  return index(tally("histogram", slots, bins + 2, weights, s), {Slice{1, -1}}, s);
}

array fill_bins(const array& a, const array& edges, bool density, Weights weights, Stream s) {
  array counts = count_bins(a, edges, weights, s);
  if (!density) return counts;
  const array widths = subtract(index(edges, {Slice{1}}, s), index(edges, {Slice{0, -1}}, s), s);
  return divide(divide(counts, widths, s), sum(counts, false, s), s);
}

void check_real(const array& a) {
  if (a.dtype() == complex64) fail("histogram", "The dtype complex64 is not supported.");
}

}  // namespace

std::optional<array> count_if_below(const char* op, const array& x, int64_t limit, Stream s) {
  const array values = as_indices(x, s);
  const int64_t most = negative_or_largest(values, s);
  if (most < 0 || most >= limit) return {};
  return tally(op, values, most + 1, {}, s);
}

array bincount(const array& x, Weights weights, int64_t minlength, Where where) {
  const char* op = "bincount";
  if (x.ndim() != 1 || is_inexact(x.dtype())) {
    fail(op, "`x` must be integers along one axis, not {} of shape {}.", to_string(x.dtype()),
         to_string(x.shape()));
  }
  if (minlength < 0) fail(op, "`minlength` is {}, which is negative.", minlength);
  const Stream s = to_stream(where);
  const array values = as_indices(x, s);
  if (x.size() == 0) return tally(op, values, minlength, weights, s);
  const int64_t most = negative_or_largest(values, s);
  if (most < 0 || most == INT64_MAX) {
    fail(op, "There is no bin for the value {}.",
         x.dtype() == uint64 ? std::to_string(static_cast<uint64_t>(most)) : std::to_string(most));
  }
  return tally(op, values, std::max(minlength, most + 1), weights, s);
}

std::pair<array, array> histogram(const array& a, const array& edges, bool density, Weights weights,
                                  Where s) {
  check_real(a);
  check_real(edges);
  if (edges.ndim() != 1 || edges.size() < 2) {
    fail("histogram", "There must be at least two edges along one axis, not shape {}.",
         to_string(edges.shape()));
  }
  const array rises = less_equal(index(edges, {Slice{0, -1}}, s), index(edges, {Slice{1}}, s), s);
  if (!all(rises, false, s).item<bool>())
    fail("histogram", "The edges must be in ascending order.");
  return {fill_bins(a, edges, density, weights, to_stream(s)), edges};
}

std::pair<array, array> histogram(const array& a, int64_t bins,
                                  std::optional<std::pair<double, double>> range, bool density,
                                  Weights weights, Where where) {
  check_real(a);
  check_bins(bins);
  const Stream s = to_stream(where);
  const Dtype dtype = is_floating(a.dtype()) ? promote_types(a.dtype(), float32) : float64;
  const auto [first, last] = range ? *range : a.size() > 0 ? extremes(a, s) : std::pair(0.0, 1.0);
  const array edges = !range && a.size() > 0 && dtype == float32
                          ? equal_edges<float>(first, last, bins, dtype)
                          : equal_edges(first, last, bins, dtype);
  return {fill_bins(a, edges, density, weights, s), edges};
}

}  // namespace wootz
