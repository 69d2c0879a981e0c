#pragma once

#include "core/op.h"
#include "scalar/apply.h"

namespace wootz::cpu {

template <Op op>
inline constexpr bool kIsExtreme = op == Op::Minimum || op == Op::Maximum;

/// The one-lane formula of a fold.
template <Op op>
using FoldFormula =
    scalar::If<kIsExtreme<op>, scalar::If<op == Op::Minimum, scalar::Minimum, scalar::Maximum>,
               scalar::If<op == Op::Add, scalar::Add, scalar::Multiply>>;

/// Calls `f.operator()<op, T>()` for the op and dtype of a reduction or scan, if they make one.
/// Sums and products of signed integers have the bits of unsigned ones, and share their code.
template <class F>
void visit_fold(Op op, Dtype dtype, F&& f) {
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (!scalar::kIsHalf<T>) {
      if (op == Op::Minimum) f.template operator()<Op::Minimum, T>();
      if (op == Op::Maximum) f.template operator()<Op::Maximum, T>();
    }
    if constexpr (sizeof(T) >= 4) {
      using Wrapping = scalar::If<std::is_integral_v<T>, scalar::Bits<T>, T>;
      if (op == Op::Add) f.template operator()<Op::Add, Wrapping>();
      if (op == Op::Multiply) f.template operator()<Op::Multiply, Wrapping>();
    }
  });
}

}  // namespace wootz::cpu
