#pragma once

#include <array>
#include <cstdint>

#include "cpu/kernels.h"

namespace wootz::cpu {

/// Copies `bytes` to a block, and fills the rest with an ordinary number of every float type.
void* pad(void* block, size_t block_bytes, const void* values, size_t bytes);

/// What `finish_tail` needs to know of a kernel.
struct KernelShape {
  uint8_t block;  ///< Elements in each turn of its loop: a power of two, within kSplatBytes.
  uint8_t out_bytes;
  std::array<uint8_t, 3> arg_bytes;  ///< 0 where there is no argument.
  bool writes_last_arg;
};

/// Runs a kernel on the elements after its last whole block. It is shared,
/// so that each kernel holds its formula once.
void finish_tail(Kernel kernel, KernelShape shape, void* out, const void* const* args,
                 unsigned uniform, size_t count);

}  // namespace wootz::cpu
