#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/binary_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

template <class T>
void select_kernel(void* out, const void* const* args, unsigned uniform, size_t count) {
  using Lane = Narrow<T>;
  constexpr size_t kBlock = block_size<Add, T>();
  Reader<Lane, bool, kBlock> condition(args, uniform, 0);
  Reader<Lane, T, kBlock> x(args, uniform, 1);
  Reader<Lane, T, kBlock> y(args, uniform, 2);
  for (size_t i = 0; i + kBlock <= count; i += kBlock) {
#pragma GCC unroll 8
    for (size_t j = 0; j < kBlock; j += kLanes<Lane>) {
      store(select(load_mask<Lane>(condition.data() + j), x.at(j), y.at(j)),
            static_cast<T*>(out) + i + j);
    }
    condition.advance();
    x.advance();
    y.advance();
  }
  if (count % kBlock == 0) return;
  finish_tail(select_kernel<T>, {kBlock, sizeof(T), {1, sizeof(T), sizeof(T)}, false}, out, args,
              uniform, count);
}

void fill_binary_kernels(KernelTable& table) {
#define WOOTZ_UNARY(Formula, name, rule, summary)
#define WOOTZ_BINARY(Formula, name, rule, summary) \
  add_kernels<Formula, TypeRule::rule, 2>(table.ops[static_cast<int>(Op::Formula)]);
#define WOOTZ_TERNARY(Formula, name, rule, summary)
#include "wootz/scalar_ops.def"
  add_kernels<Divmod, TypeRule::Real, 2>(table.divmod);
  for (int i = 0; i < kDtypeCount; ++i) {
    visit_dtype(static_cast<Dtype>(i), [&]<class T>(std::type_identity<T>) {
      table.ops[static_cast<int>(Op::Select)][i] = select_kernel<Bits<T>>;
    });
  }
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(fill_binary_kernels);
void add_binary_kernels(KernelTable& table) { HWY_DYNAMIC_DISPATCH(fill_binary_kernels)(table); }

}  // namespace wootz::cpu
#endif
