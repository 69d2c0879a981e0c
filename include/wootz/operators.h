#pragma once

#include "wootz/ops.h"

namespace wootz {

/// The dtype of a plain number of dtype `number` beside an array of dtype `other`. The number
/// takes the array's dtype unless it is of a higher kind, so `x * 0.5` keeps a float16 `x`.
Dtype weak_dtype(Dtype number, Dtype other);

#define WOOTZ_OPERATOR(symbol, name)                                                  \
  inline array operator symbol(const array& a, const array& b) { return name(a, b); } \
  template <Element T>                                                                \
  array operator symbol(const array& a, T b) {                                        \
    return name(a, array(b, weak_dtype(dtype_of<T>(), a.dtype())));                   \
  }                                                                                   \
  template <Element T>                                                                \
  array operator symbol(T a, const array& b) {                                        \
    return name(array(a, weak_dtype(dtype_of<T>(), b.dtype())), b);                   \
  }
WOOTZ_OPERATOR(+, add)
WOOTZ_OPERATOR(-, subtract)
WOOTZ_OPERATOR(*, multiply)
WOOTZ_OPERATOR(/, divide)
WOOTZ_OPERATOR(%, remainder)
WOOTZ_OPERATOR(==, equal)
WOOTZ_OPERATOR(!=, not_equal)
WOOTZ_OPERATOR(<, less)
WOOTZ_OPERATOR(<=, less_equal)
WOOTZ_OPERATOR(>, greater)
WOOTZ_OPERATOR(>=, greater_equal)
WOOTZ_OPERATOR(&&, logical_and)
WOOTZ_OPERATOR(||, logical_or)
WOOTZ_OPERATOR(&, bitwise_and)
WOOTZ_OPERATOR(|, bitwise_or)
WOOTZ_OPERATOR(^, bitwise_xor)
WOOTZ_OPERATOR(<<, left_shift)
WOOTZ_OPERATOR(>>, right_shift)
#undef WOOTZ_OPERATOR

inline array operator-(const array& a) { return negative(a); }
inline array operator!(const array& a) { return logical_not(a); }
inline array operator~(const array& a) { return bitwise_invert(a); }

}  // namespace wootz
