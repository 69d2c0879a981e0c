#include "cpu/scatter/loops.h"

#include <algorithm>

#include "scalar/fold.h"

namespace wootz::cpu::scatter {
namespace {

template <class Formula, class T>
struct LoopsOf {
  using Fold = scalar::Fold<Formula, T>;
  using State = typename Fold::State;

  static void clear(void* states, int64_t length) {
    std::fill_n(static_cast<State*>(states), length, Fold::empty());
  }

  static void accumulate(void* data, Tile tile) {
    auto* states = static_cast<State*>(data);
    const auto* values = static_cast<const T*>(tile.values);
#pragma GCC unroll 4
    for (int64_t k = 0; k < tile.length; ++k) {
      State& state = states[tile.slots[k]];
      state = Fold::merge(state, Fold::lift(values[k]));
    }
  }

  static void merge(void* data, const void* later, int64_t length) {
    auto* states = static_cast<State*>(data);
    for (int64_t k = 0; k < length; ++k) {
      states[k] = Fold::merge(states[k], static_cast<const State*>(later)[k]);
    }
  }

  static void finish(void* data, const void* states, int64_t length) {
    auto* target = static_cast<T*>(data);
    for (int64_t k = 0; k < length; ++k) {
      target[k] = Fold::onto(target[k], static_cast<const State*>(states)[k]);
    }
  }

  static void combine(void* data, Tile tile) {
    auto* target = static_cast<T*>(data);
    for (int64_t k = 0; k < tile.length; ++k) {
      T& element = target[tile.slots[k]];
      if constexpr (Fold::kWide) {
        element = Fold::onto(element, static_cast<const State*>(tile.values)[k]);
      } else {
        element = Fold::onto(element, Fold::lift(static_cast<const T*>(tile.values)[k]));
      }
    }
  }

  static constexpr Loops kLoops = {sizeof(State), clear,   accumulate, merge,
                                   finish,        combine, Fold::kWide};
};

}  // namespace

Loops loops_for(Combine combine, Dtype dtype) {
  return visit_dtype(dtype, [combine]<class T>(std::type_identity<T>) {
    // Signed integers wrap as unsigned ones do, and assignment only moves bits.
    using Wrapping = scalar::If<scalar::kIsSigned<T>, scalar::Bits<T>, T>;
    if (combine == Combine::add) return LoopsOf<scalar::Add, Wrapping>::kLoops;
    if (combine == Combine::multiply) return LoopsOf<scalar::Multiply, Wrapping>::kLoops;
    if (combine == Combine::minimum) return LoopsOf<scalar::Minimum, T>::kLoops;
    if (combine == Combine::maximum) return LoopsOf<scalar::Maximum, T>::kLoops;
    return LoopsOf<scalar::Assign, scalar::Bits<T>>::kLoops;
  });
}

}  // namespace wootz::cpu::scatter
