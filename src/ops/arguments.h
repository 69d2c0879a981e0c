#pragma once

#include "core/error.h"
#include "core/node.h"
#include "wootz/ops.h"
#include "wootz/reductions.h"

// Checks and small building blocks that the families of ops share. `op` is the name for an error.
namespace wootz {

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);

/// One flag for each axis of an array: whether `axes` names it. No axis may be named twice.
SmallVector<bool, 8> axis_flags(std::string_view op, const std::vector<int>& axes, int ndim);

std::vector<int> all_axes(int ndim);

/// `a` broadcast to `shape`, after dropping leading axes of extent 1 that `shape` lacks.
array broadcast_values(std::string_view op, const array& a, const Shape& shape, Stream stream);

/// The first element, the number of elements and the step of a Python slice of an axis.
struct Range {
  int64_t start;
  int64_t count;
  int64_t step;
};
Range clamp_slice(std::string_view op, const Slice& slice, int64_t extent);

/// int32 if it holds `largest`, else int64.
constexpr Dtype signed_index_dtype(int64_t largest) { return largest <= INT32_MAX ? int32 : int64; }
/// The dtype of positions that an op returns for an axis of this extent.
constexpr Dtype index_dtype(int64_t extent) { return extent <= UINT32_MAX ? uint32 : uint64; }
/// Integers and bools become float32.
constexpr Dtype inexact(Dtype dtype) { return is_inexact(dtype) ? dtype : float32; }

/// The positions 0 to count - 1: int32 if they fit, else int64.
array positions(int64_t count, Stream stream);

/// A scalar of the dtype that an op on `a` with a fractional number has.
array float_scalar(double value, const array& a);

}  // namespace wootz
