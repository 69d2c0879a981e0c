#include "cpu/gemm/tile.h"

#include <algorithm>
#include <cstring>

#include "core/threads.h"
#include "cpu/gemm/kernels.h"
#include "cpu/gemm/packing.h"

namespace wootz::cpu {
namespace {

// An `a` of more bytes is taken a few rows at a time, while the next are fetched. If its columns
// are dense, the rows are the length of the runs that are read.
constexpr int64_t kCachedBytes = 64 << 10;
constexpr int64_t kFetchedRows = 2 * kTallRows;
constexpr int64_t kShortRows = 2;  // Too few for a block of their own.
constexpr int64_t kTransposedRows = 8 * kStripRows;
// The rows of a streamed `b` in one pass over the sums, and how far along them the fetching leads.
constexpr int64_t kPassDepth = 64;
constexpr int64_t kLeadBytes = 256;
constexpr int64_t kWidestPanel = 128;

// `total` cut into equal steps of at most `most`, in whole cache lines.
int64_t even_step(int64_t total, int64_t most) {
  return total <= most ? total : ceil_div(ceil_div(total, ceil_div(total, most)), 32) * 32;
}

// c = alpha * a @ b + beta * addend, for some rows of a tile and a step of its depth. `a` is as the
// kernels take it. `c` and `addend` are of the sums' dtype, and have dense rows.
struct Block {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix addend;
  double beta;
  int a_exponent = 0;  // The least, for pairs.
  int b_exponent = UINT8_MAX;
  Fetch fetch;
  int64_t fetch_shift = 0;  // The bytes from one strip's first fetch to the next's.
};

class Tile {
 public:
  Tile(const Gemm& tile, Method method, bool wide)
      : tile_(tile),
        method_(method),
        pairs_(uses_pairs(tile, method)),
        sum_(sum_dtype(tile.dtype)),
        result_(wide ? sum_ : tile.dtype),
        left_(pairs_ ? bfloat16 : sum_),
        size_(size_of(tile.dtype)),
        sum_size_(size_of(sum_)),
        parts_(tile.dtype == complex64 ? 2 : 1),
        kernels_(pairs_ ? pair_products()->fast
                        : products(method == Method::packed ? lane_dtype(sum_) : tile.dtype)),
        step_(even_step(tile.k, most_depth())),
        fetches_a_((method == Method::packed || method == Method::direct) &&
                   tile.m * tile.k * size_ > kCachedBytes) {}

  void run() const {
    const auto& [dtype, m, n, k, a, b, c, addend, alpha, beta] = tile_;
    const int64_t height = !fetches_a_ ? m : has_dense_columns() ? kTransposedRows : kFetchedRows;
    const bool in_place = sums_in_place();
    Matrix sums{c.data, c.row_stride};
    if (!in_place) {
      const int64_t pitch = method_ == Method::streamed ? odd_pitch(n, sum_size_) : n;
      const int64_t rows = step_ < k ? m : std::min(m, height + kShortRows);
      sums = {scratch(Scratch::sums, rows * pitch * sum_size_), pitch};
    }
    for (int64_t p = 0; p < k; p += step_) {
      Block block{.columns = n, .depth = std::min(step_, k - p), .b = b.from(p, 0, size_)};
      if (method_ == Method::packed) pack_right(block);
      for (int64_t row = 0; row < m; row += block.rows) {
        block.rows = m - row <= height + kShortRows ? m - row : height;
        block.c = sums.from(in_place || step_ < k ? row : 0, 0, sum_size_);
        block.addend = p == 0 ? addend.from(row, 0, size_) : block.c;
        block.beta = p == 0 ? beta : 1;
        if (p == 0 && copies_addend()) {
          cast_matrix(sum_, block.c, dtype, block.addend, block.rows, n);
          block.addend = block.c;
        }
        take_left(block, a.from(row, p, size_));
        method_ == Method::streamed ? stream(block) : strips(block);
        if (p + step_ >= k && !in_place) {
          cast_matrix(result_, c.from(row, 0, size_of(result_)), sum_, block.c, block.rows, n);
        }
      }
    }
  }

  // Small products that need no copy go straight to the kernel.
  void run(const Series& series) {
    const bool plain = method_ == Method::direct && step_ >= tile_.k && sums_in_place() &&
                       !copies_addend() && tile_.a.column_stride == 1;
    Block block{tile_.m, tile_.n, tile_.k, tile_.a, tile_.b, tile_.c, tile_.addend, tile_.beta};
    const auto advance = [&](auto& operands) {
      operands.a = operands.a.moved(series.a * size_);
      operands.b = operands.b.moved(series.b * size_);
      operands.c = operands.c.moved(series.c * size_);
      operands.addend = operands.addend.moved(series.addend * size_);
    };
    for (int64_t i = 0; plain && i < series.count; ++i, advance(block)) strips(block);
    for (int64_t i = 0; !plain && i < series.count; ++i, advance(tile_)) run();
  }

 private:
  bool has_dense_rows(Matrix matrix) const { return matrix.column_stride == 1 || tile_.n == 1; }
  // A streamed product passes over its sums many times, so they share no line with another thread.
  bool sums_in_place() const {
    return result_ == sum_ && has_dense_rows(tile_.c) && method_ != Method::streamed;
  }
  bool copies_addend() const {
    return tile_.addend.data != nullptr && (tile_.dtype != sum_ || !has_dense_rows(tile_.addend));
  }
  bool has_dense_columns() const { return tile_.a.row_stride == 1 && tile_.a.column_stride != 1; }

  int64_t most_depth() const {
    const int64_t size = size_of(left_);
    if (method_ == Method::dots) {  // `a` stays in the level 1 cache, which is larger with AVX-512.
      return (kernels_.lanes * sum_size_ == 64 ? 32 << 10 : 20 << 10) / (size * tile_.m);
    }
    if (method_ != Method::streamed) return kDepthBytes / size;
    return pairs_ ? 2 * kPassDepth : tile_.m == 1 ? kPassDepth / 2 : kPassDepth;
  }

  void pack_right(Block& block) const {
    const int64_t panel = kernels_.panel;
    const int64_t width = (block.columns * parts_ + panel - 1) & -panel;
    std::byte* panels =
        scratch(Scratch::right, width * lanes(block.depth) * size_of(lane_dtype(sum_)));
    if (pairs_) {
      block.b_exponent = pack_paired_panels(panels, block.b, block.depth, block.columns);
    } else {
      pack_panels(tile_.dtype, panels, block.b, block.depth, block.columns, panel);
    }
    block.b = {panels, panel, lanes(block.depth)};
  }

  // The lanes of so many terms.
  int64_t lanes(int64_t depth) const { return pairs_ ? (depth + 1) / 2 : depth * parts_; }

  // Gives the block its `a`. A few rows that are read many times repay an aligned, compact copy.
  void take_left(Block& block, Matrix a) const {
    const bool reused =
        (method_ == Method::dots || method_ == Method::streamed) && block.rows > 1 && tile_.n >= 64;
    const bool padded = pairs_ && block.depth % 2 != 0;
    block.a = a;
    if (left_ != tile_.dtype || (a.column_stride != 1 && tile_.k > 1) || reused || padded) {
      const int64_t size = size_of(left_);
      const int64_t pitch =
          block.depth < 32 && !padded ? block.depth : odd_pitch(block.depth, size);
      block.a = {scratch(Scratch::left, block.rows * pitch * size), pitch};
      cast_matrix(left_, block.a, tile_.dtype, a, block.rows, block.depth);
      for (int64_t i = 0; padded && i < block.rows; ++i) {
        std::memset(block.a.from(i, block.depth, size).target(), 0, size);
      }
    }
    if (pairs_)
      block.a_exponent = pair_products()->least_exponent(block.a, block.rows, block.depth);
    if (fetches_a_) fetch_next_rows(block, a.from(block.rows, 0, size_));
  }

  void fetch_next_rows(Block& block, Matrix next) const {
    const int64_t height = kernels_.strip_rows(kTallRows, block.columns * parts_);
    if (has_dense_columns()) {
      const int64_t strips = ceil_div(block.rows, height);
      const int64_t period = std::max<int64_t>(1, strips * lanes(2) / 2);
      block.fetch = {next.data, period, next.column_stride * size_,
                     block.rows * size_ / kLineBytes + 1, kLineBytes};
      block.fetch_shift = ceil_div(lanes(block.depth), period) * block.fetch.advance;
    } else if (next.column_stride == 1) {
      block.fetch = {next.data, lanes(kLineBytes / size_), kLineBytes, height,
                     next.row_stride * size_};
      block.fetch_shift = height * block.fetch.gap;
    }
  }

  // All the strips use a few columns of `b` while those are in the level 1 cache, and share the
  // fetching of later ones. After the last columns come the first of the next pass.
  void stream(const Block& pass) const {
    const int64_t strips_down = ceil_div(pass.rows, kStripRows);
    // A single row takes panels of twice the width, and several strips need twice the time.
    const int64_t lead = (pass.rows == 1 || strips_down > 1 ? 2 : 1) * kLeadBytes / size_;
    const int64_t turn = std::max<int64_t>(0, pass.columns - lead) & -kWidestPanel;
    Block part = pass;
    part.fetch = {.period = strips_down, .advance = pass.b.row_stride * size_};
    if (pairs_) part.fetch = {nullptr, strips_down / 2, part.fetch.advance, 2, kLineBytes};
    part.fetch_shift = ceil_div(lanes(pass.depth), part.fetch.period) * part.fetch.advance;
    for (int64_t column = 0; column < pass.columns; column += part.columns) {
      part.columns = (column < turn ? turn : pass.columns) - column;
      if (strips_down > 1) part.columns = std::min(part.columns, 4 * kLineBytes / sum_size_);
      part.b = pass.b.from(0, column, size_);
      part.c = pass.c.from(0, column, sum_size_);
      part.addend = pass.addend.from(0, column, sum_size_);
      const int64_t ahead = strips_down == 1 && column == turn ? pass.columns : column + lead;
      const bool wraps = ahead >= pass.columns;
      part.fetch.first =
          pass.b.from(wraps ? pass.depth : 0, wraps ? ahead - pass.columns : ahead, size_).data;
      if (pairs_) pack_right(part);
      strips(part);
    }
  }

  void strips(const Block& block) const {
    const bool dots = method_ == Method::dots;
    const Products& kernels =
        pairs_ ? pair_products()->for_exponents(block.a_exponent, block.b_exponent) : kernels_;
    const void* a[kMostDotRows];
    Strip strip{.columns = block.columns * parts_,
                .depth = dots ? block.depth : lanes(block.depth),
                .pieces = 1,
                .a = a,
                .a_stride = 1,
                .b = block.b.data,
                .b_stride = dots ? block.b.column_stride : block.b.row_stride,
                .panel_stride = kernels.panel * block.b.column_stride,
                .c_stride = block.c.row_stride * parts_,
                .addend_stride = block.addend.row_stride * parts_,
                .alpha = tile_.alpha,
                .beta = block.beta,
                .fetch = block.fetch,
                .a_exponent = block.a_exponent};
    const int64_t a_bytes = block.a.row_stride * static_cast<int64_t>(size_of(left_));
    const auto* next = static_cast<const std::byte*>(block.a.data);
    for (int64_t row = 0; row < block.rows; row += strip.rows) {
      strip.rows = dots ? block.rows : kernels.strip_rows(block.rows - row, strip.columns);
      for (int64_t i = 0; i < strip.rows; ++i, next += a_bytes) a[i] = next;
      strip.c = block.c.from(row, 0, sum_size_).target();
      strip.addend = block.addend.from(row, 0, sum_size_).data;
      dots ? kernels.dots(strip) : kernels.multiply(strip);
      strip.fetch.first = static_cast<const std::byte*>(strip.fetch.first) + block.fetch_shift;
    }
  }

  Gemm tile_;
  Method method_;
  bool pairs_;
  Dtype sum_;
  Dtype result_;
  Dtype left_;  // What the kernels take `a` in.
  int64_t size_;
  int64_t sum_size_;
  int64_t parts_;  // The lanes of an element.
  const Products& kernels_;
  int64_t step_;  // The terms that are added in registers.
  bool fetches_a_;
};

}  // namespace

// The rows of `b` must be interleaved for them, which a single strip does not repay.
bool uses_pairs(const Gemm& g, Method method) {
  if (g.dtype != bfloat16 || g.k < 32 || pair_products() == nullptr) return false;
  return method != Method::direct && (method != Method::streamed || g.m > kStripRows);
}

void multiply_tile(const Gemm& tile, Method method, bool wide) { Tile(tile, method, wide).run(); }

void multiply_tiles(const Gemm& first, const Series& series, Method method) {
  Tile(first, method, false).run(series);
}

}  // namespace wootz::cpu
