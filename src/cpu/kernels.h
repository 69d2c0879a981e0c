#pragma once

#include <cstddef>

#include "core/op.h"

namespace wootz::cpu {

/// Applies one scalar op to `count` dense elements, with vector instructions. Bit i of `uniform`
/// says that `args[i]` is one value, repeated over kSplatBytes. It touches nothing past `count`.
/// `out` may be one of the arguments if their elements have the same size.
using Kernel = void (*)(void* out, const void* const* args, unsigned uniform, size_t count);

inline constexpr size_t kSplatBytes = 128;

/// The kernel for operands of `dtype`, on the best instruction set of this CPU.
Kernel kernel_for(Op op, Dtype dtype);
Kernel cast_kernel(Dtype from, Dtype to);

/// Both results of a division: the quotients go to `out`, and the remainders to `args[2]`.
Kernel divmod_kernel(Dtype dtype);

}  // namespace wootz::cpu
