#pragma once

#include "cuda/device/walk.cuh"

namespace wootz::cuda {

/// A map in the outputs' order. Each thread takes `packs` packs, a block's width apart.
template <class Program, int threads, int packs, class Walk>
__forceinline__ void map(const Walk& walk) {
  using Index = typename Walk::Index;
  constexpr int kLanes = Walk::kLanes;
  const Index start = (Index(blockIdx.x) * (threads * packs) + Index(threadIdx.x)) * kLanes;
  if (start >= Index(walk.size)) return;

  typename Walk::template Values<packs> values;
#pragma unroll
  for (int pack = 0; pack < packs; ++pack) {
    const Index index = start + pack * threads * kLanes;
    values.each_input([&](auto input) {
      walk.load(input, index < Index(walk.size) ? index : start, values.at(input, pack));
    });
  }
  values.template compute<Program>(walk.constants);
#pragma unroll
  for (int pack = 0; pack < packs; ++pack) {
    values.each_output([&](auto output) {
      walk.store(output, start + pack * threads * kLanes, values.at(output, pack));
    });
  }
}

}  // namespace wootz::cuda
