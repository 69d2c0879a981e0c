#include "cpu/sort/runs.h"

#include <algorithm>

#include "cpu/sort/split.h"

namespace wootz::cpu::sorting {
namespace {

// Stores whole vectors, whose excess the next run overwrites.
template <class T>
void fill_range(const T* values, const size_t* ends, size_t begin, size_t end, T* out) {
  constexpr size_t kStep = 32 / sizeof(T);
  for (; begin < end; begin = *ends++) {
    const T value = *values++;
    const size_t stop = std::min(*ends, end);
    const size_t vector_stop = std::min(stop, end - std::min(end, kStep));
    for (; begin < vector_stop; begin += kStep) {
      for (size_t i = 0; i < kStep; ++i) (out + begin)[i] = value;
    }
    for (; begin < stop; ++begin) out[begin] = value;
  }
}

}  // namespace

void fill_runs(const Row& row, const std::byte* values, const size_t* ends, size_t runs,
               int threads) {
  for_ranges(row.count, kStreamGrain, threads, [&](size_t begin, size_t end) {
    const size_t run = std::upper_bound(ends, ends + runs, begin) - ends;
    visit_size(row.format.element_size, [&]<class T>(std::type_identity<T>) {
      fill_range(reinterpret_cast<const T*>(values) + run, ends + run, begin, end,
                 reinterpret_cast<T*>(row.out));
    });
  });
}

void restore_run(const Row& row, uint64_t key, int threads) {
  const Split split(row, {key, key}, threads);
  split.copy_middle(row.out + split.size(Split::below) * row.format.element_size);
}

}  // namespace wootz::cpu::sorting
