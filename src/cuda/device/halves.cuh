#pragma once

#include "cuda/device/walk.cuh"

namespace wootz::cuda {

/// Runs the program at the two points of the counter (x, y): in `pack` and the next. The inputs
/// with a bit in `streams` are positions in streams.
template <class Program, unsigned streams, class... In, class... Out, int packs, int lanes>
__forceinline__ void compute_pair(Registers<List<In...>, List<Out...>, packs, lanes>& values,
                                  const uint64_t* constants, int pack, int lane, uint32_t x,
                                  uint32_t y) {
  uint32_t spares[sizeof...(In)];
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    const auto read = [&]<class Input>(Input input) {
      if constexpr (streams >> Input::kSlot & 1) {
        return PairedPosition{x, y, side == 1, &spares[Input::kSlot]};
      } else {
        return values.at(input, pack + side).values[lane];
      }
    };
    Program::run(constants, read(In())..., values.at(Out(), pack + side).values[lane]...);
  }
}

/// Runs the program on one pack, with each word from a run of Threefry of its own.
template <class Program, class Walk>
__forceinline__ void map_pack(const Walk& walk, typename Walk::Index index) {
  typename Walk::template Values<1> values;
  values.each_input([&](auto input) { walk.load(input, index, values.at(input, 0)); });
  values.template compute<Program>(walk.constants);
  values.each_output([&](auto output) { walk.store(output, index, values.at(output, 0)); });
}

/// A map in which a thread takes `pairs` packs of the first half, and the same of the second. What
/// such blocks leave of both halves goes to later ones, a pack to a thread. With several lanes, the
/// halves are equal and hold whole packs.
template <class Program, unsigned streams, int threads, int pairs, class Walk>
__forceinline__ void map_halves(const Walk& walk) {
  using Index = typename Walk::Index;
  constexpr int kLanes = Walk::kLanes;
  constexpr int kStep = threads * kLanes;
  const Index size = walk.size;
  const Index half = (size + 1) >> 1;
  const Index whole_blocks = (size >> 1) / (pairs * kStep);
  if (blockIdx.x >= whole_blocks) {
    const Index done = whole_blocks * (pairs * kStep);
    Index index = done + (Index(blockIdx.x) - whole_blocks) * kStep + Index(threadIdx.x) * kLanes;
    if (index >= half) index += done;
    if (index < size) map_pack<Program>(walk, index);
    return;
  }

  const Index start = Index(blockIdx.x) * (pairs * kStep) + Index(threadIdx.x) * kLanes;
  const auto index = [&](int pack) { return start + pack % 2 * half + pack / 2 * kStep; };
  typename Walk::template Values<2 * pairs> values;
#pragma unroll
  for (int pack = 0; pack < 2 * pairs; ++pack) {
    values.each_input([&](auto input) { walk.load(input, index(pack), values.at(input, pack)); });
  }
#pragma unroll
  for (int pack = 0; pack < 2 * pairs; pack += 2) {
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      compute_pair<Program, streams>(values, walk.constants, pack, lane, index(pack) + lane,
                                     index(pack + 1) + lane);
    }
  }
#pragma unroll
  for (int pack = 0; pack < 2 * pairs; ++pack) {
    values.each_output([&]<class Output>(Output output) {
      // Every pack is whole, so the tests in `walk.store` would be wasted.
      const auto& results = values.at(output, pack);
      using Bits = Word<Pack<typename Output::Type, kLanes>>;
      *reinterpret_cast<Bits*>(walk.data(output) + walk.offset(output, index(pack))) =
          scalar::bit_cast<Bits>(results);
    });
  }
}

}  // namespace wootz::cuda
