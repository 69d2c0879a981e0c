#include "cpu/gemm/complex_rows.h"

#include "core/memory.h"

namespace wootz::cpu {
namespace {

complex64_t& at(Matrix matrix, int64_t row, int64_t column) {
  return *static_cast<complex64_t*>(
      const_cast<void*>(matrix.from(row, column, sizeof(complex64_t)).data));
}

}  // namespace

void multiply_complex_rows(const Gemm& g, void (*multiply)(const Gemm& real)) {
  // The parts of `b` lie side by side along k, or else along n.
  const bool along_k = g.b.row_stride == 1;
  const int64_t k = along_k ? 2 * g.k : g.k;
  const int64_t n = along_k ? g.n : 2 * g.n;
  const Memory memory = allocate_host(2 * g.m * (k + n) * sizeof(float));
  auto* const left = memory.data<float>();
  float* const sums = left + 2 * g.m * k;
  for (int64_t i = 0; i < g.m; ++i) {
    float* upper = left + 2 * i * k;
    float* lower = upper + k;
    for (int64_t p = 0; p < g.k; ++p) {
      const complex64_t x = at(g.a, i, p);
      *upper++ = x.real();
      *lower++ = x.imag();
      if (!along_k) continue;
      *upper++ = -x.imag();
      *lower++ = x.real();
    }
  }
  const Matrix b = along_k ? Matrix{g.b.data, 1, 2 * g.b.column_stride}
                           : Matrix{g.b.data, 2 * g.b.row_stride, 1};
  multiply({float32, 2 * g.m, n, k, {left, k}, b, {sums, n}, {}, g.alpha});
  for (int64_t i = 0; i < g.m; ++i) {
    const float* upper = sums + 2 * i * n;
    const float* lower = upper + n;
    for (int64_t j = 0; j < g.n; ++j) {
      complex64_t sum =
          along_k ? complex64_t(upper[j], lower[j])
                  : complex64_t(upper[2 * j] - lower[2 * j + 1], upper[2 * j + 1] + lower[2 * j]);
      if (g.addend.data != nullptr) sum += static_cast<float>(g.beta) * at(g.addend, i, j);
      at(g.c, i, j) = sum;
    }
  }
}

}  // namespace wootz::cpu
