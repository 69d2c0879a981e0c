#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wootz/array.h"

// Each op checks its arguments, throws std::invalid_argument if they do not fit, and returns an
// array that is computed later. Negative axes count from the end.
namespace wootz {

// Creation

/// Values from `start` in steps of `step`, up to but excluding `stop`. Integer bounds are exact.
array arange(double start, double stop, double step, Dtype dtype, Where s = {});
array integer_range(int64_t start, int64_t stop, int64_t step, Dtype dtype, Where s = {});

template <class T>
inline constexpr Dtype kRangeDtype = std::is_integral_v<T> ? int32 : float32;

template <class T>
requires std::is_arithmetic_v<T> array arange(T start, T stop, T step, Where s = {}) {
  return arange(static_cast<double>(start), stop, step, kRangeDtype<T>, s);
}
template <class T>
requires std::is_arithmetic_v<T> array arange(T start, T stop, Where s = {}) {
  return arange(start, stop, T{1}, s);
}
template <class T>
requires std::is_arithmetic_v<T> array arange(T stop, Where s = {}) {
  return arange(T{0}, stop, T{1}, s);
}
array arange(double start, double stop, Dtype dtype, Where s = {});
array arange(double stop, Dtype dtype, Where s = {});
array linspace(double start, double stop, int64_t num = 50, bool endpoint = true,
               Dtype dtype = float32, Where s = {});
array full(const Shape& shape, const array& values, Dtype dtype, Where s = {});
array full(const Shape& shape, const array& values, Where s = {});
template <Element T>
array full(const Shape& shape, T value, Dtype dtype, Where s = {}) {
  return full(shape, array(value, dtype), s);
}
template <Element T>
array full(const Shape& shape, T value, Where s = {}) {
  return full(shape, array(value), s);
}
array zeros(const Shape& shape, Dtype dtype = float32, Where s = {});
array ones(const Shape& shape, Dtype dtype = float32, Where s = {});
array zeros_like(const array& a, Where s = {});
array ones_like(const array& a, Where s = {});
array eye(int64_t n, int64_t m, int64_t k = 0, Dtype dtype = float32, Where s = {});
array identity(int64_t n, Dtype dtype = float32, Where s = {});
array tri(int64_t n, int64_t m, int64_t k = 0, Dtype dtype = float32, Where s = {});
array tril(const array& a, int64_t k = 0, Where s = {});
array triu(const array& a, int64_t k = 0, Where s = {});

// Element-wise ops. Operands broadcast, and their dtypes promote.

#define WOOTZ_UNARY(Formula, name, rule, summary) array name(const array& a, Where s = {});
#define WOOTZ_BINARY(Formula, name, rule, summary) \
  array name(const array& a, const array& b, Where s = {});
#define WOOTZ_TERNARY(Formula, name, rule, summary) \
  array name(const array& condition, const array& x, const array& y, Where s = {});
#include "wootz/scalar_ops.def"

/// The quotient and remainder of `floor_divide`. Evaluated together, they take one pass.
std::vector<array> divmod(const array& a, const array& b, Where s = {});
/// Floats saturate to an integer's range and NaN gives 0; integers wrap around.
array astype(const array& a, Dtype dtype, Where s = {});
array round(const array& a, int decimals = 0, Where s = {});
array clip(const array& a, const std::optional<array>& min, const std::optional<array>& max,
           Where s = {});
array degrees(const array& a, Where s = {});
array radians(const array& a, Where s = {});
array isposinf(const array& a, Where s = {});
array isneginf(const array& a, Where s = {});
array nan_to_num(const array& a, double nan = 0, std::optional<double> posinf = {},
                 std::optional<double> neginf = {}, Where s = {});
array isclose(const array& a, const array& b, double rtol = 1e-5, double atol = 1e-8,
              bool equal_nan = false, Where s = {});
array allclose(const array& a, const array& b, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false, Where s = {});
array array_equal(const array& a, const array& b, bool equal_nan = false, Where s = {});

// Views. They move no data, unless a reshape cannot be written as strides.

/// One extent may be -1.
array reshape(const array& a, Shape shape, Where s = {});
array flatten(const array& a, int start_axis = 0, int end_axis = -1, Where s = {});
array unflatten(const array& a, int axis, Shape shape, Where s = {});
array squeeze(const array& a, const std::vector<int>& axes, Where s = {});
array squeeze(const array& a, int axis, Where s = {});
array squeeze(const array& a, Where s = {});
array expand_dims(const array& a, const std::vector<int>& axes, Where s = {});
array expand_dims(const array& a, int axis, Where s = {});
array transpose(const array& a, const std::vector<int>& axes, Where s = {});
array transpose(const array& a, Where s = {});
array swapaxes(const array& a, int axis1, int axis2, Where s = {});
array moveaxis(const array& a, int source, int destination, Where s = {});
array broadcast_to(const array& a, const Shape& shape, Where s = {});
std::vector<array> broadcast_arrays(const std::vector<array>& arrays, Where s = {});
Shape broadcast_shapes(const Shape& a, const Shape& b);
/// Bounds follow Python's slices: negative ones wrap, and all are clamped.
array slice(const array& a, const Shape& start, const Shape& stop, const Shape& strides,
            Where s = {});
array slice(const array& a, const Shape& start, const Shape& stop, Where s = {});
array flip(const array& a, const std::vector<int>& axes, Where s = {});
std::vector<array> split(const array& a, int64_t sections, int axis = 0, Where s = {});
std::vector<array> split(const array& a, const Shape& indices, int axis = 0, Where s = {});
/// Strides and offset count elements of `a` in row-major order, and must stay inside it.
array as_strided(const array& a, const Shape& shape, const Strides& strides, int64_t offset,
                 Where s = {});
/// The same bytes as another dtype. The last axis is rescaled if the sizes differ.
array view(const array& a, Dtype dtype, Where s = {});
/// The same value, laid out in row-major order.
array contiguous(const array& a, Where s = {});
/// The same value, unaffected by later writes through a loan of `a`'s memory.
array copy(const array& a, Where s = {});

// Joining

array concatenate(const std::vector<array>& arrays, int axis, Where s = {});
/// Flattens the arrays first.
array concatenate(const std::vector<array>& arrays, Where s = {});
array stack(const std::vector<array>& arrays, int axis = 0, Where s = {});
array repeat(const array& a, int64_t repeats, int axis, Where s = {});
array tile(const array& a, const Shape& repeats, Where s = {});
/// `a` with a slice replaced by `update`. In place when `a` has no other owner.
array slice_update(const array& a, const array& update, const Shape& start, const Shape& stop,
                   const Shape& strides, Where s = {});
array slice_update(const array& a, const array& update, const Shape& start, const Shape& stop,
                   Where s = {});

// Gather and scatter. Indices from -n to -1 wrap; others outside [0, n) throw std::out_of_range
// at `eval`.

/// Slices of `a` that start at `indices` along `axes`, and at 0 along the others. The shape is
/// that of the broadcast indices, then `slice_sizes`.
array gather(const array& a, const std::vector<array>& indices, const std::vector<int>& axes,
             const Shape& slice_sizes, Where s = {});
/// The block that starts at `start` along `axes`, and at 0 along the others, to read or replace.
/// `start` need not be evaluated yet.
array dynamic_slice(const array& a, const array& start, const std::vector<int>& axes,
                    const Shape& slice_size, Where s = {});
array dynamic_slice_update(const array& a, const array& update, const array& start,
                           const std::vector<int>& axes, Where s = {});
array take(const array& a, const array& indices, int axis, Where s = {});
/// Takes from the flat array.
array take(const array& a, const array& indices, Where s = {});
array take_along_axis(const array& a, const array& indices, int axis, Where s = {});
array put_along_axis(const array& a, const array& indices, const array& values, int axis,
                     Where s = {});
array scatter_add_axis(const array& a, const array& indices, const array& values, int axis,
                       Where s = {});

// The inverses of `gather`: `updates` has the shape of the broadcast indices, then of a slice.
// With duplicate indices, `scatter` keeps the last.
#define WOOTZ_SCATTER(name)                                                           \
  array name(const array& a, const std::vector<array>& indices, const array& updates, \
             const std::vector<int>& axes, Where s = {});                             \
  array name(const array& a, const array& indices, const array& updates, int axis, Where s = {});
WOOTZ_SCATTER(scatter)
WOOTZ_SCATTER(scatter_add)
WOOTZ_SCATTER(scatter_prod)
WOOTZ_SCATTER(scatter_min)
WOOTZ_SCATTER(scatter_max)
#undef WOOTZ_SCATTER

// Sorting is stable and ascending, with NaN last. With no axis, these work on the flat array.

array sort(const array& a, int axis, Where s = {});
array sort(const array& a, Where s = {});
array argsort(const array& a, int axis, Where s = {});
array argsort(const array& a, Where s = {});
/// Position `kth` holds what a sort would put there, with nothing larger before it and nothing
/// smaller after. The shorter side is sorted too, when it has at most 1,024 elements.
array partition(const array& a, int64_t kth, int axis, Where s = {});
array partition(const array& a, int64_t kth, Where s = {});
array argpartition(const array& a, int64_t kth, int axis, Where s = {});
array argpartition(const array& a, int64_t kth, Where s = {});
/// The last `k` values of a sort.
array topk(const array& a, int64_t k, int axis, Where s = {});
array topk(const array& a, int64_t k, Where s = {});

}  // namespace wootz
