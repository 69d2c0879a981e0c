#pragma once

#include <cstdint>

namespace wootz {

/// Matrix products. The first two inputs, `a` [..., m, k] and `b` [..., k, n], have the node's
/// dtype, which is inexact, and any strides. 16-bit floats are summed in float32. The node's shape
/// is [batch..., m, n], less any of the last two that are 1.
struct Matmul {
  enum class Kind : uint8_t {
    /// The leading axes of `a` and `b` broadcast to the batch. A third input, of the node's dtype
    /// and broadcast to [batch..., m, n], makes the result `alpha * a @ b + beta * third`.
    batched,
    /// Inputs 2 and 3 are int32, uint32 or int64 arrays of the batch's shape: row-major positions
    /// in the
    /// leading axes of `a` and of `b`. Those from -count to -1 wrap, and others are errors.
    gathered,
    /// `a` and `b` are matrices. Input 2 is a dense int64 [batch..., 2], whose pairs are the ranges
    /// of k to sum over. A range that ends before it starts is empty; one outside k is an error.
    segmented,
  };
  Kind kind = Kind::batched;
  double alpha = 1;
  double beta = 1;
};

}  // namespace wootz
