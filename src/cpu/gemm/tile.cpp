#include "cpu/gemm/tile.h"

#include <algorithm>

#include "core/threads.h"
#include "cpu/gemm/kernels.h"
#include "cpu/gemm/packing.h"

namespace wootz::cpu {
namespace {

// The rows of `a` that are copied at a time, if they are not dense or not of the sums' dtype. If
// its columns are dense, these are the runs that are read from memory.
constexpr int64_t kPackedRows = 8 * kStripRows;
constexpr int64_t kTransposedRows = 32 * kStripRows;
constexpr int64_t kBands = 8;
constexpr int64_t kPassDepth = 16;
// The elements of `a` that dot products keep in the cache.
constexpr int64_t kDotElements = 32768;

// `total` cut into equal steps of at most `most`, in multiples of a cache line.
int64_t even_step(int64_t total, int64_t most) {
  return total <= most ? total : ceil_div(ceil_div(total, ceil_div(total, most)), 16) * 16;
}

// One block of a tile's depth, and of its rows. All but `b` are of the sums' dtype, and have
// dense rows.
struct Block {
  int64_t rows;
  int64_t depth;
  Matrix a;
  Matrix c;
  Matrix addend;
};

class Tile {
 public:
  // Without `pairs`, Method::paired gives the same bits with the float32 kernel.
  Tile(const Gemm& tile, Method method, bool pairs)
      : tile_(tile),
        method_(method),
        pairs_(pairs),
        size_(size_of(tile.dtype)),
        sum_size_(size_of(sum_dtype(tile.dtype))),
        parts_(tile.dtype == complex64 ? 2 : 1),
        kernels_(pairs ? pair_products()->products
                       : products(is_packed(method) ? lane_dtype(tile.dtype) : tile.dtype)) {}

  // Gives up, and returns false, if pairs could lose a subnormal.
  bool run(Matrix sums, Matrix addend) {
    const int64_t step = even_step(tile_.k, most_depth());
    const bool dense = size_ == sum_size_ && (tile_.a.column_stride == 1 || tile_.k == 1);
    int64_t height = tile_.a.row_stride == 1 ? kTransposedRows : kPackedRows;
    if (dense || method_ == Method::streamed) height = tile_.m;
    for (int64_t p = 0; p < tile_.k; p += step, addend = sums, beta_ = 1) {
      const int64_t depth = std::min(step, tile_.k - p);
      const Matrix b = right(p, depth);
      for (int64_t row = 0; row < tile_.m; row += height) {
        Block block{std::min(height, tile_.m - row), depth, tile_.a.from(row, p, size_),
                    sums.from(row, 0, sum_size_), addend.from(row, 0, sum_size_)};
        if (!dense && !pack_left(block)) return false;
        method_ == Method::streamed ? stream(block, b) : strips(block, b, beta_);
      }
    }
    return true;
  }

 private:
  int64_t most_depth() const {
    if (method_ == Method::dots) return kDotElements / tile_.m;
    return kDepthBytes / (method_ == Method::paired ? size_ : sum_size_);
  }

  Matrix right(int64_t p, int64_t depth) {
    const Matrix b = tile_.b.from(p, 0, size_);
    if (!is_packed(method_)) return b;
    const int64_t panel = kernels_.panel;
    const int64_t lanes = (tile_.n * parts_ + panel - 1) & -panel;
    std::byte* panels = scratch(Scratch::right, lanes * depth * sum_size_);
    if (pairs_) {
      right_exponent_ = pack_paired_panels(panels, b, depth, tile_.n);
      return {panels, panel, ceil_div(depth, 2)};
    }
    pack_panels(tile_.dtype, panels, b, depth, tile_.n, panel);
    return {panels, panel, depth * parts_};
  }

  bool pack_left(Block& block) const {
    std::byte* copy = scratch(Scratch::left, block.rows * block.depth * sum_size_);
    if (!pairs_) {
      pack_rows(tile_.dtype, copy, block.a, block.rows, block.depth);
      block.a = {copy, block.depth};
      return true;
    }
    const int exponent = pack_paired_rows(copy, block.a, block.rows, block.depth);
    block.depth = ceil_div(block.depth, 2);
    block.a = {copy, block.depth};
    return pairs_are_exact(exponent, right_exponent_);
  }

  // Each pass over the sums takes a few rows of `b`. If memory is the limit, they are the next row
  // of each of some bands, which makes long streams. Otherwise they are neighbours, and the next
  // are fetched meanwhile.
  void stream(const Block& block, Matrix b) const {
    const int64_t band = block.rows <= kBandedRows ? block.depth / kBands : 0;
    const Matrix a{scratch(Scratch::reordered, block.rows * band * kBands * sum_size_),
                   band * kBands};
    for (int64_t i = 0; band > 0 && i < block.rows; ++i) {
      copy_rows(sum_dtype(tile_.dtype), const_cast<void*>(a.from(i, 0, sum_size_).data),
                {block.a.from(i, 0, sum_size_).data, 1, band}, band, kBands);
    }
    Block pass{block.rows, kBands, a, block.c, block.addend};
    double beta = beta_;
    for (int64_t p = 0; p < band; ++p, pass.addend = block.c, beta = 1) {
      pass.a = a.from(0, p * kBands, sum_size_);
      strips(pass, {b.from(p, 0, size_).data, band * b.row_stride}, beta);
    }
    for (int64_t p = band * kBands; p < block.depth;
         p += kPassDepth, pass.addend = block.c, beta = 1) {
      pass.depth = std::min(kPassDepth, block.depth - p);
      pass.a = block.a.from(0, p, sum_size_);
      strips(pass, b.from(p, 0, size_), beta, b.from(p + kPassDepth, 0, size_));
    }
  }

  // Each strip fetches its share of the rows `ahead`.
  void strips(const Block& block, Matrix b, double beta, Matrix ahead = {}) const {
    const bool dots = method_ == Method::dots;
    static_assert(kFewRows >= kTallRows);
    const void* a[kFewRows];
    const bool tall = tile_.n * parts_ <= kernels_.lanes;
    Strip strip{.columns = tile_.n * parts_,
                .depth = block.depth * parts_,
                .pieces = 1,
                .a = a,
                .a_stride = 1,
                .b = b.data,
                .b_stride = dots ? b.column_stride : b.row_stride,
                .panel_stride = kernels_.panel * b.column_stride,
                .c_stride = block.c.row_stride * parts_,
                .addend_stride = block.addend.row_stride * parts_,
                .alpha = tile_.alpha,
                .beta = beta};
    for (int64_t row = 0; row < block.rows; row += strip.rows) {
      // A strip of one or two rows has too few sums to hide their latency.
      const int64_t left = block.rows - row;
      strip.rows = dots || left <= kStripRows ? left : left <= kStripRows + 2 ? 4 : kStripRows;
      if (!dots && tall && left >= kTallRows) strip.rows = kTallRows;
      for (int64_t i = 0; i < strip.rows; ++i) a[i] = block.a.from(row + i, 0, sum_size_).data;
      strip.c = const_cast<void*>(block.c.from(row, 0, sum_size_).data);
      strip.addend = block.addend.from(row, 0, sum_size_).data;
      if (ahead.data != nullptr) {
        const int64_t first = row * block.depth / block.rows;
        strip.ahead = ahead.from(first, 0, size_).data;
        strip.ahead_rows = (row + strip.rows) * block.depth / block.rows - first;
      }
      (dots ? kernels_.dots : strip.rows == kTallRows ? kernels_.tall : kernels_.panels)(strip);
    }
  }

  const Gemm& tile_;
  Method method_;
  bool pairs_;
  int64_t size_;
  int64_t sum_size_;
  int64_t parts_;  // The lanes of an element.
  const Products& kernels_;
  double beta_ = tile_.beta;
  int right_exponent_ = 0;
};

bool try_tile(const Gemm& tile, Method method, bool wide, bool pairs) {
  const bool narrow = size_of(tile.dtype) == 2;
  const int64_t sum_size = size_of(sum_dtype(tile.dtype));
  const auto dense = [&](Matrix matrix) { return matrix.column_stride == 1 || tile.n == 1; };
  // A streamed product passes over its sums many times, so their rows are whole cache lines, in an
  // odd number, that no other thread writes.
  const bool padded = method == Method::streamed;
  const bool in_place = (wide || !narrow) && dense(tile.c) && !padded;
  const bool copies_addend = tile.addend.data != nullptr && (narrow || !dense(tile.addend));
  if (in_place && !copies_addend) return Tile(tile, method, pairs).run(tile.c, tile.addend);

  const int64_t pitch = padded ? (ceil_div(tile.n, 16) | 1) * 16 : tile.n;
  const int64_t run = padded ? 1 : tile.m;
  std::byte* block = scratch(Scratch::sums, tile.m * pitch * sum_size);
  const Matrix sums{block, pitch};
  for (int64_t row = 0; copies_addend && row < tile.m; row += run) {
    pack_rows(tile.dtype, block + row * pitch * sum_size,
              tile.addend.from(row, 0, size_of(tile.dtype)), run, tile.n);
  }
  const Matrix addend = copies_addend ? sums : tile.addend;
  if (!Tile(tile, method, pairs).run(in_place ? tile.c : sums, addend)) return false;
  const Dtype dtype = wide ? sum_dtype(tile.dtype) : tile.dtype;
  for (int64_t row = 0; !in_place && row < tile.m; row += run) {
    unpack_rows(dtype, tile.c.from(row, 0, size_of(dtype)), block + row * pitch * sum_size, run,
                tile.n);
  }
  return true;
}

}  // namespace

void multiply_tile(const Gemm& tile, Method method, bool wide) {
  if (!try_tile(tile, method, wide, method == Method::paired)) try_tile(tile, method, wide, false);
}

}  // namespace wootz::cpu
