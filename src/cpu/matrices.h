#pragma once

#include <cstddef>
#include <cstdint>

namespace wootz::cpu {

/// Transposes `count` consecutive row-major matrices, of elements of `size` bytes.
void transpose_matrices(size_t size, void* to, const void* from, int64_t count, int64_t height,
                        int64_t width);

}  // namespace wootz::cpu
