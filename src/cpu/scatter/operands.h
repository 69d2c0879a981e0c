#pragma once

#include <cstring>

#include "core/error.h"
#include "plan/stage.h"

namespace wootz::cpu::scatter {

/// A scatter stage by name: target[o, indices[o, j, i], i] takes updates[o, j, i].
struct Operands {
  Operands(const Stage& stage, const ScatterStage& work)
      : outer(stage.shape[0]),
        count(stage.shape[1]),
        inner(stage.shape[2]),
        slots(work.slots),
        indices(stage.inputs[0]),
        updates(stage.inputs[1]),
        target(stage.outputs[0].data),
        dtype(stage.outputs[0].dtype),
        size(static_cast<int64_t>(size_of(dtype))),
        scatter(work.scatter) {}

  /// The slot that `index` names. Throws if there is none.
  int64_t wrap(int64_t index) const {
    const int64_t slot = index + (index < 0 ? slots : 0);
    if (static_cast<uint64_t>(slot) >= static_cast<uint64_t>(slots)) [[unlikely]] {
      fail_index(scatter.caller, index, slots);
    }
    return slot;
  }

  /// Calls `f` with a typed pointer to the first index.
  template <class F>
  auto visit_indices(F f) const {
    if (indices.dtype == int32) return f(reinterpret_cast<const int32_t*>(indices.data));
    if (indices.dtype == uint32) return f(reinterpret_cast<const uint32_t*>(indices.data));
    return f(reinterpret_cast<const int64_t*>(indices.data));
  }

  /// Copies `length` updates to `out`. The k-th lies `offset(k)` elements after `from`.
  template <class Offset>
  void pack(std::byte* out, const std::byte* from, int64_t length, Offset offset) const {
    const auto copy = [=]<int64_t kSize>(std::integral_constant<int64_t, kSize>) {
#pragma GCC unroll 4
      for (int64_t k = 0; k < length; ++k) {
        std::memcpy(out + k * kSize, from + offset(k) * kSize, kSize);
      }
    };
    if (size == 1) copy(std::integral_constant<int64_t, 1>());
    if (size == 2) copy(std::integral_constant<int64_t, 2>());
    if (size == 4) copy(std::integral_constant<int64_t, 4>());
    if (size == 8) copy(std::integral_constant<int64_t, 8>());
  }

  int64_t outer;
  int64_t count;
  int64_t inner;
  int64_t slots;
  const Operand& indices;
  const Operand& updates;
  std::byte* target;
  Dtype dtype;
  int64_t size;  ///< Of an element, in bytes.
  Scatter scatter;
};

struct Range {
  int64_t size() const { return end - begin; }

  /// One of `parts` near-equal parts, which start at multiples of 64 from `begin`.
  Range part(int64_t which, int64_t parts) const {
    const int64_t step = ((size() + parts - 1) / parts + 63) / 64 * 64;
    return {std::min(end, begin + which * step), std::min(end, begin + (which + 1) * step)};
  }

  int64_t begin;
  int64_t end;
};

}  // namespace wootz::cpu::scatter
