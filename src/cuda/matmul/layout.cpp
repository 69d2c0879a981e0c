#include "cuda/matmul/layout.h"

#include <algorithm>
#include <bit>

namespace wootz::cuda {

std::optional<Lines> lines_of(const Matrices& x, int64_t rows, int64_t columns) {
  const Lines by_rows{true, rows, columns, rows == 1 ? 0 : x.row_stride};
  const Lines by_columns{false, columns, rows, columns == 1 ? 0 : x.column_stride};
  if (columns > 1 && x.column_stride == 1) return by_rows;
  if (rows > 1 && x.row_stride == 1) return by_columns;
  if (columns == 1) return by_rows;
  if (rows == 1) return by_columns;
  return std::nullopt;
}

uint64_t alignment(const Matrices& x, const Lines& lines, Dtype dtype, uint64_t most) {
  uint64_t strides = lines.stride | x.picks.stride;
  if (x.picks.count == 0) {
    for (const int64_t stride : x.batch_strides) strides |= stride;
  }
  return 1ULL << std::countr_zero(strides * size_of(dtype) | reinterpret_cast<uint64_t>(x.data) |
                                  most);
}

bool has_aligned_factors(const Gemm& gemm, Dtype dtype) {
  const Lines a = lines_of(gemm.a, gemm.m, gemm.k).value();
  const Lines b = lines_of(gemm.b, gemm.k, gemm.n).value();
  if (gemm.segmented && (a.rows || !b.rows)) return false;  // A segment starts anywhere.
  return alignment(gemm.a, a, dtype) == 16 && alignment(gemm.b, b, dtype) == 16;
}

Gemm transposed(Gemm gemm) {
  std::swap(gemm.m, gemm.n);
  std::swap(gemm.a, gemm.b);
  for (Matrices* x : {&gemm.a, &gemm.b, &gemm.c, &gemm.addend})
    std::swap(x->row_stride, x->column_stride);
  return gemm;
}

void stack_rows(Gemm& gemm) {
  if (gemm.segmented || gemm.a.picks.count != 0) return;
  const auto stacked = {&gemm.a, &gemm.c, &gemm.addend};
  const auto follows = [&](const Matrices* x) {
    return gemm.m == 1 || x->batch_strides[0] == gemm.m * x->row_stride;
  };
  while (gemm.rank > 0 && gemm.b.batch_strides[0] == 0 && std::ranges::all_of(stacked, follows)) {
    for (Matrices* x : stacked) x->row_stride = x->batch_strides[0] / gemm.m;
    gemm.m *= gemm.batch[0];
    remove_axis(gemm, 0);
  }
}

void move_along(Gemm& gemm, int axis, int64_t count, Dtype dtype) {
  for (Matrices* x : {&gemm.a, &gemm.b, &gemm.c, &gemm.addend}) {
    advance(x->data, count * x->batch_strides[axis], dtype);
  }
}

void remove_axis(Gemm& gemm, int axis) {
  const auto remove = [&](long long* values, int last) {
    *std::shift_left(values + axis, values + kMaxBatchAxes, 1) = last;
  };
  for (Matrices* x : {&gemm.a, &gemm.b, &gemm.c, &gemm.addend}) remove(x->batch_strides, 0);
  remove(gemm.batch, 1);
  --gemm.rank;
}

Memory make_rows_dense(Launcher& launcher, Dtype dtype, const Gemm& gemm, Matrices& x, int64_t rows,
                       int64_t columns) {
  // The strides that lead to distinct matrices, outermost first, and then those within one.
  SmallVector<long long*, kMaxBatchAxes + 2> strides;
  Shape shape;
  const auto add = [&](int64_t extent, long long& stride) {
    shape.push_back(extent);
    strides.push_back(&stride);
  };
  if (x.picks.count != 0) add(x.picks.count, x.picks.stride);
  for (int axis = x.picks.count != 0 ? 0 : gemm.rank; axis-- > 0;) {
    if (x.batch_strides[axis] != 0) add(gemm.batch[axis], x.batch_strides[axis]);
  }
  add(rows, x.row_stride);
  add(columns, x.column_stride);

  Temporary dense(launcher, shape, dtype);
  Operand from{.dtype = dtype, .data = static_cast<std::byte*>(x.data)};
  for (size_t i = 0; i < strides.size(); ++i) {
    from.strides.push_back(std::exchange(*strides[i], dense.operand.strides[i]));
  }
  copy(launcher, shape, from, dense.operand);
  x.data = dense.operand.data;
  return std::move(dense.memory);
}

}  // namespace wootz::cuda
