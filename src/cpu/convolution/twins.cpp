#include "cpu/convolution/twins.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/convolution/twins.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include "cpu/gemm/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
// A short strip repeats its last row.
template <int vectors>
void multiply_twins(const Strip& strip) {
  const Lanes<float> d;
  constexpr int64_t kWidth = kLaneCount<float>;
  const Prefix<float> tail(2 * strip.columns - (vectors - 1) * kWidth);
  const int64_t rows = strip.rows;
  const int64_t depth = strip.depth;
  const int64_t b_step = 2 * strip.b_stride;
  const auto* b = static_cast<const float*>(strip.b);
  const void* const* pieces[kStripRows];
  hn::Vec<Lanes<float>> sums[kStripRows][vectors];
  WOOTZ_UNROLLED for (int i = 0; i < kStripRows; ++i) {
    pieces[i] = strip.a + std::min<int64_t>(i, rows - 1) * strip.a_stride;
    WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) sums[i][v] = hn::Zero(d);
  }
  for (int64_t piece = 0; piece < strip.pieces; ++piece) {
    const float* a[kStripRows];
    WOOTZ_UNROLLED for (int i = 0; i < kStripRows; ++i) {
      a[i] = static_cast<const float*>(pieces[i][piece]);
    }
    for (int64_t p = 0; p < depth; p += 2, b += b_step) {
      hn::Vec<Lanes<float>> right[vectors];
      WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) {
        right[v] = v == vectors - 1 ? tail.load(b + v * kWidth) : load_all(b + v * kWidth);
      }
      WOOTZ_UNROLLED for (int i = 0; i < kStripRows; ++i) {
        double twins = 0;
        std::memcpy(&twins, a[i] + p, sizeof twins);
        const auto left = hn::BitCast(d, hn::Set(Lanes<double>(), twins));
        WOOTZ_UNROLLED for (int v = 0; v < vectors; ++v) {
          sums[i][v] = hn::MulAdd(left, right[v], sums[i][v]);
        }
      }
    }
  }
  WOOTZ_UNROLLED for (int v = 0; v < vectors; v += 2) {
    const int64_t column = v / 2 * kWidth;
    const Prefix<float> lanes(std::min(kWidth, strip.columns - column));
    WOOTZ_UNROLLED for (int i = 0; i < kStripRows; ++i) {
      if (i >= rows) continue;
      const auto upper = sums[i][std::min(v + 1, vectors - 1)];
      auto total =
          hn::Add(hn::ConcatEven(d, upper, sums[i][v]), hn::ConcatOdd(d, upper, sums[i][v]));
      if (const auto* addend = static_cast<const float*>(strip.addend)) {
        total = hn::Add(total, lanes.load(addend + i * strip.addend_stride + column));
      }
      lanes.store(total, static_cast<float*>(strip.c) + i * strip.c_stride + column);
    }
  }
}

convolution::TwinKernel target_twin_kernel(int64_t filters) {
  const int64_t vectors = (2 * filters - 1) / kLaneCount<float> + 1;
  if (HWY_TARGET == HWY_AVX3 && vectors == 3) return multiply_twins<3>;
  return vectors == 2 ? multiply_twins<2> : nullptr;
}
#else
convolution::TwinKernel target_twin_kernel(int64_t /*filters*/) { return nullptr; }
#endif

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(target_twin_kernel);

convolution::TwinKernel convolution::twin_kernel(int64_t filters) {
  return HWY_DYNAMIC_DISPATCH(target_twin_kernel)(filters);
}

}  // namespace wootz::cpu
#endif
