#pragma once

#include "core/op.h"
#include "scalar/apply.h"

namespace wootz::cpu {

/// Calls `f(Formula(), T())` for the op and dtype of a reduction or scan.
template <class F>
void visit_fold(Op op, Dtype dtype, F&& f) {
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (sizeof(T) >= 4 || std::is_same_v<T, bool>) {
      if (op == Op::Minimum) f(scalar::Minimum(), T());
      if (op == Op::Maximum) f(scalar::Maximum(), T());
    }
    if constexpr (sizeof(T) >= 4) {
      if (op == Op::Add) f(scalar::Add(), T());
      if (op == Op::Multiply) f(scalar::Multiply(), T());
    }
  });
}

}  // namespace wootz::cpu
