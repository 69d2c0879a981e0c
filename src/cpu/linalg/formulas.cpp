#include "cpu/linalg/formulas.h"

#include <algorithm>

#include "core/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linalg/formulas.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::factoring::HWY_NAMESPACE {

// The strides are constants, so the compiler uses vector loads and shuffles.

template <class T>
HWY_INLINE void cross(const T* a, const T* b, T* products, int64_t begin, int64_t end) {
#pragma omp simd
  for (int64_t i = begin; i < end; ++i) {
    const int64_t k = 3 * i;
    const T x = a[k + 1] * b[k + 2] - a[k + 2] * b[k + 1];
    const T y = a[k + 2] * b[k] - a[k] * b[k + 2];
    const T z = a[k] * b[k + 1] - a[k + 1] * b[k];
    products[k] = x;
    products[k + 1] = y;
    products[k + 2] = z;
  }
}

void cross_floats(const float* a, const float* b, float* products, int64_t begin, int64_t end) {
  cross(a, b, products, begin, end);
}

void cross_doubles(const double* a, const double* b, double* products, int64_t begin, int64_t end) {
  cross(a, b, products, begin, end);
}

HWY_INLINE double minor_of(double a, double b, double c, double d) { return a * d - b * c; }

// Adding 0 turns -0 into 0.
void determinants(const float* a, int order, float* results, int64_t begin, int64_t end) {
  if (order == 2) {
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) {
      results[i] = minor_of(a[4 * i], a[4 * i + 1], a[4 * i + 2], a[4 * i + 3]) + 0.0;
    }
    return;
  }
  // A stride of 9 is beyond the compiler, but not one of 3: so first the rows are split in columns.
  constexpr int64_t kBlock = 128;
  float x[3 * kBlock];
  float y[3 * kBlock];
  float z[3 * kBlock];
  for (; begin < end; begin += kBlock) {
    const int64_t count = std::min(kBlock, end - begin);
    const float* const rows = a + 9 * begin;
#pragma omp simd
    for (int64_t i = 0; i < 3 * count; ++i) {
      x[i] = rows[3 * i];
      y[i] = rows[3 * i + 1];
      z[i] = rows[3 * i + 2];
    }
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      const int64_t k = 3 * i;
      results[begin + i] = x[k] * minor_of(y[k + 1], y[k + 2], z[k + 1], z[k + 2]) -
                           x[k + 1] * minor_of(y[k], y[k + 2], z[k], z[k + 2]) +
                           x[k + 2] * minor_of(y[k], y[k + 1], z[k], z[k + 1]) + 0.0;
    }
  }
}

}  // namespace wootz::cpu::factoring::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::factoring {
namespace {

HWY_EXPORT(cross_floats);
HWY_EXPORT(cross_doubles);
HWY_EXPORT(determinants);

template <class Loop, class... Operands>
void in_tasks(int64_t count, Loop loop, Operands... operands) {
  parallel_ranges(count, 1 << 13,
                  [&](int64_t begin, int64_t end, int) { loop(operands..., begin, end); });
}

}  // namespace

void cross_products(const float* a, const float* b, float* products, int64_t count) {
  in_tasks(count, HWY_DYNAMIC_DISPATCH(cross_floats), a, b, products);
}

void cross_products(const double* a, const double* b, double* products, int64_t count) {
  in_tasks(count, HWY_DYNAMIC_DISPATCH(cross_doubles), a, b, products);
}

void small_determinants(const float* a, int order, float* results, int64_t count) {
  in_tasks(count, HWY_DYNAMIC_DISPATCH(determinants), a, order, results);
}

}  // namespace wootz::cpu::factoring
#endif
