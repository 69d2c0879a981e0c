#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/folds.cpp"
#include <hwy/foreach_target.h>

#include "cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

// Folds `count` vectors that are `stride` elements apart, in two independent chains.
template <class Formula, class T>
HWY_INLINE auto fold_vectors(const T* in, size_t count, size_t stride) {
  using Lane = LaneOf<Formula, T>;
  auto even = load<Lane>(in);
  if (count == 1) return even;
  auto odd = load<Lane>(in + stride);
  for (size_t i = 2; i + 1 < count; i += 2) {
    even = Formula::apply(even, load<Lane>(in + i * stride));
    odd = Formula::apply(odd, load<Lane>(in + (i + 1) * stride));
  }
  if (count % 2 == 1) even = Formula::apply(even, load<Lane>(in + (count - 1) * stride));
  return Formula::apply(even, odd);
}

template <class Formula, class OneLane, class T>
HWY_FLATTEN void fold(void* result, const void* values, size_t outer, size_t length, size_t inner) {
  constexpr size_t kWidth = kLanes<LaneOf<Formula, T>>;
  const auto* in = static_cast<const T*>(values);
  auto* out = static_cast<T*>(result);
  for (size_t o = 0; o < outer; ++o, in += length * inner, out += inner) {
    size_t column = 0;
    for (; column + kWidth <= inner; column += kWidth) {
      store(fold_vectors<Formula>(in + column, length, inner), out + column);
    }
    for (; column < inner; ++column) {
      T lanes[kWidth] = {in[column]};
      size_t done = 1;
      if (inner == 1 && length >= 2 * kWidth) {
        store(fold_vectors<Formula>(in, length / kWidth, kWidth), lanes);
        done = length / kWidth * kWidth;
        for (size_t half = kWidth / 2; half > 0; half /= 2) {
          for (size_t i = 0; i < half; ++i) {
            lanes[i] = scalar::apply<OneLane>(lanes[i], lanes[i + half]);
          }
        }
      }
      T total = lanes[0];
      for (; done < length; ++done)
        total = scalar::apply<OneLane>(total, in[done * inner + column]);
      out[column] = total;
    }
  }
}

void fill_folds(KernelTable& table) {
  for (int i = 0; i < kDtypeCount; ++i) {
    visit_dtype(static_cast<Dtype>(i), [&]<class T>(std::type_identity<T>) {
      if constexpr (sizeof(T) >= 4 || kIs<T, bool>) {
        table.folds[static_cast<int>(Op::Minimum)][i] = fold<Minimum, scalar::Minimum, T>;
        table.folds[static_cast<int>(Op::Maximum)][i] = fold<Maximum, scalar::Maximum, T>;
      }
      if constexpr (sizeof(T) >= 4) {
        table.folds[static_cast<int>(Op::Add)][i] = fold<Add, scalar::Add, T>;
        table.folds[static_cast<int>(Op::Multiply)][i] = fold<Multiply, scalar::Multiply, T>;
      }
    });
  }
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(fill_folds);
void add_folds(KernelTable& table) { HWY_DYNAMIC_DISPATCH(fill_folds)(table); }

}  // namespace wootz::cpu
#endif
