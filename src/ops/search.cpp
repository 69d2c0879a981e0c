#include "ops/search.h"

#include "ops/arguments.h"
#include "ops/masks.h"
#include "wootz/indexing.h"
#include "wootz/search.h"

namespace wootz {
namespace {

using Answer = Search::Answer;

// What a table and its values are compared in: it holds both, in at least 4 bytes.
Dtype search_dtype(const array& table, const array& values) {
  const Dtype dtype = promote_types(table.dtype(), values.dtype());
  return size_of(dtype) >= 4 ? dtype : is_floating(dtype) ? float32 : int32;
}

// No dtype holds both uint64 and negative numbers.
bool lack_common_dtype(const array& table, const array& values) {
  return is_integer(table.dtype()) && is_integer(values.dtype()) &&
         !is_integer(promote_types(table.dtype(), values.dtype()));
}

array search(const char* op, Answer answer, const array& table, const array& values,
             const Shape& shape, Dtype result, Stream s) {
  const auto cast = [&](const array& a) {
    const array promoted = astype(a, promote_types(table.dtype(), values.dtype()), s);
    return astype(promoted, search_dtype(table, values), s);
  };
  return make_array(op, routine(op, Search{answer}, 3), shape, result, s, cast(table),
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

}  // namespace

array look_up(const char* op, Answer answer, const array& table, const array& values, Stream s) {
  const Dtype result = answer == Answer::member ? bool_ : index_dtype(table.size());
  if (table.size() == 0) return zeros(values.shape(), result, s);
  if (lack_common_dtype(table, values)) {
    // What the table's dtype lacks lies past its end.
    const bool below = is_signed(values.dtype());
    const array outside =
        below ? less(values, array(0), s) : greater(values, array(INT64_MAX, uint64), s);
    const array inside = look_up(op, answer, table, astype(values, below ? uint64 : int64, s), s);
    return where(outside, array(below || answer == Answer::member ? 0 : table.size(), result),
                 inside, s);
  }
  return search(op, answer, table, values, values.shape(), result, s);
}

std::optional<array> count_between(const char* op, const array& edges, const array& values,
                                   Stream s) {
  constexpr int64_t kFewEdges = 1 << 16;  // Each of the CPU's threads has counts of its own.
  if (values.size() == 0 || edges.size() > kFewEdges || lack_common_dtype(edges, values)) return {};
  return search(op, Answer::histogram, edges, values, {edges.size() - 1},
                signed_index_dtype(values.size()), s);
}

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
  return look_up(op, side == "left" ? Answer::left : Answer::right, sorted_sequence, values,
                 to_stream(s));
}

array isin(const array& element, const array& test_elements, bool invert, Where s) {
  const array table = sort(test_elements, s);  // Promotion keeps the order.
  const array found = look_up("isin", Answer::member, table, element, to_stream(s));
  return invert ? logical_not(found, s) : found;
}

}  // namespace wootz
