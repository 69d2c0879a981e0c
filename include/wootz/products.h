#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wootz/array.h"

// Products of matrices and tensors. Operands promote to one dtype, which must be inexact wherever
// a matrix product is taken. 16-bit floats are summed in float32.
namespace wootz {

/// The last two axes are matrices, and the others broadcast. A vector is a row on the left and a
/// column on the right, and that axis is dropped from the result.
array matmul(const array& a, const array& b, Where s = {});

/// `alpha * matmul(a, b) + beta * c`, where `c` broadcasts to the product. If `beta` is 0, `c` is
/// not read.
array addmm(const array& c, const array& a, const array& b, double alpha = 1, double beta = 1,
            Where s = {});

/// Products of the matrices that the indices pick, by row-major position in each operand's leading
/// axes. The indices broadcast, and default to every matrix in its place. `sorted_indices` has no
/// effect: equal indices are grouped in any order.
array gather_mm(const array& a, const array& b, const std::optional<array>& lhs_indices = {},
                const std::optional<array>& rhs_indices = {}, bool sorted_indices = false,
                Where s = {});

/// `matmul` with a mask for the square blocks of the result, of `a` and of `b`. A bool mask keeps
/// or zeroes each block, and any other scales it. `block_size` is 32 or 64.
array block_masked_mm(const array& a, const array& b, int block_size = 64,
                      const std::optional<array>& mask_out = {},
                      const std::optional<array>& mask_lhs = {},
                      const std::optional<array>& mask_rhs = {}, Where s = {});

/// `a[:, start:stop] @ b[start:stop]` for each pair in the last axis of `segments`.
array segmented_mm(const array& a, const array& b, const array& segments, Where s = {});

/// Sums over the last `axes` axes of `a` and the first of `b`, or over the pairs given.
array tensordot(const array& a, const array& b, int axes = 2, Where s = {});
array tensordot(const array& a, const array& b, const std::vector<int>& axes_a,
                const std::vector<int>& axes_b, Where s = {});

/// Sums over the last axis of both.
array inner(const array& a, const array& b, Where s = {});
/// Each element of `a` times each element of `b`, as a matrix.
array outer(const array& a, const array& b, Where s = {});
/// The Kronecker product.
array kron(const array& a, const array& b, Where s = {});
/// Sums `conjugate(a) * b` along an axis of each. The others broadcast.
array vecdot(const array& a, const array& b, int axis = -1, Where s = {});

/// Einstein summation, such as "bij,bjk->bik". "..." stands for axes that broadcast.
array einsum(const std::string& subscripts, const std::vector<array>& operands, Where s = {});

/// The operands that each step of `einsum` takes from the list, whose end then gets its result,
/// and a description of the cost.
std::pair<std::vector<std::vector<int>>, std::string> einsum_path(
    const std::string& subscripts, const std::vector<array>& operands);

}  // namespace wootz
