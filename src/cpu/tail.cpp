#include "cpu/tail.h"

#include <cstring>

namespace wootz::cpu {

// Not inlined, since for a known size compilers choose string instructions, which start slowly.
[[gnu::noipa]] void* pad(void* block, size_t block_bytes, const void* values, size_t bytes) {
  return std::memcpy(std::memset(block, 0x3c, block_bytes), values, bytes);
}

void finish_tail(Kernel kernel, KernelShape shape, void* out, const void* const* args,
                 unsigned uniform, size_t count) {
  const size_t rest = count & (shape.block - 1);
  // The last block is computed again, unless its arguments have been overwritten.
  bool overlaps = count > rest && !shape.writes_last_arg;
  for (int i = 0; i < 3 && shape.arg_bytes[i] > 0; ++i) overlaps &= args[i] != out;
  const size_t done = count - (overlaps ? shape.block : rest);
  const void* vectors[3];
  const auto tail_of = [&](int i) {
    return static_cast<std::byte*>(const_cast<void*>(args[i])) + done * shape.arg_bytes[i];
  };
  if (overlaps) {
    for (int i = 0; i < 3 && shape.arg_bytes[i] > 0; ++i) {
      vectors[i] = (uniform >> i & 1) != 0 ? args[i] : tail_of(i);
    }
    return kernel(static_cast<std::byte*>(out) + done * shape.out_bytes, vectors, uniform,
                  shape.block);
  }
  alignas(64) std::byte padded[4][kSplatBytes];
  for (int i = 0; i < 3 && shape.arg_bytes[i] > 0; ++i) {
    vectors[i] = (uniform >> i & 1) != 0
                     ? args[i]
                     : pad(padded[i], kSplatBytes, tail_of(i), rest * shape.arg_bytes[i]);
  }
  kernel(padded[3], vectors, uniform, shape.block);
  std::memcpy(static_cast<std::byte*>(out) + done * shape.out_bytes, padded[3],
              rest * shape.out_bytes);
  if (shape.writes_last_arg) std::memcpy(tail_of(2), padded[2], rest * shape.arg_bytes[2]);
}

}  // namespace wootz::cpu
