#include "cpu/scatter/loops.h"

#include <algorithm>

#include "scalar/fold.h"

namespace wootz::cpu::scatter {
namespace {

// Calls `update(elements[slots[k]], k)` in order, fetching ahead if the window outgrows the cache.
template <class Element, class Update>
void for_each(Element* elements, Tile tile, Update update) {
  constexpr int64_t kCacheBytes = 1 << 19;
  constexpr int64_t kAhead = 32;
  int64_t k = 0;
  if (tile.width * static_cast<int64_t>(sizeof(Element)) > kCacheBytes) {
    for (int64_t next = 0; next < std::min(kAhead, tile.length); ++next) {
      __builtin_prefetch(elements + tile.slots[next]);
    }
#pragma GCC unroll 2
    for (; k < tile.length - kAhead; ++k) {
      __builtin_prefetch(elements + tile.slots[k + kAhead]);
      update(elements[tile.slots[k]], k);
    }
  }
#pragma GCC unroll 4
  for (; k < tile.length; ++k) update(elements[tile.slots[k]], k);
}

template <class Formula, class T>
struct LoopsOf {
  using Fold = scalar::Fold<Formula, T>;
  using State = typename Fold::State;

  static void clear(void* states, int64_t length) {
    std::fill_n(static_cast<State*>(states), length, Fold::empty());
  }

  static void accumulate(void* states, Tile tile) {
    const auto* values = static_cast<const T*>(tile.values);
    if constexpr (std::is_same_v<Fold, scalar::RankFold<Formula, T>> &&
                  is_floating(dtype_of<T>())) {
      // Ranking takes as long as folding, unless it has a loop of its own that vectorises.
      constexpr int64_t kStep = 16;
      State ranks[kTileLength];
      int64_t done = 0;
      for (; done + kStep <= tile.length; done += kStep) {
        __builtin_prefetch(values + done + 2 * kTileLength);
#pragma GCC unroll 4
        for (int64_t k = 0; k < kStep; ++k) ranks[done + k] = Fold::lift(values[done + k]);
      }
      for (; done < tile.length; ++done) ranks[done] = Fold::lift(values[done]);
      for_each(static_cast<State*>(states), tile,
               [&](State& state, int64_t k) { state = Fold::merge(state, ranks[k]); });
    } else {
      for_each(static_cast<State*>(states), tile, [values](State& state, int64_t k) {
        state = Fold::merge(state, Fold::lift(values[k]));
      });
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

  static void combine(void* target, Tile tile) {
    for_each(static_cast<T*>(target), tile, [values = tile.values](T& element, int64_t k) {
      if constexpr (Fold::kWide) {
        element = Fold::onto(element, static_cast<const State*>(values)[k]);
      } else {
        element = Fold::onto(element, Fold::lift(static_cast<const T*>(values)[k]));
      }
    });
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
