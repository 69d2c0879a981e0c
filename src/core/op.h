#pragma once

#include <string_view>

#include "wootz/dtype.h"

namespace wootz {

/// Which dtypes a scalar op computes in, and what it returns.
enum class TypeRule : uint8_t {
  Any,        ///< Every dtype.
  Number,     ///< All but bool.
  Real,       ///< All but complex64.
  Inexact,    ///< Floats and complex64. Others become float32.
  Floating,   ///< Floats. Integers and bools become float32.
  Bits,       ///< Integers and bool.
  Integer,    ///< Integers. Bool becomes uint8.
  Logical,    ///< Bool. Others become bool.
  Predicate,  ///< Every dtype, and returns bool.
  Part,       ///< Every dtype, and returns float32 for complex64.
};

/// An instruction of a fused program.
enum class Op : uint8_t {
#define WOOTZ_UNARY(Formula, name, rule, summary) Formula,
#define WOOTZ_BINARY WOOTZ_UNARY
#define WOOTZ_TERNARY WOOTZ_UNARY
#include "wootz/scalar_ops.def"
  Cast,      ///< Converts to the instruction's dtype; to the same dtype, it keeps the bits.
  Load,      ///< Reads one of the stage's inputs.
  Position,  ///< The element offset that a load of that input would read, as an integer.
  Constant,  ///< One of the program's constants.
  /// A word of RandomBits' stream, on a GPU only: given its uint32 position, the key as a uint64,
  /// and the stream's last position.
  Draw,
};
inline constexpr int kScalarOpCount = static_cast<int>(Op::Cast);

struct OpInfo {
  std::string_view formula;  ///< Its struct in src/scalar/.
  std::string_view name;
  int arity;
  TypeRule rule;
};

inline constexpr OpInfo kOps[] = {
#define WOOTZ_UNARY(Formula, name, rule, summary) {#Formula, #name, 1, TypeRule::rule},
#define WOOTZ_BINARY(Formula, name, rule, summary) {#Formula, #name, 2, TypeRule::rule},
#define WOOTZ_TERNARY(Formula, name, rule, summary) {#Formula, #name, 3, TypeRule::rule},
#include "wootz/scalar_ops.def"
    {"", "astype", 1, TypeRule::Any}, {"", "load", 0, TypeRule::Any},
    {"", "arange", 0, TypeRule::Any}, {"", "constant", 0, TypeRule::Any},
    {"", "random", 3, TypeRule::Any},
};

constexpr const OpInfo& info(Op op) { return kOps[static_cast<int>(op)]; }

/// Whether an op with this rule has an instruction for operands of `dtype`.
constexpr bool computes_in(TypeRule rule, Dtype dtype) {
  switch (rule) {
    case TypeRule::Number:
      return dtype != bool_;
    case TypeRule::Real:
      return dtype != complex64;
    case TypeRule::Inexact:
      return is_inexact(dtype);
    case TypeRule::Floating:
      return is_floating(dtype);
    case TypeRule::Bits:
      return !is_inexact(dtype);
    case TypeRule::Integer:
      return is_integer(dtype);
    case TypeRule::Logical:
      return dtype == bool_;
    default:
      return true;
  }
}

constexpr Dtype result_dtype(TypeRule rule, Dtype operands) {
  if (rule == TypeRule::Predicate) return bool_;
  return rule == TypeRule::Part && operands == complex64 ? float32 : operands;
}

}  // namespace wootz
