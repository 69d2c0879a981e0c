#pragma once

#include "cuda/device/fault.cuh"
#include "cuda/device/map.cuh"

namespace wootz::cuda {

/// A gather, as the program of a map whose inputs are a position in the source and then the
/// indices. Its constants are the source, the fault, and each index's extent and stride.
template <bool locate, class Element, class... Indices>
struct GatherProgram {
  static __forceinline__ void run(const uint64_t* constants, int64_t position, Indices... indices,
                                  Element& result) {
    const uint64_t* lookup = constants + 2;
    bool good = true;
    const auto move = [&](auto index) {
      const auto extent = static_cast<int64_t>(lookup[0]);
      const int64_t step = wrap_index(index, extent, reinterpret_cast<Fault*>(constants[1]));
      position += step * static_cast<int64_t>(lookup[1]);
      good &= step >= 0;
      lookup += 2;
    };
    (move(indices), ...);
    if constexpr (locate) {
      result = good ? position : 0;
    } else {
      result = good ? __ldg(reinterpret_cast<const Element*>(constants[0]) + position) : Element{};
    }
  }
};

}  // namespace wootz::cuda
