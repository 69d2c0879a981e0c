#include "core/routines/search.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <span>

#include "core/shape.h"
#include "core/threads.h"
#include "cpu/stages.h"
#include "scalar/order.h"

namespace wootz::cpu {
namespace {

using Answer = Search::Answer;

// Searches advance together, a step at a time and with no branch, so their cache misses overlap.
constexpr int64_t kBatch = 128;
constexpr int64_t kTaskValues = 1 << 12;

// Whether an entry counts towards the answer. For a real value that is NaN, none does.
template <Answer answer, class T>
bool precedes(T entry, T value) {
  if constexpr (std::is_same_v<T, complex64_t>) {
    return precedes<answer>(order::complex_key(std::bit_cast<uint64_t>(entry)),
                            order::complex_key(std::bit_cast<uint64_t>(value)));
  } else {
    return answer == Answer::right ? entry <= value : entry < value;
  }
}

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
        for (int64_t i = 0; i < count; ++i) buckets[i] = bucket(values[i]);
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) starts[i] = starts_[buckets[i]];
        return;
      }
    }
    std::fill_n(starts, count, 0);
  }

 private:
  using Real = std::conditional_t<sizeof(T) == 4, float, double>;

  // Never falls as the value rises, however it rounds.
  int32_t bucket(T value) const {
    const Real place = (static_cast<Real>(value) - origin_) * scale_;
    const Real positive = place > 0 ? place : 0;
    return static_cast<int32_t>(positive < last_ ? positive : last_);
  }

  void cut(std::span<const T> table, int64_t values) {
    const int64_t size = width_;
    const int64_t buckets =
        std::min({std::max<int64_t>(4 * size, 1 << 13), values / 8, kMaxBuckets});
    origin_ = static_cast<Real>(table.front());
    last_ = static_cast<Real>(buckets - 1);
    scale_ = last_ / (static_cast<Real>(table.back()) - origin_);
    if (!(scale_ > 0 && std::isfinite(scale_))) return;
    starts_.resize(buckets);
    for (const T entry : table) ++starts_[bucket(entry)];
    width_ = *std::ranges::max_element(starts_);
    std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), 0);
    for (int32_t& start : starts_) start = std::min<int64_t>(start, size - width_);
  }

  static constexpr int64_t kMaxBuckets = 1 << 20;
  int64_t width_;
  Real origin_ = 0;
  Real scale_ = 0;
  Real last_ = 0;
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
  parallel_ranges(count, kTaskValues, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t i = begin; i < end; i += kBatch) {
      search_batch<answer>(table, windows, values + i, std::min(kBatch, end - i), place_of_nan,
                           out + i);
    }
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
  visit_dtype(stage.inputs[0].dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (sizeof(T) >= 4) {
      if (result == bool_) return search<Answer::member, T, bool>(stage, entries);
      if (result == uint32) return search_side<T, uint32_t>(stage, entries, work.answer);
      search_side<T, uint64_t>(stage, entries, work.answer);
    }
  });
}

}  // namespace wootz::cpu
