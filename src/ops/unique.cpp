#include "ops/arguments.h"
#include "ops/histograms.h"
#include "ops/masks.h"
#include "ops/search.h"
#include "wootz/indexing.h"
#include "wootz/search.h"

namespace wootz {
namespace {

constexpr const char* kOp = "unique";

// In an array this large, a pass that finds whether the values are small is cheap beside a sort.
constexpr int64_t kManyIntegers = 1 << 21;
constexpr int64_t kSmallIntegers = 1 << 15;

// Marks the first element of each run of equal ones.
array run_starts(const array& sorted, bool equal_nan, Stream s) {
  const array before = index(sorted, {Slice{0, -1}}, s);
  array differs = not_equal(index(sorted, {Slice{1}}, s), before, s);
  if (equal_nan && is_inexact(sorted.dtype())) {
    differs = logical_and(differs, logical_not(isnan(before, s), s), s);
  }
  return concatenate({ones({1}, bool_, s), std::move(differs)}, 0, s);
}

// Which run each element went to when `order` sorted them, clamped to the first `runs`.
array run_numbers(const array& firsts, const array& order, int64_t runs, Stream s) {
  const Dtype dtype = order.dtype();
  const array seen = cumsum(astype(firsts, dtype, s), 0, false, true, s);
  const array last(std::clamp<int64_t>(runs, 1, order.size()) - 1, dtype);
  const array numbers = minimum(subtract(seen, array(1, dtype), s), last, s);
  return put_along_axis(zeros(order.shape(), dtype, s), order, numbers, 0, s);
}

// For each element, how many distinct values are less. All NaNs are one.
array ranks(const array& a, Stream s) {
  const array flat = flatten(a, 0, -1, s);
  const array order = argsort(flat, 0, s);
  const array firsts = run_starts(take(flat, order, 0, s), true, s);
  return reshape(run_numbers(firsts, order, a.size(), s), a.shape(), s);
}

// A value for each row of a matrix, which compare as the rows do. Each round packs the ranks of
// neighbouring columns into one word, so all the rounds together sort twice the matrix.
array row_keys(array rows, Stream s) {
  const int64_t count = rows.shape()[0];
  if (rows.size() == 0) return zeros({count}, uint8, s);
  if (rows.size() > UINT32_MAX) fail(kOp, "With an axis, the limit is 2^32 - 1 elements.");
  while (rows.shape()[1] > 1) {
    array halves = astype(ranks(rows, s), uint64, s);
    if (rows.shape()[1] % 2 != 0)
      halves = concatenate({halves, zeros({count, 1}, uint64, s)}, 1, s);
    const auto columns = [&](int64_t first) {
      return index(halves, {Slice(), Slice{first, {}, 2}}, s);
    };
    rows = bitwise_or(left_shift(columns(0), array(32, uint64), s), columns(1), s);
  }
  return reshape(rows, {count}, s);
}

// `a` has no elements along the axis.
std::vector<array> of_nothing(const array& a, int axis, const Shape& inverse,
                              const UniqueOptions& options, Stream s) {
  const int64_t size = options.size.value_or(0);
  if (size > 0 && !options.fill_value) {
    fail(kOp, "An empty array needs a `fill_value` to give {} values.", size);
  }
  Shape shape = a.shape();
  shape[axis] = size;
  std::vector results{full(shape, options.fill_value.value_or(array(0)), a.dtype(), s)};
  if (options.return_index) results.push_back(zeros({size}, uint32, s));
  if (options.return_inverse) results.push_back(zeros(inverse, uint32, s));
  if (options.return_counts) results.push_back(zeros({size}, int32, s));
  return results;
}

// Looking each element up among the values is faster than sorting their positions too.
std::vector<array> with_inverse(const array& values, const array& a, const UniqueOptions& options,
                                Stream s) {
  if (!options.return_inverse) return {values};
  return {values, look_up(kOp, Search::Answer::left, values, a, s)};
}

// Where neither a size nor first positions are wanted.
std::vector<array> by_values(const array& a, bool equal_nan, const UniqueOptions& options,
                             Stream s) {
  const array flat = flatten(a, 0, -1, s);
  if (is_integer(a.dtype()) && a.size() >= kManyIntegers) {
    if (const std::optional<array> counts = count_if_below(kOp, flat, kSmallIntegers, s)) {
      const array values = true_positions(kOp, astype(*counts, bool_, s), {}, s);
      std::vector results = with_inverse(astype(values, a.dtype(), s), a, options, s);
      if (options.return_counts) results.push_back(take(*counts, values, s));
      return results;
    }
  }
  const array sorted = sort(flat, 0, s);
  const array firsts = run_starts(sorted, equal_nan, s);
  if (!options.return_counts) {
    return with_inverse(masked_elements(kOp, sorted, firsts, s), a, options, s);
  }
  const auto [values, counts] = masked_runs(kOp, sorted, firsts, s);
  std::vector results = with_inverse(values, a, options, s);
  results.push_back(counts);
  return results;
}

// The slices of `a` along an axis that start runs, once `order` has sorted them. Without an order
// they are sorted already.
std::vector<array> by_runs(const array& a, int axis, const std::optional<array>& order,
                           const array& firsts, const Shape& inverse, const UniqueOptions& options,
                           Stream s) {
  // Where each run starts, and then the end of the last.
  const array bounds = true_positions(kOp, firsts, options.size, s, 1);
  const array starts = index(bounds, {Slice{0, -1}}, s);
  const array counts = subtract(index(bounds, {Slice{1}}, s), starts, s);
  const array real = greater(counts, array(0), s);
  array picks = options.size ? where(real, starts, array(0), s) : starts;
  if (order) picks = take(*order, picks, 0, s);
  std::vector results{take(a, picks, axis, s)};
  if (options.size && options.fill_value) {
    Shape along(a.ndim() - axis, 1);
    along[0] = *options.size;
    results[0] = where(reshape(real, along, s), results[0], *options.fill_value, s);
  }
  if (options.return_index) results.push_back(picks);
  if (options.return_inverse) {
    results.push_back(reshape(run_numbers(firsts, *order, picks.size(), s), inverse, s));
  }
  if (options.return_counts) results.push_back(counts);
  return results;
}

std::vector<array> of_slices(const array& a, int axis, const UniqueOptions& options, Stream s) {
  const int64_t count = a.shape()[axis];
  if (count == 0) return of_nothing(a, axis, {0}, options, s);
  const array rows = reshape(moveaxis(a, axis, 0, s), {count, a.size() / count}, s);
  const array keys = row_keys(rows, s);
  const array order = argsort(keys, 0, s);
  array firsts = run_starts(take(keys, order, 0, s), true, s);
  if (is_inexact(a.dtype()) && !options.equal_nan.value_or(false)) {
    firsts = logical_or(firsts, take(any(isnan(rows, s), 1, false, s), order, 0, s), s);
  }
  return by_runs(a, axis, order, firsts, {count}, options, s);
}

std::vector<array> of_elements(const array& a, const UniqueOptions& options, Stream s) {
  const array flat = flatten(a, 0, -1, s);
  if (a.size() == 0) return of_nothing(flat, 0, a.shape(), options, s);
  const bool equal_nan = options.equal_nan.value_or(!options.size);
  const bool searchable = !options.size && equal_nan && a.dtype() != complex64;
  if (options.return_index || (options.return_inverse && !searchable)) {
    const array order = argsort(flat, 0, s);
    const array firsts = run_starts(take(flat, order, 0, s), equal_nan, s);
    return by_runs(flat, 0, order, firsts, a.shape(), options, s);
  }
  if (!options.size) return by_values(a, equal_nan, options, s);
  const array sorted = sort(flat, 0, s);
  return by_runs(sorted, 0, {}, run_starts(sorted, equal_nan, s), {}, options, s);
}

}  // namespace

std::vector<array> unique(const array& a, const UniqueOptions& given, Where place) {
  const Stream s = to_stream(place);
  UniqueOptions options = given;
  if (const std::optional<int64_t> size = options.size) {
    if (*size < 0) fail(kOp, "The size is {}, which is negative.", *size);
    checked_size(kOp, {*size}, int64);
  }
  if (std::optional<array>& fill = options.fill_value) {
    if (fill->size() != 1) {
      fail(kOp, "`fill_value` must have one element, not shape {}.", to_string(fill->shape()));
    }
    fill = reshape(astype(*fill, a.dtype(), s), {}, s);
  }
  if (!options.axis) return of_elements(a, options, s);
  const int axis = checked_axis(kOp, *options.axis, a.ndim());
  return a.ndim() == 1 ? of_elements(a, options, s) : of_slices(a, axis, options, s);
}

}  // namespace wootz
