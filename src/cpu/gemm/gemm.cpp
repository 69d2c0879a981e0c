// Chooses a product's method from its shape and strides, and cuts it into tiles.

#include "cpu/gemm/gemm.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "core/memory.h"
#include "core/threads.h"
#include "cpu/gemm/complex_rows.h"
#include "cpu/gemm/kernels.h"
#include "cpu/gemm/packing.h"
#include "cpu/gemm/tile.h"
#include "cpu/gemm/tiny.h"

namespace wootz::cpu {
namespace {

// Up to so many rows, reading a large `b` where it lies is faster than packing it.
constexpr int64_t kStreamedRows = 64;
// And packing the rows is faster than packing a `b` with dense columns.
constexpr int64_t kSeveralRows = 128;  // For each byte of an element.
constexpr int64_t kFewRows = 16;
static_assert(kMostDotRows <= 2 * kFewRows, "Tiles must not cut the rows of dot products.");
constexpr int64_t kFewColumns = 8;
// What is likely to be in each cache. They are constants, since the method decides the bits.
constexpr int64_t kLevel1Bytes = 32 << 10;
constexpr int64_t kLevel2Bytes = 1 << 20;

// The cost, in tasks, from which the pool is faster than one thread.
constexpr double kLeastTasks = 2.5;
// The vectors of a task of `multiply_tiny`.
constexpr int64_t kTinyVectors = 2048;
constexpr int64_t kTileRows = 256 * kStripRows;

Gemm transposed(const Gemm& g) {
  Gemm result = g;
  std::swap(result.m, result.n);
  result.a = g.b.transposed();
  result.b = g.a.transposed();
  result.c = g.c.transposed();
  result.addend = g.addend.transposed();
  return result;
}

// Each dot product ends in a sum of lanes, which the depth must repay.
bool suits_dots(const Gemm& g) {
  const int64_t most = uses_pairs(g, Method::dots) ? kMostDotRows : kMostDotRows - 4;
  return g.dtype != complex64 && g.b.row_stride == 1 && g.m <= most &&
         g.k >= (g.m > kTallRows ? 16 : 8) * g.m;
}

// The product or its transpose: the one with few rows if there is one, else with dense rows of `c`.
Gemm oriented(const Gemm& g) {
  const auto thin = [&](int64_t extent) { return extent <= kFewColumns && g.k >= 16 * extent; };
  if (g.n < g.m && (thin(g.n) || (g.n == 1 && g.a.row_stride == 1))) return transposed(g);
  if (g.m < g.n && thin(g.m)) return g;
  // Then the few rows are packed, and `b` is read once, along its dense columns.
  const bool several = g.m <= kSeveralRows * static_cast<int64_t>(size_of(g.dtype)) &&
                       g.n >= 4 * g.m && g.k >= std::max<int64_t>(128, 4 * g.m);
  if (several && g.b.row_stride == 1 && !suits_dots(g) && g.dtype != complex64) {
    return transposed(g);
  }
  return g.c.column_stride != 1 && g.c.row_stride == 1 && g.n > 1 ? transposed(g) : g;
}

Method choose_method(const Gemm& g) {
  if (g.dtype == complex64) return Method::packed;
  if (suits_dots(g)) return Method::dots;
  if (g.b.column_stride != 1 && g.n > 1) return Method::packed;
  const int64_t size = size_of(g.dtype);
  const int64_t bytes = g.k * std::abs(g.b.row_stride) * size;
  if (bytes <= (g.m <= 2 ? kLevel2Bytes : kLevel1Bytes) && (size > 2 || g.m <= kFewRows)) {
    return Method::direct;
  }
  if (g.m > (bytes > kLevel2Bytes ? kStreamedRows : kFewRows)) return Method::packed;
  if (std::abs(g.b.row_stride) * size > 512) return Method::streamed;
  return g.m > kFewRows ? Method::packed : Method::direct;
}

// A packed block of `b` takes half of a core's level 2 cache.
int64_t block_bytes() {
  static const int64_t bytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, 256 << 10, 1 << 20);
  return bytes;
}

struct Tiling {
  int64_t rows;
  int64_t columns;
};

// The largest tile whose blocks fit the caches.
Tiling largest_tile(const Gemm& g, Method method) {
  const int64_t size = size_of(sum_dtype(g.dtype));
  if (method == Method::streamed) return {kTileRows, (g.m <= 4 ? 16384 : 8192) / size};
  if (method != Method::packed) return {kTileRows, g.m > kFewRows ? 512 : 4096};
  const int64_t depth_bytes = std::min(g.k * size, kDepthBytes) * (g.dtype == complex64 ? 2 : 1);
  return {kTileRows, std::clamp<int64_t>(block_bytes() / depth_bytes / 64 * 64, 64, 512)};
}

int64_t tile_count(const Gemm& g, Tiling tiling) {
  return ceil_div(g.m, tiling.rows) * ceil_div(g.n, tiling.columns);
}

// Equal tiles, and at least `wanted` if the shape allows. No result depends on them.
Tiling choose_tiling(const Gemm& g, Method method, int64_t wanted) {
  const Tiling most = largest_tile(g, method);
  if (wanted == 1 && g.m <= most.rows && g.n <= most.columns) return {g.m, g.n};
  const int64_t unit = method == Method::dots ? 16 : 64;
  int64_t down = ceil_div(g.m, most.rows);
  int64_t across = ceil_div(g.n, most.columns);
  while (down * across < wanted) {
    // Each cut of the rows packs `b` again, which costs more than reading `a` again.
    const bool rows_left = method != Method::streamed && g.m / down > 2 * kFewRows;
    const bool columns_left = g.n / (across + 1) >= unit;
    if (!rows_left && !columns_left) break;
    const bool cut_rows = !columns_left || (rows_left && g.m / down > 2 * g.n / across);
    ++(cut_rows ? down : across);
  }
  const auto tiling = [&](int64_t cuts) {
    return Tiling{ceil_div(ceil_div(g.m, cuts), kStripRows) * kStripRows,
                  ceil_div(ceil_div(g.n, across), unit) * unit};
  };
  // Tall tiles are cut a little more if that leaves no thread idle at the end.
  for (int64_t cuts = down; wanted > 1 && cuts <= 2 * down && g.m / cuts >= kTileRows / 4; ++cuts) {
    const int64_t count = tile_count(g, tiling(cuts));
    if (ceil_div(count, thread_count()) * thread_count() - count <= count / 32) return tiling(cuts);
  }
  return tiling(down);
}

Gemm tile_of(const Gemm& g, Tiling tiling, int64_t index, int64_t c_size) {
  const int64_t across = ceil_div(g.n, tiling.columns);
  const int64_t row = index / across * tiling.rows;
  const int64_t column = index % across * tiling.columns;
  return g.block(row, column, std::min(tiling.rows, g.m - row),
                 std::min(tiling.columns, g.n - column), c_size);
}

// How many parts the depth is cut into, to be summed afterwards. That gives threads work when the
// result is small, and whole rows of a streamed `b` to read. It depends on the shape alone.
int64_t depth_parts(const Gemm& g, Method method) {
  if (method == Method::dots && g.m * g.n > 64) return 1;
  const int64_t least = method == Method::streamed
                            ? 64 * std::max<int64_t>(4, g.m)
                            : std::max<int64_t>(1024, 8 * std::max(g.m, g.n));
  const double parts = std::min({gemm_cost(g) / (2 * kGemmTaskCost), 1.0 * g.k / least, 32.0});
  return std::bit_floor(static_cast<uint64_t>(std::max(parts, 1.0)));
}

// Adds up `parts` dense results, as one more product: a row of ones times the parts.
void multiply_in_parts(const Gemm& g, Method method, int64_t parts) {
  const Dtype lane = lane_dtype(g.dtype);
  const int64_t size = size_of(g.dtype);
  const int64_t sum_size = size_of(sum_dtype(g.dtype));
  const int64_t bytes = g.m * g.n * sum_size;
  const int64_t step = ceil_div(g.k, parts * 16) * 16;
  parts = ceil_div(g.k, step);
  const Memory sums = allocate_host((parts + 1) * bytes);
  const Tiling tiling = choose_tiling(g, method, ceil_div(thread_count(), parts));
  const int64_t tiles = tile_count(g, tiling);
  parallel_for(parts * tiles, [&](int64_t task, int /*thread*/) {
    const int64_t index = task / tiles;
    Gemm part = g;
    part.k = std::min(step, g.k - index * step);
    part.a = g.a.from(0, index * step, size);
    part.b = g.b.from(index * step, 0, size);
    part.c = {sums.data() + index * bytes, g.n};
    if (index > 0) part.addend = {};
    multiply_tile(tile_of(part, tiling, task % tiles, sum_size), method, true);
  });
  const float one = 1;
  const double wide_one = 1;
  const Matrix ones{lane == float32 ? static_cast<const void*>(&one) : &wide_one, 0, 0};
  const int64_t lanes = bytes / size_of(lane);
  std::byte* total = sums.data() + parts * bytes;
  gemm({lane, 1, lanes, parts, ones, {sums.data(), lanes}, {total, lanes}});
  cast_matrix(g.dtype, g.c, sum_dtype(g.dtype), {total, g.n}, g.m, g.n);
}

// A sum of no terms is one of a single term that is 0.
Gemm simplified(Gemm g) {
  static constexpr double kZero = 0;
  if (g.beta == 0) g.addend = {};
  if (g.k == 0) {
    g.k = 1;
    g.a = g.b = {&kZero, 0, 0};
  }
  return g;
}

bool has_few_complex_rows(const Gemm& g) {
  return g.dtype == complex64 && 2 * g.m <= kFewRows && std::min(g.k, g.n) >= 16 * g.m &&
         (g.b.row_stride == 1 || g.b.column_stride == 1);
}

bool is_dense_dot(const Gemm& g) {
  return g.m == 1 && g.n == 1 && g.k >= 8 && g.a.column_stride == 1 && g.b.row_stride == 1 &&
         g.dtype != complex64 && g.addend.data == nullptr && g.alpha == 1;
}

void multiply_dot_series(const Gemm& first, const Series& series) {
  std::byte* sums = scratch(Scratch::sums, series.count * size_of(sum_dtype(first.dtype)));
  products(first.dtype).dot_series(first, series, sums);
  cast_matrix(first.dtype, {first.c.data, 0, series.c}, sum_dtype(first.dtype), {sums}, 1,
              series.count);
}

// The elements from a matrix's first to its last, if it has no negative stride and few gaps.
std::optional<int64_t> compact_span(Matrix matrix, int64_t rows, int64_t columns) {
  const int64_t span = (rows - 1) * matrix.row_stride + (columns - 1) * matrix.column_stride + 1;
  if (matrix.row_stride < 0 || matrix.column_stride < 0 || span > 2 * rows * columns) return {};
  return span;
}

// Small 16-bit matrices are cast many at a time, around a series in float32. Returns false if their
// layout does not allow it.
bool multiply_widened(const Gemm& first, const Series& series) {
  const auto a_span = compact_span(first.a, first.m, first.k);
  const auto b_span = compact_span(first.b, first.k, first.n);
  const bool dense = first.c.column_stride == 1 && first.c.row_stride == first.n;
  if (!a_span || !b_span || !dense || first.addend.data != nullptr) return false;
  const Series wide{0, *a_span, *b_span, first.m * first.n};
  const int64_t bytes = (wide.a + wide.b + wide.c) * sizeof(float);
  const int64_t step = ceil_div(kLevel1Bytes / 2, bytes);
  Gemm g = first;
  g.dtype = float32;
  g.a.data = scratch(Scratch::widened, step * bytes);
  g.b.data = g.a.moved(step * wide.a * sizeof(float)).data;
  g.c.data = g.b.moved(step * wide.b * sizeof(float)).data;
  const Method method = choose_method(g);
  for (int64_t i = 0; i < series.count; i += step) {
    const Gemm item = series.item(first, i, 2);
    const int64_t count = std::min(step, series.count - i);
    cast_matrix(float32, {g.a.data, wide.a}, first.dtype, {item.a.data, series.a}, count, wide.a);
    cast_matrix(float32, {g.b.data, wide.b}, first.dtype, {item.b.data, series.b}, count, wide.b);
    multiply_tiles(g, {count, wide.a, wide.b, wide.c}, method);
    cast_matrix(first.dtype, {item.c.data, series.c}, float32, {g.c.data, wide.c}, count, wide.c);
  }
  return true;
}

void for_each(int64_t tasks, bool threaded, absl::FunctionRef<void(int64_t, int)> body) {
  if (threaded) return parallel_for(tasks, body);
  for (int64_t task = 0; task < tasks; ++task) body(task, 0);
}

void multiply(const Gemm& product, bool threaded) {
  if (product.m == 0 || product.n == 0) return;
  Gemm g = simplified(product);
  if (const auto group = tiny_group(g, {})) {
    const int64_t rows = kTinyVectors * group->items;
    const auto run = [&](int64_t index, int /*thread*/) {
      multiply_tiny(tile_of(g, {rows, g.n}, index, size_of(g.dtype)), {}, *group);
    };
    return for_each(ceil_div(g.m, rows), threaded, run);
  }
  g = oriented(g);
  if (has_few_complex_rows(g)) return multiply_complex_rows(g, threaded ? gemm : gemm_serial);
  const Method method = choose_method(g);
  double tasks = gemm_cost(g) / kGemmTaskCost;
  if (!threaded || tasks < kLeastTasks) tasks = 1;
  if (tasks >= 4) {
    if (const int64_t parts = depth_parts(g, method); parts > 1) {
      return multiply_in_parts(g, method, parts);
    }
  }
  // More tiles than threads even out their loads. But each cut of a packed product copies more, and
  // each of a streamed one shortens its runs.
  const double threads = thread_count();
  const double least = method == Method::streamed ? 128 : method == Method::packed ? 32 : 4;
  const double wanted = std::min(tasks, threads * std::clamp(tasks / threads / least, 1.0, 4.0));
  const Tiling tiling = choose_tiling(g, method, std::max<int64_t>(1, wanted));
  if (tiling.rows >= g.m && tiling.columns >= g.n) return multiply_tile(g, method);
  const auto run = [&](int64_t index, int /*thread*/) {
    multiply_tile(tile_of(g, tiling, index, size_of(g.dtype)), method);
  };
  for_each(tile_count(g, tiling), tasks >= kLeastTasks, run);
}

}  // namespace

// Reading an element from memory costs about as much as 16.
double gemm_cost(const Gemm& g) {
  const auto [m, n, k] = std::array<double, 3>{1.0 * g.m, 1.0 * g.n, 1.0 * g.k};
  return (m * n * k + 16 * (m * k + k * n + m * n)) * (g.dtype == complex64 ? 4 : 1);
}

void gemm(const Gemm& product) { multiply(product, true); }
void gemm_serial(const Gemm& product) { multiply(product, false); }

void gemm_series(const Gemm& first, const Series& series) {
  const int64_t size = size_of(first.dtype);
  if (first.m == 0 || first.n == 0) return;
  const Gemm plain = simplified(first);
  if (is_dense_dot(plain)) return multiply_dot_series(plain, series);
  if (const auto group = first.k > 0 ? tiny_group(plain, series) : std::nullopt) {
    return multiply_tiny(plain, series, *group);
  }
  if (first.k == 0 || first.m > 64 || first.n > 64 || first.k > 64) {
    for (int64_t i = 0; i < series.count; ++i) gemm_serial(series.item(first, i, size));
    return;
  }
  const bool widens = size == 2 && first.m > kStripRows && !uses_pairs(first, Method::packed);
  if (widens && multiply_widened(plain, series)) return;
  multiply_tiles(plain, series, choose_method(plain));
}

}  // namespace wootz::cpu
