// Every scalar op's formula. Include this inside a namespace that holds a vocabulary: it has no
// guard, because Highway compiles it once for each instruction set.

#include "scalar/real-inl.h"
// The complex formulas build on the real ones.
#include "scalar/complex-inl.h"

// Select moves bits and has no formula.
#define WOOTZ_UNARY(Formula, name, rule, summary) \
  struct Formula {                                \
    template <class... V>                         \
    static auto apply(V... operands) {            \
      return name(operands...);                   \
    }                                             \
  };
#define WOOTZ_BINARY WOOTZ_UNARY
#define WOOTZ_TERNARY(Formula, name, rule, summary) \
  struct Formula {};
#include "wootz/scalar_ops.def"
