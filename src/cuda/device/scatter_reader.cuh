#pragma once

#include "cuda/device/fault.cuh"
#include "cuda/device/scatter_arguments.cuh"
#include "scalar/fold.h"

namespace wootz::cuda::scatter {

using scalar::Add;
using scalar::Assign;
using scalar::bit_cast;
using scalar::If;
using scalar::kIs;
using scalar::Maximum;
using scalar::Minimum;
using scalar::Multiply;

template <class T>
constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

/// An unrolled loop, so that arrays indexed by its counter stay in registers.
template <int kCount, class Body>
__forceinline__ void each(Body body) {
#pragma unroll
  for (int k = 0; k < kCount; ++k) body(k);
}

/// Values that move to and from memory in as few instructions as their size allows.
template <class T, int kCount>
struct alignas(smaller<int>(sizeof(T) * kCount, 16)) Pack {
  T at[kCount];
};

/// The operands, with their types. `Position` is a signed type that holds every position, slot and
/// offset.
template <class Combine, class T, class Index, class Integer, Layout kLayout>
class Reader {
 public:
  using Formula = Combine;
  using Value = T;
  using Position = Integer;
  using Fold = scalar::Fold<Formula, T>;

  /// Updates that are `step` positions apart, all in flight before the first is used.
  template <int kItems>
  struct Batch {
    Index indices[kItems];
    T values[kItems];
  };

  Reader(const Operands& operands, const Divisor& by_count, const Divisor& by_inner)
      : in_(operands), by_count_(by_count), by_inner_(by_inner) {}

  Position positions() const { return in_.outer * in_.count * in_.inner; }
  Position slots() const { return in_.outer * in_.slots * in_.inner; }
  T* target() const { return static_cast<T*>(in_.target); }
  const T* updates() const { return static_cast<const T*>(in_.updates); }

  Position update_offset(Position position) const { return offset(position, in_.update_strides); }
  const T& value(Position position) const { return updates()[update_offset(position)]; }
  const Index& index(Position position) const {
    return static_cast<const Index*>(in_.indices)[offset(position, in_.index_strides)];
  }

  template <int kItems>
  void fetch(Batch<kItems>& batch, Position first, int step, Position end) const {
    if (kFlat) {
      const Index* indices = &index(first);
      const T* values = &value(first);
      const auto load = [&](int k, bool inside) {
        batch.indices[k] = inside ? indices[offset(k * step, in_.index_strides)] : Index();
        batch.values[k] = inside ? values[offset(k * step, in_.update_strides)] : T();
      };
      if (first + (kItems - 1) * step < end) return each<kItems>([&](int k) { load(k, true); });
      each<kItems>([&](int k) { load(k, k * step < end - first); });
    } else {
      each<kItems>([&](int k) {
        const Position position = smaller(first + k * step, end - 1);
        batch.indices[k] = index(position);
        batch.values[k] = value(position);
      });
    }
  }

  /// Where the updates of a batch land. Those from `end` on give -1, and so do bad indices, which
  /// are reported. The usual batch has neither, and takes one branch.
  template <int kItems>
  void locate(Position (&slots)[kItems], const Index (&indices)[kItems], Position first, int step,
              Position end) const {
    using Word = scalar::Bits<decltype(Index() + Position())>;
    const auto extent = static_cast<Position>(in_.slots);
    bool usual = first + (kItems - 1) * step < end;
    each<kItems>([&](int k) {
      Word wrapped = indices[k];
      if (scalar::kIsSigned<Index>) wrapped = smaller(wrapped, wrapped + extent);
      usual &= wrapped < extent;
      slots[k] = wrapped;
    });
    if (!usual) {
      each<kItems>([&](int k) {
        slots[k] = first + k * step < end
                       ? wrap_index(indices[k], extent, static_cast<Fault*>(in_.fault))
                       : -1;
      });
    }
    if (kFlat) return;
    each<kItems>([&](int k) {
      const Place at = place(first + k * step);
      if (slots[k] >= 0)
        slots[k] = (at.o * extent + slots[k]) * static_cast<Position>(in_.inner) + at.i;
    });
  }

  /// Calls `use(position, slot, value)` for this thread's part of a block's [begin, end), and for
  /// some later positions with the slot -1.
  template <int kThreads, int kItems, class Use>
  void for_each(Position begin, Position end, Use use) const {
    for (Position first = begin + threadIdx.x; first < end; first += kThreads * kItems) {
      Batch<kItems> batch;
      Position slots[kItems];
      fetch(batch, first, kThreads, end);
      locate(slots, batch.indices, first, kThreads, end);
      each<kItems>([&](int k) { use(first + k * kThreads, slots[k], batch.values[k]); });
    }
  }

 private:
  static constexpr bool kFlat = kLayout != Layout::any;

  struct Place {
    Position o;
    Position j;
    Position i;
  };

  Place place(Position position) const {
    if (kFlat) return {0, position, 0};
    const Position row = by_inner_.divide(position);
    const Position o = by_count_.divide(row);
    return {o, row - o * static_cast<Position>(in_.count),
            position - row * static_cast<Position>(in_.inner)};
  }

  Position offset(Position position, const long long* strides) const {
    if (kLayout == Layout::dense) return position;
    const Place at = place(position);
    return at.o * static_cast<Position>(strides[0]) + at.j * static_cast<Position>(strides[1]) +
           at.i * static_cast<Position>(strides[2]);
  }

  const Operands& in_;
  const Divisor& by_count_;
  const Divisor& by_inner_;
};

}  // namespace wootz::cuda::scatter
