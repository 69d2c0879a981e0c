// A vector of complex numbers, as its real parts and its imaginary parts.
#if defined(WOOTZ_CPU_FOURIER_POINT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_FOURIER_POINT_INL_H
#undef WOOTZ_CPU_FOURIER_POINT_INL_H
#else
#define WOOTZ_CPU_FOURIER_POINT_INL_H
#endif

#include <hwy/highway.h>

#include "cpu/fourier/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::fourier::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, HWY_TARGET == HWY_EMU128 ? 1 : 16>;
using Vec = hn::Vec<Tag>;
inline constexpr int64_t kLanes = hn::MaxLanes(Tag());
inline constexpr int64_t kPointFloats = 2 * kLanes;

template <class D>
struct PointOf {
  static HWY_INLINE PointOf all(const Complex& z) {
    return {hn::Set(D(), z.real()), hn::Set(D(), z.imag())};
  }
  static HWY_INLINE PointOf load(const float* bundle) {
    return {hn::Load(D(), bundle), hn::Load(D(), bundle + kLanes)};
  }
  static HWY_INLINE PointOf load_pairs(const void* from) {
    PointOf z;
    hn::LoadInterleaved2(D(), static_cast<const float*>(from), z.re, z.im);
    return z;
  }
  HWY_INLINE void store(float* bundle) const {
    hn::Store(re, D(), bundle);
    hn::Store(im, D(), bundle + kLanes);
  }
  HWY_INLINE void store_pairs(void* to) const {
    hn::StoreInterleaved2(re, im, D(), static_cast<float*>(to));
  }

  HWY_INLINE PointOf operator+(const PointOf& b) const { return {re + b.re, im + b.im}; }
  HWY_INLINE PointOf operator-(const PointOf& b) const { return {re - b.re, im - b.im}; }
  HWY_INLINE PointOf operator*(const PointOf& b) const {
    return {hn::NegMulAdd(im, b.im, re * b.re), hn::MulAdd(re, b.im, im * b.re)};
  }
  HWY_INLINE PointOf operator*(hn::Vec<D> x) const { return {re * x, im * x}; }
  /// This plus i times b.
  HWY_INLINE PointOf plus_i(const PointOf& b) const { return {re - b.im, im + b.re}; }
  HWY_INLINE PointOf minus_i(const PointOf& b) const { return {re + b.im, im - b.re}; }
  HWY_INLINE PointOf plus_product(const PointOf& b, hn::Vec<D> x) const {
    return {hn::MulAdd(b.re, x, re), hn::MulAdd(b.im, x, im)};
  }
  HWY_INLINE PointOf reversed() const { return {hn::Reverse(D(), re), hn::Reverse(D(), im)}; }

  hn::Vec<D> re;
  hn::Vec<D> im;
};

using Point = PointOf<Tag>;

}  // namespace wootz::cpu::fourier::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
