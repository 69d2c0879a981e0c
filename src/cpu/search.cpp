#include "core/routines/search.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <span>

#include "core/shape.h"
#include "core/threads.h"
#include "cpu/moves.h"
#include "cpu/stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/search.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Whether words are equal as T. A Part is a T, or half of a complex one.
template <class Part, class D>
HWY_INLINE hn::Mask<D> equal_as(D d, hn::Vec<D> a, hn::Vec<D> b) {
  const hn::Repartition<Part, D> parts;
  const auto equal = hn::Eq(hn::BitCast(parts, a), hn::BitCast(parts, b));
  if constexpr (sizeof(Part) == sizeof(hn::TFromD<D>)) {
    return hn::RebindMask(d, equal);
  } else {
    return hn::Eq(hn::BitCast(d, hn::VecFromMask(parts, equal)), hn::Not(hn::Zero(d)));
  }
}

template <class T, class Part>
void compare_typed(const T* table, int64_t entries, const T* values, int64_t count, bool* out) {
  using Word = scalar::Bits<T>;
  const hn::ScalableTag<Word> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int64_t kVectors = HWY_TARGET == HWY_SCALAR ? 0 : 4;
  int64_t i = 0;
  if constexpr (kVectors > 0) {
    for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
      hn::Vec<decltype(d)> held[kVectors];
      hn::Vec<decltype(d)> found[kVectors];
#pragma GCC unroll 4
      for (int64_t k = 0; k < kVectors; ++k) {
        held[k] = hn::LoadU(d, reinterpret_cast<const Word*>(values) + i + k * kLanes);
        found[k] = hn::Zero(d);
      }
      for (const T* entry = table; entry != table + entries; ++entry) {
        const auto wanted = hn::Set(d, std::bit_cast<Word>(*entry));
#pragma GCC unroll 4
        for (int64_t k = 0; k < kVectors; ++k) {
          found[k] = hn::IfThenElse(equal_as<Part>(d, held[k], wanted), hn::Set(d, 1), found[k]);
        }
      }
      const hn::Rebind<uint8_t, decltype(d)> bytes;
#pragma GCC unroll 4
      for (int64_t k = 0; k < kVectors; ++k) {
        hn::StoreU(hn::TruncateTo(bytes, found[k]), bytes,
                   reinterpret_cast<uint8_t*>(out) + i + k * kLanes);
      }
    }
  }
  for (; i < count; ++i) out[i] = std::find(table, table + entries, values[i]) != table + entries;
}

}  // namespace

// Answer::member by comparing each value with every entry.
void compare_with_all(Dtype dtype, const void* table, int64_t entries, const void* values,
                      int64_t count, bool* out) {
  const auto compare = [&]<class T, class Part>(T, Part) {
    compare_typed<T, Part>(static_cast<const T*>(table), entries, static_cast<const T*>(values),
                           count, out);
  };
  if (dtype == complex64) return compare(complex64_t(), 0.0F);
  if (is_floating(dtype)) return dtype == float32 ? compare(0.0F, 0.0F) : compare(0.0, 0.0);
  size_of(dtype) == 4 ? compare(uint32_t{}, uint32_t{}) : compare(uint64_t{}, uint64_t{});
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(compare_with_all);

namespace {

using Answer = Search::Answer;
using lookup::precedes;

// Searches advance together, a step at a time and with no branch, so their cache misses overlap.
constexpr int64_t kBatch = 128;
constexpr int64_t kTaskValues = 1 << 12;
constexpr int64_t kFewestTaskValues = 1 << 9;
// Up to these numbers of entries, comparing with each is faster than a search, and than a bitmap.
constexpr int64_t kShortTable = 64;
constexpr int64_t kTinyTable = 16;
constexpr int64_t kMaxBitmap = 1 << 25;
constexpr int64_t kTaskMembers = 1 << 15;

// A window of the table that holds a value's place. Given enough values to repay it, the table's
// range is cut into equal buckets, and the windows are as wide as the fullest.
template <class T>
class Windows {
 public:
  Windows(std::span<const T> table, int64_t values) : width_(std::ssize(table)) {
    if constexpr (std::is_arithmetic_v<T>) {
      if (width_ >= 8 && width_ <= INT32_MAX && values >= width_ + 1024) cut(table, values);
    }
  }

  int64_t width() const { return width_; }

  void find(const T* values, int64_t count, int64_t* starts) const {
    if constexpr (std::is_arithmetic_v<T>) {
      if (!starts_.empty()) {
        int32_t buckets[kBatch];
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) buckets[i] = buckets_.of(values[i]);
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) starts[i] = starts_[buckets[i]];
        return;
      }
    }
    std::fill_n(starts, count, 0);
  }

 private:
  void cut(std::span<const T> table, int64_t values) {
    const int64_t size = width_;
    const int64_t buckets =
        std::min({std::max<int64_t>(4 * size, 1 << 13), values / 8, kMaxBuckets});
    buckets_ = {table.front(), table.back(), static_cast<int32_t>(buckets)};
    if (!buckets_.is_cut()) return;
    starts_.resize(buckets);
    for (const T entry : table) ++starts_[buckets_.of(entry)];
    width_ = *std::ranges::max_element(starts_);
    std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), 0);
    for (int32_t& start : starts_) start = std::min<int64_t>(start, size - width_);
  }

  static constexpr int64_t kMaxBuckets = 1 << 20;
  int64_t width_;
  lookup::Buckets<T> buckets_;
  std::vector<int32_t> starts_;
};

template <Answer answer, class T, class Out>
void search_batch(std::span<const T> table, const Windows<T>& windows, const T* values,
                  int64_t count, int64_t place_of_nan, Out* out) {
  int64_t places[kBatch];
  windows.find(values, count, places);
  for (int64_t width = windows.width(); width > 1; width -= width / 2) {
    const int64_t half = width / 2;
    const T* probes = table.data() + half - 1;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      places[i] += half & -int64_t{precedes<answer>(probes[places[i]], values[i])};
    }
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    const T entry = table[places[i]];
    const T value = values[i];
    if constexpr (answer == Answer::member) {
      out[i] = entry == value;
    } else {
      out[i] = places[i] + precedes<answer>(entry, value);
      if constexpr (std::is_floating_point_v<T>) {
        if (std::isnan(value)) [[unlikely]]
          out[i] = place_of_nan;
      }
    }
  }
}

template <Answer answer, class T, class Out>
void search(const Stage& stage, int64_t entries) {
  const std::span table(reinterpret_cast<const T*>(stage.inputs[0].data), entries);
  const auto* values = reinterpret_cast<const T*>(stage.inputs[1].data);
  auto* out = reinterpret_cast<Out*>(stage.outputs[0].data);
  const int64_t count = extent_product(stage.shape, 0, stage.shape.size());
  const Windows<T> windows(table, count);
  int64_t place_of_nan = entries;
  if constexpr (answer == Answer::left && std::is_floating_point_v<T>) {
    const auto is_number = [](T entry) { return !std::isnan(entry); };
    if (!is_number(table.back())) {
      place_of_nan = std::ranges::partition_point(table, is_number) - table.begin();
    }
  }
  const int64_t task = std::clamp(count / 8, kFewestTaskValues, kTaskValues);
  parallel_ranges(count, task, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t i = begin; i < end; i += kBatch) {
      search_batch<answer>(table, windows, values + i, std::min(kBatch, end - i), place_of_nan,
                           out + i);
    }
  });
}

template <class T>
void count_bins(const Stage& stage, int64_t entries, int64_t count) {
  const std::span table(reinterpret_cast<const T*>(stage.inputs[0].data), entries);
  const auto* values = reinterpret_cast<const T*>(stage.inputs[1].data);
  const Windows<T> windows(table, count);
  // Each thread counts places. The first and the last lie outside the bins.
  std::vector<std::vector<int64_t>> tallies(thread_count());
  parallel_ranges(count, kTaskValues, [&](int64_t begin, int64_t end, int thread) {
    tallies[thread].resize(entries + 1);
    int64_t* tally = tallies[thread].data();
    const T last = table.back();
    for (int64_t first = begin; first < end; first += kBatch) {
      const int64_t batch = std::min(kBatch, end - first);
      uint32_t places[kBatch];
      search_batch<Answer::right>(table, windows, values + first, batch, entries, places);
      for (int64_t i = 0; i < batch; ++i) ++tally[places[i] - (values[first + i] == last)];
    }
  });
  visit_size(size_of(stage.outputs[0].dtype), [&]<class Out>(Out) {
    auto* out = reinterpret_cast<Out*>(stage.outputs[0].data);
    std::fill_n(out, entries - 1, 0);
    for (const std::vector<int64_t>& tally : tallies) {
      for (int64_t place = 1; place + 1 < std::ssize(tally); ++place)
        out[place - 1] += tally[place];
    }
  });
}

// Answer::member from a bit for each integer in the table's range. Returns whether the values repay
// so many bits.
template <class T>
bool look_in_bitmap(std::span<const T> table, const T* values, int64_t count, bool* out) {
  using Bits = scalar::Bits<T>;
  const auto least = static_cast<Bits>(table.front());
  const Bits last = static_cast<Bits>(table.back()) - least;
  if (last >= static_cast<uint64_t>(std::min(64 * count, kMaxBitmap))) return false;
  std::vector<uint64_t> bitmap((last + 1) / 64 + 1);
  for (const Bits entry : table) {
    const Bits bit = std::min<Bits>(entry - least, last);
    bitmap[bit / 64] |= uint64_t{1} << bit % 64;
  }
  parallel_ranges(count, kTaskMembers, [&](int64_t begin, int64_t end, int /*thread*/) {
    const auto look = [=, words = bitmap.data()](Bits value) {
      const Bits bit = std::min<Bits>(value - least, last + 1);
      return (words[bit / 64] >> bit % 64 & 1) != 0;
    };
    std::transform(values + begin, values + end, out + begin, look);
  });
  return true;
}

template <class T>
void find_members(const Stage& stage, int64_t entries, int64_t count) {
  const auto* table = reinterpret_cast<const T*>(stage.inputs[0].data);
  const auto* values = reinterpret_cast<const T*>(stage.inputs[1].data);
  auto* out = reinterpret_cast<bool*>(stage.outputs[0].data);
  if constexpr (std::is_integral_v<T>) {
    if (entries > kTinyTable && look_in_bitmap(std::span(table, entries), values, count, out))
      return;
  }
  if (entries > kShortTable) return search<Answer::member, T, bool>(stage, entries);
  parallel_ranges(count, kTaskMembers, [&](int64_t begin, int64_t end, int /*thread*/) {
    HWY_DYNAMIC_DISPATCH(compare_with_all)
    (dtype_of<T>(), table, entries, values + begin, end - begin, out + begin);
  });
}

template <class T, class Out>
void search_side(const Stage& stage, int64_t entries, Answer answer) {
  if (answer == Answer::left) return search<Answer::left, T, Out>(stage, entries);
  search<Answer::right, T, Out>(stage, entries);
}

}  // namespace

void run(const Stage& stage, const RoutineStage& call, const Search& work) {
  const int64_t entries = call.shapes[0][0];
  const Dtype result = stage.outputs[0].dtype;
  const Dtype dtype = stage.inputs[0].dtype;
  const int64_t count = extent_product(call.shapes[1], 0, call.shapes[1].size());
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (sizeof(T) >= 4 && std::is_arithmetic_v<T>) {
      if (work.answer == Answer::histogram) return count_bins<T>(stage, entries, count);
    }
    if constexpr (sizeof(T) >= 4) {
      if (result == bool_) return find_members<T>(stage, entries, count);
      if (result == uint32) return search_side<T, uint32_t>(stage, entries, work.answer);
      search_side<T, uint64_t>(stage, entries, work.answer);
    }
  });
}

}  // namespace wootz::cpu
#endif
