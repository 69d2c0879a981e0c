#include "wootz/search.h"

#include <bit>

#include "core/routines/search.h"
#include "ops/arguments.h"
#include "ops/masks.h"
#include "wootz/indexing.h"

namespace wootz {
namespace {

using Answer = Search::Answer;

// Whether `a` comes before `b` when NaN goes last.
array sorts_before(const array& a, const array& b, Stream s) {
  if (!is_inexact(a.dtype())) return less(a, b, s);
  return where(isnan(b, s), logical_not(isnan(a, s), s), less(a, b, s), s);
}

// Search as one gather for each bit of the answer, for a device that has no kernel for it.
array composed_search(Answer answer, const array& table, const array& values, Stream s) {
  const Dtype dtype = index_dtype(table.size());
  const array size(table.size(), dtype);
  const auto entry = [&](const array& place) {
    return take(table, minimum(place, array(table.size() - 1, dtype), s), 0, s);
  };
  array places = zeros(values.shape(), dtype, s);
  for (uint64_t step = std::bit_floor<uint64_t>(table.size()); step > 0; step /= 2) {
    const array probe = entry(add(places, array(step - 1, dtype), s));
    const array passed = answer == Answer::right ? logical_not(sorts_before(values, probe, s), s)
                                                 : sorts_before(probe, values, s);
    places = where(passed, minimum(add(places, array(step, dtype), s), size, s), places, s);
  }
  return answer == Answer::member ? equal(entry(places), values, s) : places;
}

// What a table and its values are compared in: it holds both, in at least 4 bytes.
Dtype search_dtype(const array& table, const array& values) {
  const Dtype dtype = promote_types(table.dtype(), values.dtype());
  return size_of(dtype) >= 4 ? dtype : is_floating(dtype) ? float32 : int32;
}

array search(const char* op, Answer answer, const array& table, const array& values, Stream s) {
  const Dtype result = answer == Answer::member ? bool_ : index_dtype(table.size());
  if (table.size() == 0) return zeros(values.shape(), result, s);
  if (is_integer(table.dtype()) && is_integer(values.dtype()) &&
      !is_integer(promote_types(table.dtype(), values.dtype()))) {
    // No dtype holds both uint64 and negative numbers, but what the table's lacks lies past its
    // end.
    const bool below = is_signed(values.dtype());
    const array outside =
        below ? less(values, array(0), s) : greater(values, array(INT64_MAX, uint64), s);
    const array inside = search(op, answer, table, astype(values, below ? uint64 : int64, s), s);
    return where(outside, array(below || answer == Answer::member ? 0 : table.size(), result),
                 inside, s);
  }
  const auto cast = [&](const array& a) {
    const array promoted = astype(a, promote_types(table.dtype(), values.dtype()), s);
    return astype(promoted, search_dtype(table, values), s);
  };
  if (s.device.type != Device::cpu) return composed_search(answer, cast(table), cast(values), s);
  return make_array(op, routine(op, Search{answer}, 3), values.shape(), result, s, cast(table),
                    cast(values));
}

std::vector<array> coordinates(const char* op, const array& a, Stream s) {
  array rest = true_positions(op, astype(a, bool_, s), {}, s);
  std::vector<array> found(std::max(a.ndim(), 1), rest);
  for (int axis = a.ndim() - 1; axis > 0; --axis) {
    const array extent(a.shape()[axis], rest.dtype());
    found[axis] = remainder(rest, extent, s);
    found[0] = rest = floor_divide(rest, extent, s);
  }
  return found;
}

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

std::vector<array> unique_of_nothing(const array& a, const UniqueOptions& options, Stream s) {
  const Shape shape{options.size.value_or(0)};
  if (shape[0] > 0 && !options.fill_value) {
    fail("unique", "An empty array needs a `fill_value` to give {} values.", shape[0]);
  }
  std::vector results{full(shape, options.fill_value.value_or(array(0)), a.dtype(), s)};
  if (options.return_index) results.push_back(zeros(shape, uint32, s));
  if (options.return_inverse) results.push_back(zeros(a.shape(), uint32, s));
  if (options.return_counts) results.push_back(zeros(shape, int32, s));
  return results;
}

}  // namespace

array flatnonzero(const array& a, Where s) {
  return true_positions("flatnonzero", astype(a, bool_, s), {}, to_stream(s));
}

std::vector<array> nonzero(const array& a, Where s) {
  if (a.ndim() == 0) fail("nonzero", "The array has no axes.");
  return coordinates("nonzero", a, to_stream(s));
}

array argwhere(const array& a, Where s) {
  const array rows = stack(coordinates("argwhere", a, to_stream(s)), 1, s);
  return a.ndim() > 0 ? rows : index(rows, {Slice(), Slice{0, 0}}, s);
}

array count_nonzero(const array& a, const std::vector<int>& axes, bool keepdims, Where s) {
  axis_flags("count_nonzero", axes, a.ndim());
  const Dtype dtype = signed_index_dtype(a.size());
  return sum(astype(astype(a, bool_, s), dtype, s), axes, keepdims, s);
}

array count_nonzero(const array& a, int axis, bool keepdims, Where s) {
  return count_nonzero(a, std::vector{axis}, keepdims, s);
}

array count_nonzero(const array& a, bool keepdims, Where s) {
  const array count = count_true("count_nonzero", astype(a, bool_, s), to_stream(s));
  return keepdims ? reshape(count, Shape(a.ndim(), 1), s) : count;
}

array searchsorted(const array& sorted_sequence, const array& values, std::string_view side,
                   Where s) {
  const char* op = "searchsorted";
  if (sorted_sequence.ndim() != 1) {
    fail(op, "The sorted sequence must have one axis, not shape {}.",
         to_string(sorted_sequence.shape()));
  }
  if (side != "left" && side != "right") fail(op, "`side` is '{}', not 'left' or 'right'.", side);
  return search(op, side == "left" ? Answer::left : Answer::right, sorted_sequence, values,
                to_stream(s));
}

array isin(const array& element, const array& test_elements, bool invert, Where s) {
  const array table = sort(test_elements, s);  // Promotion keeps the order.
  const array found = search("isin", Answer::member, table, element, to_stream(s));
  return invert ? logical_not(found, s) : found;
}

std::vector<array> unique(const array& a, const UniqueOptions& given, Where place) {
  const char* op = "unique";
  const Stream s = to_stream(place);
  UniqueOptions options = given;
  auto& [size, with_index, with_inverse, with_counts, fill, equal_nan] = options;
  if (size && *size < 0) fail(op, "The size is {}, which is negative.", *size);
  if (size) checked_size(op, {*size}, int64);
  if (fill && fill->size() != 1) {
    fail(op, "`fill_value` must have one element, not shape {}.", to_string(fill->shape()));
  }
  if (fill) fill = reshape(astype(*fill, a.dtype(), s), {}, s);
  if (a.size() == 0) return unique_of_nothing(a, options, s);

  const array flat = flatten(a, 0, -1, s);
  const bool merges_nan = equal_nan.value_or(!size);
  // Looking each element up among the values is faster than sorting their positions too.
  const bool looks_up =
      !size && merges_nan && a.dtype() != complex64 && s.device.type == Device::cpu;
  const bool ordered = with_index || (with_inverse && !looks_up);
  const array order = ordered ? argsort(flat, 0, s) : flat;
  const array sorted = ordered ? take(flat, order, 0, s) : sort(flat, 0, s);
  const array firsts = run_starts(sorted, merges_nan, s);
  if (!size && !ordered && !with_counts) {
    std::vector results{masked_elements(op, sorted, firsts, s)};
    if (with_inverse) results.push_back(search(op, Answer::left, results[0], a, s));
    return results;
  }

  // Where each run starts, and then the end of the last.
  const array bounds = true_positions(op, firsts, size, s, 1);
  array starts = index(bounds, {Slice{0, -1}}, s);
  const array counts = subtract(index(bounds, {Slice{1}}, s), starts, s);
  const array real = greater(counts, array(0), s);
  if (size) starts = where(real, starts, array(0), s);

  std::vector results{take(sorted, starts, 0, s)};
  if (size && fill) results[0] = where(real, results[0], *fill, s);
  if (with_index) results.push_back(take(order, starts, 0, s));
  if (with_inverse) {
    results.push_back(ordered ? reshape(run_numbers(firsts, order, starts.size(), s), a.shape(), s)
                              : search(op, Answer::left, results[0], a, s));
  }
  if (with_counts) results.push_back(counts);
  return results;
}

}  // namespace wootz
