#include "cpu/hadamard/kernels.h"

#include <algorithm>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/hadamard/kernels.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::hadamard::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, HWY_TARGET == HWY_EMU128 ? 1 : 16>;
template <class T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

template <int64_t order, class T>
HWY_INLINE void columns_of(T* data, int64_t pitch, int64_t width) {
  const Tag<T> d;
  for (T* end = data + width; data < end; data += kLanes<T>) {
    hn::Vec<Tag<T>> x[order];
#pragma GCC unroll 8
    for (int64_t i = 0; i < order; ++i) x[i] = hn::LoadU(d, data + i * pitch);
#pragma GCC unroll 3
    for (int64_t bit = 1; bit < order; bit *= 2) {
#pragma GCC unroll 8
      for (int64_t i = 0; i < order; ++i) {
        if ((i & bit) != 0) continue;
        const auto sum = x[i] + x[i + bit];
        x[i + bit] = x[i] - x[i + bit];
        x[i] = sum;
      }
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < order; ++i) hn::StoreU(x[i], d, data + i * pitch);
  }
}

template <class T>
HWY_INLINE void columns(T* data, int64_t order, int64_t pitch, int64_t width) {
  if (order == 8) return columns_of<8>(data, pitch, width);
  if (order == 4) return columns_of<4>(data, pitch, width);
  columns_of<2>(data, pitch, width);
}

// The steps whose pairs lie in one vector, on a whole number of vectors.
template <class T>
void within_vectors(T* to, const T* from, int64_t count, int64_t length, T scale) {
  const Tag<T> d;
  const hn::RebindToSigned<Tag<T>> integers;
  const auto lane = hn::Iota(integers, 0);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    auto x = hn::LoadU(d, from + i) * hn::Set(d, scale);
#pragma GCC unroll 4
    for (int bit = 1; bit < kLanes<T>; bit *= 2) {
      const auto bits = hn::Set(integers, bit);
      const auto partners = hn::IndicesFromVec(d, hn::Xor(lane, bits));
      const auto upper = hn::RebindMask(d, hn::TestBit(lane, bits));
      const auto signs = hn::IfThenElse(upper, hn::Set(d, -1), hn::Set(d, 1));
      if (bit < length) x = hn::MulAdd(x, signs, hn::TableLookupLanes(x, partners));
    }
    hn::StoreU(x, d, to + i);
  }
}

template <class T>
void runs(T* to, const T* from, int64_t count, int64_t length, T scale) {
  const int64_t whole = count / kLanes<T> * kLanes<T>;
  within_vectors(to, from, whole, length, scale);
  if (whole < count) {
    T rest[kLanes<T>] = {};
    std::copy(from + whole, from + count, rest);
    within_vectors(rest, rest, kLanes<T>, length, scale);
    std::copy_n(rest, count - whole, to + whole);
  }
  for (int64_t pitch = kLanes<T>; pitch < length; pitch *= 8) {
    const int64_t order = std::min<int64_t>(length / pitch, 8);
    for (int64_t at = 0; at < count; at += order * pitch) columns(to + at, order, pitch, pitch);
  }
}

template <class D, class T>
void mix(T* data, const T* matrix, int64_t order, int64_t pitch, int64_t width) {
  constexpr int64_t kStep = hn::MaxLanes(D());
  constexpr int64_t kTogether = 4;
  const D d;
  for (; width >= kStep; width -= kStep, data += kStep) {
    hn::Vec<D> x[Hadamard::kMaxOrder];
    for (int64_t j = 0; j < order; ++j) x[j] = hn::LoadU(d, data + j * pitch);
    for (int64_t first = 0; first < order; first += kTogether) {
      hn::Vec<D> sums[kTogether] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      for (int64_t j = 0; j < order; ++j) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < kTogether; ++i) {
          sums[i] = hn::MulAdd(x[j], hn::Set(d, matrix[(first + i) * order + j]), sums[i]);
        }
      }
#pragma GCC unroll 4
      for (int64_t i = 0; i < kTogether; ++i) hn::StoreU(sums[i], d, data + (first + i) * pitch);
    }
  }
  if constexpr (kStep > 1) mix<hn::CappedTag<T, 1>>(data, matrix, order, pitch, width);
}

template <class T>
Kernels<T> kernels_of() {
  return {kLanes<T>, runs<T>, columns<T>, mix<Tag<T>, T>};
}

}  // namespace

std::tuple<Kernels<float>, Kernels<double>> target_kernels() {
  return {kernels_of<float>(), kernels_of<double>()};
}

}  // namespace wootz::cpu::hadamard::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::hadamard {

HWY_EXPORT(target_kernels);

template <class T>
const Kernels<T>& kernels() {
  static const auto chosen = std::get<Kernels<T>>(HWY_DYNAMIC_DISPATCH(target_kernels)());
  return chosen;
}

template const Kernels<float>& kernels();
template const Kernels<double>& kernels();

}  // namespace wootz::cpu::hadamard
#endif
