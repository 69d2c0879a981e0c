#include <algorithm>
#include <cstring>

#include "core/threads.h"
#include "cpu/sort/network.h"
#include "cpu/sort/selection.h"
#include "cpu/stages.h"

// Shares the rows of a sort stage among threads. docs/sort.md describes the strategies.
namespace wootz::cpu::sorting {
namespace {

// Elements in a task: enough to be worth waking a thread for, and to amortise its scratch space.
constexpr size_t kMinTask = size_t{1} << 13;
constexpr size_t kTasksPerThread = 16;

// Enough rows to fill the lanes, and few enough elements for the first-level cache.
size_t batch_rows(size_t length) {
  constexpr size_t kBatch = 1024;
  if (length > kMaxBatchLength) return 1;
  if (length > kMaxBatchLength / 2) return kBatchRows / 2;
  return std::max<size_t>(kBatch / kBatchRows / length, 1) * kBatchRows;
}

class SortJob {
 public:
  SortJob(const Stage& stage, const Sort& sort)
      : first_{.format = format_of(order::encoding_of(stage.inputs[0].dtype),
                                   size_of(stage.inputs[0].dtype)),
               .elements = stage.inputs[0].data,
               .count = static_cast<size_t>(stage.shape[1]),
               .out = stage.outputs[0].data,
               .index_size = sort.indices ? size_of(stage.outputs[0].dtype) : 0},
        rows_(stage.shape[0]),
        mode_(sort.mode),
        k_(sort.k),
        kept_(mode_ == Sort::Mode::top ? k_ : first_.count),
        selects_(mode_ == Sort::Mode::top
                     ? top_pays(first_, k_)
                     : mode_ == Sort::Mode::partition && partition_pays(first_, k_)) {}

  void run() const {
    const size_t length = first_.count;
    if (length == 1) return run_single_elements();
    const size_t threads = thread_count();
    const size_t batch = batch_rows(length);
    // Each thread takes whole rows, which needs no coordination. Long rows that are left over
    // would idle most threads, so they take turns with all of them.
    const size_t spare = rows_ % threads;
    const bool shares = length >= kMinParallelLength && rows_ < 8 * threads &&
                        spare * 4 < threads * 3 && length >= spare * kMinParallelLength;
    const size_t whole = shares ? rows_ - spare : rows_;
    const size_t grain =
        std::max(kMinTask / length, whole / (kTasksPerThread * threads)) / batch * batch;
    for_ranges(whole, std::max(grain, batch), thread_count(),
               [&](size_t begin, size_t end) { run_rows(begin, end, batch, 1); });
    if (whole < rows_) run_rows(whole, rows_, 1, thread_count());
  }

 private:
  // The elements of `count` rows.
  Row rows(size_t first, size_t count) const {
    Row rows = first_;
    rows.elements = first_.element(first * first_.count);
    rows.count *= count;
    rows.out += first * kept_ * first_.out_size();
    return rows;
  }

  void run_single_elements() const {
    if (first_.index_size == 0) return copy_payload(rows(0, rows_), false, thread_count());
    std::memset(first_.out, 0, rows_ * first_.index_size);
  }

  void run_rows(size_t begin, size_t end, size_t batch, int threads) const {
    const size_t length = first_.count;
    const size_t size = first_.out_size();
    Sorter sorter;
    Scratch sorted;
    for (; begin < end; begin += batch) {
      const size_t count = std::min(batch, end - begin);
      Row current = rows(begin, count);
      if (selects_) {
        (mode_ == Sort::Mode::top ? select_top : partition)(current, k_, threads, sorter);
        continue;
      }
      sorter.ahead().clear();
      if (begin + 2 * batch <= end) {
        const Row next = rows(begin + batch, batch);
        sorter.ahead().add_input(next.elements, next.count * next.format.element_size);
        sorter.ahead().add_output(next.out, batch * kept_ * size);
      }
      std::byte* out = current.out;
      if (kept_ < length) current.out = sorted.reserve(current.count * size);
      if (count > 1) {
        sorter.sort_batch(current, length);
      } else {
        sorter.sort(current, threads);
      }
      for (size_t row = 0; kept_ < length && row < count; ++row) {
        std::memcpy(out + row * kept_ * size, current.out + ((row + 1) * length - kept_) * size,
                    kept_ * size);
      }
    }
  }

  const Row first_;
  const size_t rows_;
  const Sort::Mode mode_;
  const size_t k_;
  const size_t kept_;  // The length of an output row.
  const bool selects_;
};

}  // namespace
}  // namespace wootz::cpu::sorting

void wootz::cpu::run(const Stage& stage, const SortStage& sort) {
  sorting::SortJob(stage, sort.sort).run();
}
