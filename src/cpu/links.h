#pragma once

#include <cstddef>
#include <cstdint>

#include "core/op.h"

// Plain arithmetic is bound by the loads and stores of its tiles. So a program of nothing else runs
// as a chain of links, precompiled like kernels, which hand a block of eight vectors to one another
// in CPU registers. That block is the accumulator. A comparison is a part of the select that reads
// it.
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
  Operand tested[2];  ///< For a select: the arguments of its comparison, or its bools.
};

/// The links for one float dtype. The last index says whether the operand is uniform.
struct LinkSet {
  size_t block;  ///< In elements.
  /// Runs the links on `count` elements, a multiple of `block`.
  void (*run)(const Link* links, size_t count);

  Link::Code load[2];
  Link::Code unary[kScalarOpCount];         ///< Null for an op with no link.
  Link::Code binary[kScalarOpCount][2][2];  ///< [1]: the accumulator is the second argument.
  /// `test ? operand : accumulator`, by the test's op and whether each of its arguments is uniform.
  Link::Code select[kScalarOpCount][2][2][2];
  Link::Code select_by_bools[2];
  Link::Code store;
  Link::Code stream;    ///< Stores around the cache, to an address aligned to 64 bytes.
  Link::Code prefetch;  ///< Asks for a later block of the operand.
  Link::Code end;
};

/// Null if the dtype or the instruction set has no links.
const LinkSet* links_for(Dtype dtype);

}  // namespace wootz::cpu
