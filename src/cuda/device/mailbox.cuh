#pragma once

#include "cuda/device/fold.cuh"

namespace wootz::cuda {

/// Carries a total from one block to others. It starts as zeros. Each word holds its own flag,
/// so no fence is needed.
template <class Total>
struct Mailbox {
  __forceinline__ void post(Total total) {
    const Words<Total> payload(total);
#pragma unroll
    for (int i = 0; i < Words<Total>::kCount; ++i) cells[i] = 1ULL << 32 | payload.words[i];
  }

  __forceinline__ Total await() const {
    Words<Total> payload;
    for (bool posted = false; !posted;) {
      posted = true;
#pragma unroll
      for (int i = 0; i < Words<Total>::kCount; ++i) {
        const uint64_t cell = cells[i];
        payload.words[i] = static_cast<unsigned>(cell);
        posted &= cell >> 32 != 0;
      }
      if (!posted) __nanosleep(100);
    }
    return payload.value();
  }

  volatile uint64_t cells[Words<Total>::kCount];
};

}  // namespace wootz::cuda
