// Chooses a product's method from its shape and strides, and cuts it into tiles.

#include "cpu/gemm/gemm.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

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
constexpr int64_t kSeveralRows = 20;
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

bool uses_pairs(const Gemm& g) {
  return g.dtype == bfloat16 && g.k >= 32 && pair_products() != nullptr;
}

// The product or its transpose: the one with few rows if there is one, else with dense rows of `c`.
Gemm oriented(const Gemm& g) {
  const auto thin = [&](int64_t extent) { return extent <= kFewColumns && g.k >= 16 * extent; };
  if (g.n < g.m && (thin(g.n) || (g.n == 1 && g.a.row_stride == 1))) return transposed(g);
  if (g.m < g.n && thin(g.m)) return g;
  // Then only the few rows are packed, and `b` is read in place, if it needs no widening.
  const bool several = g.m >= kSeveralRows && g.m <= kStreamedRows && std::min(g.n, g.k) >= 8 * g.m;
  if (several && g.b.row_stride == 1 && lane_dtype(g.dtype) == g.dtype) {
    return transposed(g);
  }
  return g.c.column_stride != 1 && g.c.row_stride == 1 && g.n > 1 ? transposed(g) : g;
}

Method choose_method(const Gemm& g) {
  if (g.dtype == complex64) return Method::packed;
  const int64_t dot_rows = uses_pairs(g) ? 2 * kStripRows : kFewRows;
  if (g.b.row_stride == 1 && g.m <= dot_rows && g.k >= 8 * g.m) return Method::dots;
  const Method packed = uses_pairs(g) ? Method::paired : Method::packed;
  if (g.b.column_stride != 1 && g.n > 1) return packed;
  const int64_t size = size_of(g.dtype);
  const int64_t bytes = g.k * std::abs(g.b.row_stride) * size;
  if (bytes <= (g.m <= kBandedRows ? kLevel2Bytes : kLevel1Bytes) &&
      (size > 2 || g.m <= kFewRows)) {
    return Method::direct;
  }
  if (g.m > (size > 2 && bytes > kLevel2Bytes ? kStreamedRows : kFewRows)) return packed;
  if (std::abs(g.b.row_stride) * size > 512) return Method::streamed;
  return g.m > kFewRows ? packed : Method::direct;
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
  if (method == Method::streamed) return {kTileRows, (g.m <= kBandedRows ? 16384 : 8192) / size};
  if (!is_packed(method)) return {kTileRows, g.m > kFewRows ? 512 : 4096};
  const int64_t depth_bytes = std::min(g.k * size, kDepthBytes) * (g.dtype == complex64 ? 2 : 1);
  return {kTileRows, std::clamp<int64_t>(block_bytes() / depth_bytes / 64 * 64, 64, 512)};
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
  return {ceil_div(ceil_div(g.m, down), kStripRows) * kStripRows,
          ceil_div(ceil_div(g.n, across), unit) * unit};
}

Gemm tile_of(const Gemm& g, Tiling tiling, int64_t index, int64_t c_size) {
  const int64_t across = ceil_div(g.n, tiling.columns);
  const int64_t row = index / across * tiling.rows;
  const int64_t column = index % across * tiling.columns;
  return g.block(row, column, std::min(tiling.rows, g.m - row),
                 std::min(tiling.columns, g.n - column), c_size);
}

int64_t tile_count(const Gemm& g, Tiling tiling) {
  return ceil_div(g.m, tiling.rows) * ceil_div(g.n, tiling.columns);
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
  unpack_rows(g.dtype, g.c, total, g.m, g.n);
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
  unpack_rows(first.dtype, {first.c.data, 0, series.c}, sums, 1, series.count);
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
  // More tiles than threads even out their loads, when the tiles are still large.
  const double threads = thread_count();
  const double wanted = std::min(tasks, threads * std::clamp(tasks / threads / 32, 1.0, 4.0));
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
  const Method method = choose_method(plain);
  for (int64_t i = 0; i < series.count; ++i) multiply_tile(series.item(plain, i, size), method);
}

}  // namespace wootz::cpu
