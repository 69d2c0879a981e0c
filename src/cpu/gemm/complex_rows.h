#pragma once

#include "cpu/gemm/gemm.h"

namespace wootz::cpu {

/// Computes a complex product of few rows as a real one of twice as many, so that `b` is read
/// where it lies. The rows or the columns of `b` are dense.
void multiply_complex_rows(const Gemm& product, void (*multiply)(const Gemm& real));

}  // namespace wootz::cpu
