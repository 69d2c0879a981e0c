#include "ops/arguments.h"

namespace wootz {
namespace {

// Kernels order dense rows. Another axis is moved to the end, and the result is a view that moves
// it back, so it costs one transposing copy.
array order(std::string_view op, Sort sort, const array& a, int axis, Where s) {
  axis = checked_axis(op, axis, a.ndim());
  const int64_t length = a.shape()[axis];
  const int64_t given = sort.k;
  if (sort.mode == Sort::Mode::partition) {
    if (sort.k < 0) sort.k += length;
    if (sort.k < 0 || sort.k >= length) {
      fail(op, "kth is {}, but axis {} has size {}.", given, axis, length);
    }
  } else if (sort.k < 0 || sort.k > length) {
    fail(op, "k is {}, but axis {} has size {}.", given, axis, length);
  }
  const Stream stream = to_stream(s);
  array rows = moveaxis(a, axis, -1, stream);
  Shape shape = rows.shape();
  if (sort.mode == Sort::Mode::top) shape.back() = sort.k;
  const Dtype dtype = sort.indices ? index_dtype(length) : a.dtype();
  return moveaxis(make_array(op, sort, shape, dtype, stream, std::move(rows)), -1, axis, stream);
}

array flat(const array& a, Where s) { return flatten(a, 0, -1, s); }

}  // namespace

array sort(const array& a, int axis, Where s) {
  return order("sort", {Sort::Mode::full, false, 0}, a, axis, s);
}

array argsort(const array& a, int axis, Where s) {
  return order("argsort", {Sort::Mode::full, true, 0}, a, axis, s);
}

array partition(const array& a, int64_t kth, int axis, Where s) {
  return order("partition", {Sort::Mode::partition, false, kth}, a, axis, s);
}

array argpartition(const array& a, int64_t kth, int axis, Where s) {
  return order("argpartition", {Sort::Mode::partition, true, kth}, a, axis, s);
}

array topk(const array& a, int64_t k, int axis, Where s) {
  return order("topk", {Sort::Mode::top, false, k}, a, axis, s);
}

array sort(const array& a, Where s) { return sort(flat(a, s), 0, s); }
array argsort(const array& a, Where s) { return argsort(flat(a, s), 0, s); }
array partition(const array& a, int64_t kth, Where s) { return partition(flat(a, s), kth, 0, s); }
array topk(const array& a, int64_t k, Where s) { return topk(flat(a, s), k, 0, s); }
array argpartition(const array& a, int64_t kth, Where s) {
  return argpartition(flat(a, s), kth, 0, s);
}

}  // namespace wootz
