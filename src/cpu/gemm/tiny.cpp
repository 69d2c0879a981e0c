#include "cpu/gemm/tiny.h"

#include <algorithm>
#include <array>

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

// Reads the stretch of an operand that a group spans, and gives each lane its element. An element
// has `parts` lanes.
template <class S, int parts>
class Window {
 public:
  using D = Lanes<Sum<S>>;

  // Lane `part` of an element gets its part `first + part * step`.
  HWY_INLINE Window(Group group, int64_t item_stride, int64_t row_stride, int64_t column_stride,
                    int first, int step)
 : span_(((group.items - 1) * item_stride + (group.rows - 1) * row_stride + (group.columns - 1) * column_stride + 1) * parts) {
    hwy::MakeSigned<Sum<S>> sources[kLaneCount<Sum<S>>] = {};
    auto* next = sources;
    for (int64_t item = 0; item < group.items; ++item) {
      for (int64_t i = 0; i < group.rows; ++i) {
        for (int64_t j = 0; j < group.columns; ++j) {
          const int64_t element = (item * item_stride + i * row_stride + j * column_stride) * parts;
          for (int part = 0; part < parts; ++part) *next++ = element + first + part * step;
          
        }
      }
    }
    sources_ = hn::SetTableIndices(D(), sources);
  }

  HWY_INLINE auto operator()(const S* from) const {
    return hn::TableLookupLanes(span_.load(from), sources_);
  }

 private:
  Prefix<Sum<S>> span_;
  decltype(hn::SetTableIndices(D(), std::declval<hwy::MakeSigned<Sum<S>>*>())) sources_;
  
};

// One vector of results for each of `count` groups along the series. `c` is of the sums' dtype.
template <class S, int parts>
void multiply_groups(const Gemm& g, const Series& series, Group group, int64_t count) {
  using T = Sum<S>;
  const Lanes<T> d;
  using Picker = Window<S, parts>;
  const Picker left(group, series.a, g.a.row_stride, 0, 0, 0);
  const Picker right(group, series.b, 0, g.b.column_stride, 0, 1);
  const auto imaginary = parts == 1 ? left : Picker(group, series.a, g.a.row_stride, 0, 1, 0);
  const auto swapped = parts == 1 ? right : Picker(group, series.b, 0, g.b.column_stride, 1, -1);
  const auto* addend = static_cast<const S*>(g.addend.data);
  const auto extra = addend == nullptr ? left
                                       : Picker(group, series.addend, g.addend.row_stride,
                                                g.addend.column_stride, 0, 1);
  const auto* a = static_cast<const S*>(g.a.data);
  const auto* b = static_cast<const S*>(g.b.data);
  auto* c = static_cast<T*>(const_cast<void*>(g.c.data));
  const auto alpha = hn::Set(d, static_cast<T>(g.alpha));
  const auto beta = hn::Set(d, static_cast<T>(g.beta));
  const auto signs = hn::OddEven(hn::Set(d, 1), hn::Set(d, -1));
  const Prefix<T> results(group.items * group.rows * group.columns * parts);
  const int64_t step = group.items * parts;
  const Series steps{count, series.a * step, series.b * step, series.c * step, series.addend * step};
  const int64_t depth = g.k;
  const int64_t a_stride = g.a.column_stride * parts;
  const int64_t b_stride = g.b.row_stride * parts;
  for (int64_t i = 0; i < count; ++i, a += steps.a, b += steps.b, c += steps.c) {
    auto sum = hn::Zero(d);
    auto crossed = hn::Zero(d);
    for (int64_t p = 0; p < depth; ++p) {
      sum = hn::MulAdd(left(a + p * a_stride), right(b + p * b_stride), sum);
      if (parts == 1) continue;
      crossed = hn::MulAdd(imaginary(a + p * a_stride), swapped(b + p * b_stride), crossed);
    }
    if (parts > 1) sum = hn::MulAdd(signs, crossed, sum);
    sum = hn::Mul(sum, alpha);
    if (addend != nullptr) sum = hn::MulAdd(beta, extra(addend + i * steps.addend), sum);
    results.store(sum, c);
  }
}

}  // namespace

void multiply_groups_of(const Gemm& g, const Series& series, Group group, int64_t count) {
  if (g.dtype == float16) return multiply_groups<float16_t, 1>(g, series, group, count);
  if (g.dtype == bfloat16) return multiply_groups<bfloat16_t, 1>(g, series, group, count);
  if (g.dtype == float32) return multiply_groups<float, 1>(g, series, group, count);
  if (g.dtype == float64) return multiply_groups<double, 1>(g, series, group, count);
  if constexpr (kLaneCount<float> > 1) multiply_groups<float, 2>(g, series, group, count);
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
constexpr double kTermCycles = 2;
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
  const double vectors = 1.0 * ceil_div(g.m, group.rows) * ceil_div(g.n, group.columns) / group.items;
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
  if (size != sum_size) unpack_rows(g.dtype, {product.c.data}, g.c.data, 1, elements);
}

}  // namespace wootz::cpu
#endif
