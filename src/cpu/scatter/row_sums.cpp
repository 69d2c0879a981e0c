#include "cpu/scatter/row_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/scatter/row_sums.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vocabulary-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

// Adds a few rows to `kVectors` vectors of the total, which stay in registers meanwhile.
template <class Lane, class T, size_t... kVectors>
HWY_INLINE void add_columns(Lane* total, const std::byte* const* rows, int64_t count,
                            int64_t column, bool fresh,
                            std::index_sequence<kVectors...> /*vectors*/) {
  constexpr size_t kBytes = sizeof...(kVectors) * kLanes<Lane> * sizeof(T);
  total += column;
  Vec<Lane> sums[] = {
      (fresh ? Vec<Lane>(Lane{-0.0}) : load<Lane>(total + kVectors * kLanes<Lane>))...};
  for (int64_t row = 0; row < count; ++row) {
    for (size_t byte = 0; byte < kBytes; byte += 64) {
      __builtin_prefetch(rows[row + scatter::kRowsAhead] + column * sizeof(T) + byte, 0, 2);
    }
    const T* from = reinterpret_cast<const T*>(rows[row]) + column;
    ((sums[kVectors] = sums[kVectors] + Vec<Lane>(load<Lane>(from + kVectors * kLanes<Lane>).raw)),
     ...);
  }
  (store(sums[kVectors], total + kVectors * kLanes<Lane>), ...);
}

template <class Lane, class T>
void sum_rows(void* data, const std::byte* const* rows, int64_t count, int64_t columns) {
  constexpr int64_t kStep = kLanes<Lane>;
  auto* total = static_cast<Lane*>(data);
  for (int64_t first = 0; first < count; first += scatter::kRowsAhead) {
    const int64_t batch = std::min(scatter::kRowsAhead, count - first);
    int64_t column = 0;
    for (; column + 4 * kStep <= columns; column += 4 * kStep) {
      add_columns<Lane, T>(total, rows + first, batch, column, first == 0,
                           std::make_index_sequence<4>());
    }
    for (; column + kStep <= columns; column += kStep) {
      add_columns<Lane, T>(total, rows + first, batch, column, first == 0,
                           std::make_index_sequence<1>());
    }
    for (; column < columns; ++column) {
      Lane sum = first == 0 ? Lane{-0.0} : total[column];
      for (int64_t row = first; row < first + batch; ++row) {
        sum += scalar::cast<Lane>(reinterpret_cast<const T*>(rows[row])[column]);
      }
      total[column] = sum;
    }
  }
}

scatter::SumRows row_sum_for(Dtype dtype) {
  if (dtype == float16) return sum_rows<float, float16_t>;
  if (dtype == bfloat16) return sum_rows<float, bfloat16_t>;
  return dtype == float32 ? sum_rows<double, float> : sum_rows<double, double>;
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(row_sum_for);

scatter::SumRows scatter::row_sum_for(Dtype dtype) {
  return HWY_DYNAMIC_DISPATCH(row_sum_for)(dtype);
}

}  // namespace wootz::cpu
#endif
