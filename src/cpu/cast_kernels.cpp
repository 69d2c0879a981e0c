#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/cast_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

/// Moves a 16-bit float into or out of float32 lanes, which has instructions of its own.
struct Keep {
  template <class V>
  static V apply(V a) {
    return a;
  }
};

// The compiler vectorises this loop, for each instruction set.
template <class From, class To>
HWY_FLATTEN void cast_loop(void* result, const void* const* args, unsigned uniform, size_t count) {
  const auto* in = static_cast<const From*>(args[0]);
  auto* out = static_cast<To*>(result);
  if (uniform != 0) {
    std::fill_n(out, count, scalar::cast<To>(*in));
    return;
  }
#pragma omp simd
  for (size_t i = 0; i < count; ++i) out[i] = scalar::cast<To>(in[i]);
}

template <class From, class To>
constexpr Kernel choose_cast() {
  using scalar::kIsHalf;
  if constexpr (kIs<From, To>) {
    return cast_loop<Bits<From>, Bits<From>>;
  } else if constexpr ((kIsHalf<From> && kIs<To, float>) || (kIs<From, float> && kIsHalf<To>)) {
    return kernel<If<kIs<To, bfloat16_t>, QuietNans, Keep>, From, To, 1>;
  } else if constexpr (kIsInteger<To> && (kIsInteger<From> || kIs<From, bool>)) {
    // Only the sign of a narrower source makes a difference.
    return cast_loop<If<sizeof(From) < sizeof(To), From, Bits<From>>, Bits<To>>;
  } else {
    return cast_loop<From, To>;
  }
}

void fill_cast_kernels(KernelTable& table) {
  for (int from = 0; from < kDtypeCount; ++from) {
    for (int to = 0; to < kDtypeCount; ++to) {
      visit_dtype(static_cast<Dtype>(from), [&]<class From>(std::type_identity<From>) {
        visit_dtype(static_cast<Dtype>(to), [&]<class To>(std::type_identity<To>) {
          constexpr Kernel kCast = choose_cast<From, To>();
          table.casts_from[from][to] = kCast;
        });
      });
    }
  }
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(fill_cast_kernels);
void add_cast_kernels(KernelTable& table) { HWY_DYNAMIC_DISPATCH(fill_cast_kernels)(table); }

}  // namespace wootz::cpu
#endif
