#pragma once

#include "cuda/device/constants.cuh"
#include "cuda/device/divisor.cuh"
#include "cuda/device/draw.cuh"
#include "scalar/apply.h"

// How a kernel runs a stage's program over strided operands. src/cuda/walk.h is the host's side.
namespace wootz::cuda {

/// How a thread reaches an operand for a pack: a few points that follow each other.
enum class Access {
  dense,     ///< One aligned vector, at the pack's own index.
  row,       ///< One aligned vector, wherever the strides put it.
  uniform,   ///< One element for the whole stage.
  repeated,  ///< One element for the pack.
  strided,   ///< One element for each point.
  staged,    ///< Through shared memory, in a tile.
  position,  ///< No memory: the value is the element's offset.
};

template <int slot, class T, Access access>
struct Operand {
  using Type = T;
  static constexpr int kSlot = slot;
  static constexpr Access kAccess = access;
};

template <class... Operands>
struct List {
  static constexpr int kCount = sizeof...(Operands);
};

/// The machine word with the size of a T, up to 16 bytes.
template <class T>
using Word = scalar::If<sizeof(T) == 16, uint4, scalar::Bits<T>>;

template <class T, int lanes>
struct Pack {
  T values[lanes];
};

template <class Operand, int packs, int lanes>
struct Held {
  Pack<typename Operand::Type, lanes> held[packs];
};

/// A thread's values of every operand. All loads come before any store, so that they overlap, and
/// so that an output may be an input's memory.
template <class Inputs, class Outputs, int packs, int lanes>
struct Registers;

template <class... In, class... Out, int packs, int lanes>
struct Registers<List<In...>, List<Out...>, packs, lanes> : Held<In, packs, lanes>...,
                                                            Held<Out, packs, lanes>... {
  template <class Operand>
  __forceinline__ auto& at(Operand, int pack) {
    return Held<Operand, packs, lanes>::held[pack];
  }

  __forceinline__ void each_input(auto visit) { (visit(In()), ...); }
  __forceinline__ void each_output(auto visit) { (visit(Out()), ...); }

  template <class Program>
  __forceinline__ void compute(const uint64_t* constants) {
#pragma unroll
    for (int pack = 0; pack < packs; ++pack) {
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        Program::run(constants, at(In(), pack).values[lane]..., at(Out(), pack).values[lane]...);
      }
    }
  }
};

/// A kernel's first argument: the shape, the operands and the program's constants. Indices count
/// points in row-major order. With `straddles`, a pack may run past the end of the last axis.
template <class IndexType, int rank, int lanes, bool straddles, int constant_count, class Inputs,
          class Outputs>
struct Walk {
  using Index = IndexType;
  static constexpr int kRank = rank;
  static constexpr int kLanes = lanes;
  template <int packs>
  using Values = Registers<Inputs, Outputs, packs, lanes>;

  /// In elements, for the point that is number `index` over the axes [first, last).
  template <int first = 0, int last = rank, class Operand>
  __forceinline__ Index offset(Operand, Index index) const {
    if constexpr (Operand::kAccess == Access::dense) return index;
    if constexpr (Operand::kAccess == Access::uniform) return 0;
    const int64_t* strides = views[Operand::kSlot].strides;
    Index sum = 0;
#pragma unroll
    for (int axis = last - 1; axis > first; --axis) {
      const Index above = axes[axis].divide(index);
      sum += (index - above * Index(axes[axis].extent)) * Index(strides[axis]);
      index = above;
    }
    return sum + index * Index(strides[first]);
  }

  template <class Operand>
  __forceinline__ auto* data(Operand) const {
    return static_cast<typename Operand::Type*>(views[Operand::kSlot].data);
  }

  template <class Operand>
  __forceinline__ typename Operand::Type element(Operand operand, Index offset) const {
    if constexpr (Operand::kAccess == Access::position) {
      return reinterpret_cast<int64_t>(views[Operand::kSlot].data) + offset;
    } else {
      return data(operand)[offset];
    }
  }

  /// Reads the pack at `index`, a multiple of `lanes` below `size`. Lanes past the end of the stage
  /// hold anything: an aligned vector never leaves its allocation's last 16 bytes.
  template <class Operand, class Pack>
  __forceinline__ void load(Operand operand, Index index, Pack& pack) const {
    constexpr Access access = Operand::kAccess;
    const Index first = offset(operand, index);
    if constexpr (access == Access::dense || access == Access::row) {
      pack = scalar::bit_cast<Pack>(*reinterpret_cast<const Word<Pack>*>(data(operand) + first));
    } else {
      const Index step = access == Access::uniform || access == Access::repeated
                             ? 0
                             : Index(views[Operand::kSlot].strides[rank - 1]);
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        const Index at = straddles && lane > 0 ? offset(operand, min(index + lane, Index(size) - 1))
                                               : first + lane * step;
        pack.values[lane] = element(operand, at);
      }
    }
  }

  /// Writes the pack at `index`, if that is below `size`. With several lanes, an output's access is
  /// `dense` or `row`.
  template <class Operand, class Pack>
  __forceinline__ void store(Operand operand, Index index, const Pack& pack) const {
    if (index >= Index(size)) return;
    auto* to = data(operand) + offset(operand, index);
    if (!straddles || index + lanes <= Index(size)) {
      *reinterpret_cast<Word<Pack>*>(to) = scalar::bit_cast<Word<Pack>>(pack);
      return;
    }
#pragma unroll
    for (int lane = 0; lane < lanes - 1; ++lane) {
      if (index + lane < Index(size)) to[lane] = pack.values[lane];
    }
  }

  int64_t size;
  Divisor axes[rank];
  struct {
    void* data;
    int64_t strides[rank];
  } views[Inputs::kCount + Outputs::kCount];
  uint64_t constants[constant_count + 1];  // An array cannot be empty.
};

}  // namespace wootz::cuda
