#pragma once

#include "cuda/device/fold.cuh"
#include "cuda/device/mail.cuh"

namespace wootz::cuda {

/// Carries a total from one block to others. Each word holds the launch's stamp beside its share of
/// the total, so no fence is needed.
template <class Total>
struct Mailbox {
  __forceinline__ void post(const Mail& mail, Total total) {
    const Words<Total> payload(total);
#pragma unroll
    for (int i = 0; i < Words<Total>::kCount; ++i) cells[i] = mail.stamp << 32 | payload.words[i];
  }

  __forceinline__ Total await(const Mail& mail) const {
    Words<Total> payload;
    for (bool posted = false; !posted;) {
      posted = true;
#pragma unroll
      for (int i = 0; i < Words<Total>::kCount; ++i) {
        const uint64_t cell = cells[i];
        payload.words[i] = static_cast<unsigned>(cell);
        posted &= unsigned(cell >> 32) == unsigned(mail.stamp);
      }
      if (!posted) __nanosleep(100);
    }
    return payload.value();
  }

  volatile uint64_t cells[Words<Total>::kCount];
};

}  // namespace wootz::cuda
