#pragma once

#include "cuda/device/atomics.cuh"
#include "cuda/device/scatter_reader.cuh"

namespace wootz::cuda::scatter {

/// One atomic operation on the target for each update. It is for folds whose result does not depend
/// on the order, which includes assigning the same value everywhere.
template <class In>
void direct(const In& in, NoArguments) {
  using Position = typename In::Position;
  using Formula = typename In::Formula;
  constexpr int kBlock = kDirectThreads * kDirectItems;
  const Position begin = static_cast<Position>(blockIdx.x) * kBlock;
  in.template for_each<kDirectThreads, kDirectItems>(
      begin, smaller(in.positions(), begin + kBlock), [&](Position, Position slot, auto value) {
        if (slot < 0) return;
        if constexpr (kIs<Formula, Assign>) {
          in.target()[slot] = value;
        } else if constexpr (kIs<Formula, Add>) {
          atomic::add(in.target() + slot, value);
        } else {
          atomic::extreme<Formula>(in.target() + slot, value);
        }
      });
}

}  // namespace wootz::cuda::scatter
