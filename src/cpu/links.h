#pragma once

#include <cstddef>
#include <cstdint>

#include "core/op.h"

// Plain arithmetic is bound by the loads and stores of its tiles. So a program of nothing else runs
// as a chain of links, precompiled like kernels, which hand a block of eight vectors to one another
// in CPU registers. That block is the accumulator. Comparisons leave masks in it.
namespace wootz::cpu {

struct Link {
  using Code = void (*)();

  /// A block: at the chain's position if `moves` is all ones, else always the first. A uniform
  /// operand is one vector.
  struct Operand {
    uint32_t value = 0;  ///< Which of the interpreter's addresses `data` is.
    uint32_t moves = 0;
    std::byte* data = nullptr;
  };

  Code code;
  Operand operand;
  Operand condition;
};

/// The links for one float dtype. The last index says whether the operand is uniform.
struct LinkSet {
  size_t block;  ///< In elements.
  /// Runs the links on `count` elements, a multiple of `block`.
  void (*run)(const Link* links, size_t count);

  Link::Code load[2];
  Link::Code unary[kScalarOpCount];         ///< Null for an op with no link.
  Link::Code binary[kScalarOpCount][2][2];  ///< [1]: the accumulator is the second argument.
  Link::Code select[2][2];                  ///< `condition ? operand : accumulator`; [1]: bools.
  Link::Code store;
  Link::Code stream;  ///< Stores around the cache, to an address aligned to 64 bytes.
  Link::Code end;
};

/// Null if the dtype or the instruction set has no links.
const LinkSet* links_for(Dtype dtype);

}  // namespace wootz::cpu
