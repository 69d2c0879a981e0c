#pragma once

#include <cstdint>

// Closed forms on dense batches of tiny operands, which take one pass over memory.
namespace wootz::cpu::factoring {

/// Of `count` pairs of points with three components.
void cross_products(const float* a, const float* b, float* products, int64_t count);
void cross_products(const double* a, const double* b, double* products, int64_t count);

/// Of `count` matrices of order 2 or 3. They are computed in double, where no product overflows.
void small_determinants(const float* a, int order, float* results, int64_t count);

}  // namespace wootz::cpu::factoring
