#include "cpu/gemm/tiny.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/threads.h"
#include "cpu/gemm/packing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/tiny.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include "cpu/gemm/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {
namespace {

// How far ahead a series is fetched. Hardware alone leaves a fifth of the bandwidth unused.
constexpr int64_t kGroupsAhead = 32;

// How an operand's elements lie along each axis of a group, and along the terms of its sums.
struct Walk {
  int64_t item;
  int64_t row;
  int64_t column;
  int64_t term;

  // The elements from the first to the last.
  int64_t span(Group group, int64_t terms) const {
    return (group.items - 1) * item + (group.rows - 1) * row + (group.columns - 1) * column +
           (terms - 1) * term + 1;
  }
};

// Reads the stretch of an operand that a group spans, and gives each lane its element. An element
// has `parts` lanes. With `whole`, one stretch holds all the terms.
template <class S, int parts, bool whole>
class Window {
  using D = Lanes<Sum<S>>;
  using Indices = hn::RebindToSigned<D>;

 public:
  // Lane `part` of an element gets its part `first + part * step`.
  HWY_INLINE Window(Group group, Walk walk, int64_t terms, int first, int step)
      : span_(walk.span(group, whole ? terms : 1) * parts), stride_(walk.term * parts) {
    hn::TFromD<Indices> sources[kLaneCount<Sum<S>>] = {};
    auto* next = sources;
    for (int64_t item = 0; item < group.items; ++item) {
      for (int64_t i = 0; i < group.rows; ++i) {
        for (int64_t j = 0; j < group.columns; ++j) {
          const int64_t element = (item * walk.item + i * walk.row + j * walk.column) * parts;
          for (int part = 0; part < parts; ++part) *next++ = element + first + part * step;
        }
      }
    }
    first_ = hn::LoadU(Indices(), sources);
  }

  HWY_INLINE void open(const S* from) {
    from_ = from;
    sources_ = first_;
    if (whole) values_ = span_.load(from);
  }

  HWY_INLINE auto next_term() {
    if (!whole) values_ = span_.load(std::exchange(from_, from_ + stride_));
    const auto term = hn::TableLookupLanes(values_, hn::IndicesFromVec(D(), sources_));
    if (whole) sources_ = hn::Add(sources_, hn::Set(Indices(), stride_));
    return term;
  }

 private:
  Prefix<Sum<S>> span_;
  int64_t stride_;
  const S* from_ = nullptr;
  hn::Vec<Indices> first_;
  hn::Vec<Indices> sources_;
  hn::Vec<D> values_;
};

// One vector of results for each of `count` groups along the series. `c` is of the sums' dtype.
template <class S, int parts, bool whole>
HWY_NOINLINE void multiply_groups(const Gemm& g, const Series& series, Group group, int64_t count) {
  using T = Sum<S>;
  const Lanes<T> d;
  const int64_t depth = g.k;
  const Walk a_walk{series.a, g.a.row_stride, 0, g.a.column_stride};
  const Walk b_walk{series.b, 0, g.b.column_stride, g.b.row_stride};
  if constexpr (whole) {
    const int64_t span = std::max(a_walk.span(group, depth), b_walk.span(group, depth));
    if (span * parts > kLaneCount<T> || a_walk.term < 0 || b_walk.term < 0) {
      return multiply_groups<S, parts, false>(g, series, group, count);
    }
  }
  using Terms = Window<S, parts, whole>;
  Terms left(group, a_walk, depth, 0, 0);
  Terms right(group, b_walk, depth, 0, 1);
  Terms imaginary = parts == 1 ? left : Terms(group, a_walk, depth, 1, 0);
  Terms swapped = parts == 1 ? right : Terms(group, b_walk, depth, 1, -1);
  const auto* addend = static_cast<const S*>(g.addend.data);
  const Walk addend_walk{series.addend, g.addend.row_stride, g.addend.column_stride, 0};
  Terms extra = addend == nullptr ? left : Terms(group, addend_walk, 1, 0, 1);
  const auto* a = static_cast<const S*>(g.a.data);
  const auto* b = static_cast<const S*>(g.b.data);
  auto* c = static_cast<T*>(const_cast<void*>(g.c.data));
  const auto alpha = hn::Set(d, static_cast<T>(g.alpha));
  const auto beta = hn::Set(d, static_cast<T>(g.beta));
  const auto signs = hn::OddEven(hn::Set(d, 1), hn::Set(d, -1));
  const Prefix<T> results(group.items * group.rows * group.columns * parts);
  const int64_t step = group.items * parts;
  const Series steps{count, series.a * step, series.b * step, series.c * step,
                     series.addend * step};
  for (int64_t i = 0; i < count; ++i, a += steps.a, b += steps.b, c += steps.c) {
    __builtin_prefetch(a + kGroupsAhead * steps.a);
    __builtin_prefetch(b + kGroupsAhead * steps.b);
    __builtin_prefetch(c + kGroupsAhead * steps.c);
    left.open(a);
    right.open(b);
    imaginary.open(a);
    swapped.open(b);
    auto sum = hn::Zero(d);
    auto crossed = hn::Zero(d);
    for (int64_t p = 0; p < depth; ++p) {
      sum = hn::MulAdd(left.next_term(), right.next_term(), sum);
      if (parts > 1) crossed = hn::MulAdd(imaginary.next_term(), swapped.next_term(), crossed);
    }
    if (parts > 1) sum = hn::MulAdd(signs, crossed, sum);
    sum = hn::Mul(sum, alpha);
    if (addend != nullptr) {
      extra.open(addend + i * steps.addend);
      sum = hn::MulAdd(beta, extra.next_term(), sum);
    }
    results.store(sum, c);
  }
}

}  // namespace

void multiply_groups_of(const Gemm& g, const Series& series, Group group, int64_t count) {
  if (g.dtype == float16) return multiply_groups<float16_t, 1, true>(g, series, group, count);
  if (g.dtype == bfloat16) return multiply_groups<bfloat16_t, 1, true>(g, series, group, count);
  if (g.dtype == float32) return multiply_groups<float, 1, true>(g, series, group, count);
  if (g.dtype == float64) return multiply_groups<double, 1, true>(g, series, group, count);
  if constexpr (kLaneCount < float >> 1) multiply_groups<float, 2, true>(g, series, group, count);
}

int64_t vector_bytes() { return kLaneCount<uint8_t>; }

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {
namespace {

HWY_EXPORT(multiply_groups_of);
HWY_EXPORT(vector_bytes);

// Estimates in cycles: of a term of a vector, and of starting a tile and one of its rows.
constexpr double kTermCycles = 3.5;
constexpr double kTileCycles = 150;
constexpr double kRowCycles = 6;

void take_rows_as_items(Gemm& g, Series& series) {
  if (series.count > 1) return;
  series = {g.m, g.a.row_stride, 0, g.c.row_stride, g.addend.row_stride};
  g.m = 1;
}

}  // namespace

std::optional<Group> tiny_group(const Gemm& product, const Series& given) {
  const int64_t lanes = HWY_DYNAMIC_DISPATCH(vector_bytes)() / size_of(sum_dtype(product.dtype));
  if (product.n > lanes || product.k > 32 || product.m * given.count < 64) return {};
  Gemm g = product;
  Series series = given;
  take_rows_as_items(g, series);
  const bool dense = (g.n == 1 || g.c.column_stride == 1) && (g.m == 1 || g.c.row_stride == g.n);
  if (!dense || series.c != g.m * g.n) return {};

  // How far each operand's window reaches, as the group grows along one axis after another.
  using Strides = std::array<int64_t, 4>;
  Strides reach{};
  const auto grow = [&](int64_t most, const Strides& strides) {
    const size_t operands = g.addend.data != nullptr ? 4 : 3;
    for (size_t i = 0; i < operands; ++i) {
      if (strides[i] < 0) most = 1;
      if (strides[i] > 0) most = std::min(most, (lanes - 1 - reach[i]) / strides[i] + 1);
    }
    for (size_t i = 0; i < operands; ++i) reach[i] += (most - 1) * strides[i];
    return most;
  };
  Group group{1, 1, grow(g.n, {0, g.b.column_stride, 1, g.addend.column_stride})};
  if (group.columns == g.n) group.rows = grow(g.m, {g.a.row_stride, 0, g.n, g.addend.row_stride});
  if (group.columns == g.n && group.rows == g.m) {
    group.items = grow(series.count, {series.a, series.b, series.c, series.addend});
  }
  const double vectors =
      1.0 * ceil_div(g.m, group.rows) * ceil_div(g.n, group.columns) / group.items;
  const double tiled = (given.count > 1 ? kTileCycles : 0) + g.m * (kRowCycles + 0.5 * g.k);
  if (vectors * (g.k + 1) * kTermCycles > tiled) return {};
  return group;
}

void multiply_tiny(const Gemm& product, const Series& given, Group group) {
  Gemm g = product;
  Series series = given;
  take_rows_as_items(g, series);
  const int64_t size = size_of(g.dtype);
  const int64_t sum_size = size_of(sum_dtype(g.dtype));
  const int64_t elements = series.count * g.m * g.n;
  if (size != sum_size) g.c.data = scratch(Scratch::sums, elements * sum_size);
  const auto multiply = &HWY_DYNAMIC_DISPATCH(multiply_groups_of);
  const int64_t whole = series.count / group.items;
  const int64_t left_over = series.count % group.items;
  for (int64_t i = 0; i < g.m; i += group.rows) {
    for (int64_t j = 0; j < g.n; j += group.columns) {
      Group part{group.items, std::min(group.rows, g.m - i), std::min(group.columns, g.n - j)};
      Gemm corner = g.block(i, j, part.rows, part.columns, sum_size);
      multiply(corner, series, part, whole);
      if (left_over == 0) continue;
      part.items = left_over;
      multiply(series.item(corner, whole * group.items, sum_size), series, part, 1);
    }
  }
  if (size != sum_size) cast_matrix(g.dtype, {product.c.data}, float32, {g.c.data}, 1, elements);
}

}  // namespace wootz::cpu
#endif
