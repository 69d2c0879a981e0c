// Brings a product into a form that cuBLAS takes, and takes at full speed.

#include <fmt/compile.h>

#include "core/threads.h"
#include "cuda/emitter.h"
#include "cuda/matmul/cublas.h"
#include "cuda/matmul/layout.h"
#include "cuda/matmul/methods.h"
#include "cuda/type_name.h"
#include "cuda/walk.h"

namespace wootz::cuda {
namespace {

constexpr int64_t kCacheLineBytes = 128;

bool library_reads(const Matrices& x, const Lines& lines) {
  return (lines.count == 1 || lines.stride >= lines.length) && x.batch_strides[0] >= 0;
}

// Makes the factor `x` a [padded_rows, padded_columns] that the library reads, and that is aligned
// if asked. Unless it is one already, it is copied, and what it gains is zeros.
Memory pad(Launcher& launcher, Dtype dtype, int64_t items, Matrices& x, int64_t rows,
           int64_t columns, int64_t padded_rows, int64_t padded_columns, bool align) {
  constexpr int kPacks = 4;
  const Lines lines = lines_of(x, rows, columns).value();
  if (rows == padded_rows && columns == padded_columns && library_reads(x, lines) &&
      (!align || alignment(x, lines, dtype) == kVectorBytes)) {
    return {};
  }
  const int64_t size = size_of(dtype);
  const int64_t count = lines.rows ? padded_rows : padded_columns;
  const int64_t line_bytes = (lines.rows ? padded_columns : padded_rows) * size;
  const int64_t pitch =
      round_up(line_bytes, line_bytes > 4 * kCacheLineBytes ? kCacheLineBytes : kVectorBytes);
  if (x.batch_strides[0] == 0) items = 1;
  Memory memory = launcher.scratch(items * count * pitch);
  Padding padding{x.data,
                  memory.data(),
                  x.batch_strides[0],
                  lines.stride,
                  lines.count,
                  lines.length,
                  count,
                  Divisor(pitch / kVectorBytes, true)};
  void* arguments[] = {&padding};
  launch(launcher,
         {"matmul_passes.cuh", "", "const Padding padding",
          fmt::format(FMT_COMPILE("pad<{}, {}>(padding)"), type_name(dtype), kPacks)},
         {dim3(ceil_div(count * pitch / kVectorBytes, kPacks * kMatmulThreads), items),
          kMatmulThreads},
         arguments);
  x = {memory.data(), pitch / size, 1, {items == 1 ? 0 : count * pitch / size}};
  if (!lines.rows) std::swap(x.row_stride, x.column_stride);
  return memory;
}

Operand operand_of(const Matrices& x, Dtype dtype) {
  return {.strides = {x.batch_strides[0], x.row_stride, x.column_stride},
          .dtype = dtype,
          .data = static_cast<std::byte*>(x.data)};
}

// The library's fast kernels need lines whose starts and lengths are multiples of 16 bytes. They
// are 5 times as fast for 16-bit floats, and 1.4 times for float64, where only a large product
// pays for the copies.
bool gains_from_alignment(Dtype dtype, const Gemm& gemm) {
  return size_of(dtype) == 2 || (dtype == float64 && std::min({gemm.m, gemm.n, gemm.k}) >= 1536);
}

void multiply_batch(Launcher& launcher, Dtype dtype, const Gemm& gemm) {
  const int64_t items = gemm.batch[0];
  const int64_t pack = kVectorBytes / size_of(dtype);
  const bool align = gains_from_alignment(dtype, gemm);
  Gemm padded = gemm;
  if (align) {
    const bool a_rows = lines_of(gemm.a, gemm.m, gemm.k).value().rows;
    const bool b_rows = lines_of(gemm.b, gemm.k, gemm.n).value().rows;
    if (!a_rows) padded.m = round_up(gemm.m, pack);
    if (a_rows || !b_rows) padded.k = round_up(gemm.k, pack);
    padded.n = round_up(gemm.n, pack);
  }
  const Memory a = pad(launcher, dtype, items, padded.a, gemm.m, gemm.k, padded.m, padded.k, align);
  const Memory b = pad(launcher, dtype, items, padded.b, gemm.k, gemm.n, padded.k, padded.n, align);

  const auto usable = [&](const Matrices& x) {
    const std::optional<Lines> lines = lines_of(x, gemm.m, gemm.n);
    return padded.m == gemm.m && padded.n == gemm.n && lines && lines->rows &&
           library_reads(x, *lines) && (!align || alignment(x, *lines, dtype) == kVectorBytes);
  };
  const bool direct = usable(gemm.c);
  const int64_t pitch = round_up(padded.n, kCacheLineBytes / size_of(dtype));
  const Memory c = direct ? Memory() : launcher.scratch(items * padded.m * pitch * size_of(dtype));
  if (!direct) padded.c = {c.data(), pitch, 1, {items == 1 ? 0 : padded.m * pitch}};

  // An aligned bias has room for the columns that padding adds, in its last vector.
  const Matrices& third = gemm.addend;
  const bool bias = gemm.beta == 1 && dtype != complex64 && items == 1 && third.row_stride == 0 &&
                    third.column_stride == 1 &&
                    reinterpret_cast<uint64_t>(third.data) % kVectorBytes == 0;
  const Addend addend = gemm.beta == 0 ? Addend::none : bias ? Addend::bias : Addend::matrix;
  const Shape shape{items, gemm.m, gemm.n};
  if (addend == Addend::matrix && !usable(third)) {
    copy(launcher, shape, operand_of(third, dtype), operand_of(padded.c, dtype));
    padded.addend = padded.c;
  }
  if (!call_cublas(launcher, dtype, padded, addend)) return multiply_tiles(launcher, dtype, gemm);
  if (!direct) copy(launcher, shape, operand_of(padded.c, dtype), operand_of(gemm.c, dtype));
}

}  // namespace

void multiply_with_cublas(Launcher& launcher, Dtype dtype, const Gemm& gemm) {
  for (int64_t first = 0; first < gemm.batch[0]; first += kMaxCublasBatch) {
    Gemm part = gemm;
    part.batch[0] = std::min<int64_t>(kMaxCublasBatch, gemm.batch[0] - first);
    move_along(part, 0, first, dtype);
    multiply_batch(launcher, dtype, part);
  }
}

}  // namespace wootz::cuda
