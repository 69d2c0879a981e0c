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

  /// A block: at the chain's position if `moves` is all ones, else always the first.
  struct Operand {
    int address = -1;  ///< Which of the addresses that the chain is run with, if any.
    uint32_t moves = 0;
  };
  /// How an op reads its operand: as a block, as one element, or as `block * scale + shift`.
  enum Form : uint8_t { plain, uniform, affine };
  static constexpr int kForms = 3;

  Code code = nullptr;
  Operand operand;
  double scale = 0;
  double shift = 0;
  Operand tested[2];  ///< For a select: the arguments of its comparison, or its bools.
  Operand source;     ///< If there is one, what an op loads the accumulator from first.
  Operand sink;       ///< If there is one, where an op stores its result.
};

/// The links for one float dtype.
struct LinkSet {
  /// By whether the accumulator is the second argument, and by the form of the other.
  using Binary = Link::Code[2][Link::kForms];

  size_t block;  ///< In elements.
  /// Runs the links on each block from element `begin`. The last ends at `end`, even if it
  /// overlaps.
  void (*run)(const Link* links, std::byte* const* addresses, uint32_t begin, uint32_t end);

  Link::Code load[2];                ///< By whether the operand is uniform.
  Link::Code unary[kScalarOpCount];  ///< Null for an op with no link.
  Binary binary[kScalarOpCount];
  Binary select[kScalarOpCount][2];  ///< By the test, and whether its last argument is uniform.
  Binary select_by_bools;
  Link::Code stream;    ///< Stores around the cache, to an address aligned to 64 bytes.
  Link::Code prefetch;  ///< Asks for a later block of the operand.
  Link::Code end;

  /// 16-bit floats are held in the lanes of float32.
  struct Half {
    Link::Code load;
    Link::Code prepare;  ///< If not null, what a cast from float32 does before it rounds.
    Link::Code round;
    Link::Code store;  ///< It rounds too.
  };
  Half float16;
  Half bfloat16;
  Half alternate;  ///< For bfloat16 alone: even and odd elements are kept apart, with no shuffles.
};

/// Null if the dtype or the instruction set has no links.
const LinkSet* links_for(Dtype dtype);

}  // namespace wootz::cpu
