#pragma once

#include "cuda/device/walk.cuh"

namespace wootz::cuda {

/// Runs the program at one point. The inputs with a bit in `streams` are positions in streams.
template <class Program, unsigned streams, class... In, class... Out, int packs, int lanes>
__forceinline__ void compute_at(Registers<List<In...>, List<Out...>, packs, lanes>& values,
                                const uint64_t* constants, int pack, int lane, StreamPosition at) {
  const auto read = [&]<class Input>(Input input) {
    if constexpr (streams >> Input::kSlot & 1) {
      return at;
    } else {
      return values.at(input, pack).values[lane];
    }
  };
  Program::run(constants, read(In())..., values.at(Out(), pack).values[lane]...);
}

/// A map in which each thread takes `pairs` packs of the first half, and the same of the second.
/// With several lanes, the halves are equal and hold whole packs.
template <class Program, unsigned streams, int threads, int pairs, class Walk>
__forceinline__ void map_halves(const Walk& walk) {
  using Index = typename Walk::Index;
  constexpr int kLanes = Walk::kLanes;
  const Index size = walk.size;
  const Index half = (size + 1) / 2;
  const Index start = (Index(blockIdx.x) * (threads * pairs) + Index(threadIdx.x)) * kLanes;
  if (start >= half) return;
  const auto counter = [&](int pack) { return start + pack / 2 * threads * kLanes; };
  const auto index = [&](int pack) { return counter(pack) + pack % 2 * half; };
  const auto inside = [&](int pack) { return index(pack) < (pack % 2 == 0 ? half : size); };

  typename Walk::template Values<2 * pairs> values;
#pragma unroll
  for (int pack = 0; pack < 2 * pairs; ++pack) {
    values.each_input([&](auto input) {
      walk.load(input, inside(pack) ? index(pack) : start, values.at(input, pack));
    });
  }
#pragma unroll
  for (int pack = 0; pack < 2 * pairs; ++pack) {
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      compute_at<Program, streams>(
          values, walk.constants, pack, lane,
          {index(pack) + lane, uint32_t(counter(pack) + lane), pack % 2 == 1});
    }
  }
#pragma unroll
  for (int pack = 0; pack < 2 * pairs; ++pack) {
    if (!inside(pack)) continue;
    values.each_output(
        [&](auto output) { walk.store(output, index(pack), values.at(output, pack)); });
  }
}

}  // namespace wootz::cuda
