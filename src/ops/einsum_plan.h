#pragma once

#include <array>
#include <bitset>
#include <string>
#include <vector>

#include "wootz/array.h"

// The meaning of einsum's subscripts, and the order in which to contract the operands.
namespace wootz {

/// A letter, or else a character below 'A': the axis of "..." that is so far from its end.
using Label = char;
using Labels = std::string;
inline constexpr int kLabelCount = 128;
using LabelSet = std::bitset<kLabelCount>;

LabelSet label_set(const Labels& labels);

struct Equation {
  /// Throws if the subscripts are malformed or do not fit the operands.
  Equation(std::string_view op, std::string_view subscripts, const std::vector<array>& operands);

  /// The number of elements that these labels span.
  double size(const LabelSet& labels) const;

  std::vector<Labels> inputs;
  Labels output;
  std::array<int64_t, kLabelCount> extents;  ///< An operand may have 1 instead, and broadcast.
};

struct Contraction {
  std::vector<int> operands;  ///< One or two places in the list, ascending. The result goes last.
  LabelSet involved;
  LabelSet kept;
};

/// A greedy order: of the pairs that share a label, first the one that frees the most memory.
std::vector<Contraction> plan_contractions(const Equation& equation);

}  // namespace wootz
