#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/unary_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

void fill_unary_kernels(KernelTable& table) {
#define WOOTZ_UNARY(Formula, name, rule, summary) \
  add_kernels<Formula, TypeRule::rule, 1>(table.ops[static_cast<int>(Op::Formula)]);
#define WOOTZ_BINARY(Formula, name, rule, summary)
#define WOOTZ_TERNARY(Formula, name, rule, summary)
#include "wootz/scalar_ops.def"
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(fill_unary_kernels);
void add_unary_kernels(KernelTable& table) { HWY_DYNAMIC_DISPATCH(fill_unary_kernels)(table); }

}  // namespace wootz::cpu
#endif
