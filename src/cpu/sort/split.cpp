#include "cpu/sort/split.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/sort/scale.h"

namespace wootz::cpu::sorting {
namespace {

constexpr size_t kPiece = size_t{1} << 15;
constexpr size_t kMaxSamples = size_t{1} << 14;

// Keys between which positions `first` to `last` of the sort most likely lie.
KeyRange estimate_bracket(const Row& row, size_t first, size_t last, Sorter& sorter) {
  const KeyKernels& kernels = row.format.keys;
  const auto count = static_cast<double>(row.count);
  // This many balance the cost of sorting the sample against that of sorting the middle.
  const size_t samples = std::min(static_cast<size_t>(std::cbrt(count * count)), kMaxSamples) /
                         kSampleRun * kSampleRun;
  const Memory sample = sample_keys(row, samples);
  const Memory sorted = allocate_host(samples * kernels.size);
  sorter.sort({.format = format_of(kernels),
               .elements = sample.data(),
               .count = samples,
               .out = sorted.data()});

  // The sample's key at three standard deviations, and two runs, to one side of a position.
  const auto bound = [&](size_t position, double side, uint64_t beyond) {
    const double share = static_cast<double>(position) / count;
    const double expected = share * static_cast<double>(samples);
    const double rank = expected + side * (3 * std::sqrt(expected * (1 - share)) + 2 * kSampleRun);
    const bool sampled = rank >= 0 && rank < static_cast<double>(samples);
    return sampled ? key_at(kernels, sorted.data(), static_cast<size_t>(rank)) : beyond;
  };
  return {bound(first, -1, kAllKeys.first), bound(last, 1, kAllKeys.last)};
}

}  // namespace

Split::Split(const Row& row, KeyRange bracket, int threads)
    : row_(row),
      threads_(threads),
      bracket_(bracket),
      masks_(allocate_host(3 * mask_count(row.count) * sizeof(uint64_t))) {
  classify();
}

Split::Split(const Row& row, size_t first, size_t last, int threads, Sorter& sorter)
    : Split(row, estimate_bracket(row, first, last, sorter), threads) {
  const bool starts_late = size(below) > first;
  const bool ends_early = row.count - size(above) <= last;
  if (starts_late) bracket_.first = kAllKeys.first;
  if (ends_early) bracket_.last = kAllKeys.last;
  if (starts_late || ends_early) classify();
}

void Split::classify() {
  for (auto& starts : starts_) starts.assign((row_.count - 1) / kPiece + 2, 0);
  for_ranges(row_.count, kPiece, threads_, [&](size_t begin, size_t end) {
    const KeyKernels& kernels = row_.format.keys;
    size_t in_middle = 0;
    size_t not_above = 0;
    KeyBlock block;
    for (size_t i = begin; i < end; i += kKeyBlock) {
      const size_t count = std::min(kKeyBlock, end - i);
      uint64_t* lower = masks(below) + i / 64;
      uint64_t* inner = masks(middle) + i / 64;
      uint64_t* upper = masks(above) + i / 64;
      row_.format.encode(row_.element(i), count, block.keys);
      not_above += kernels.mark(block.keys, count, {0, bracket_.last}, lower);
      in_middle += kernels.mark(block.keys, count, bracket_, inner);
      for (size_t word = 0; word < mask_count(count); ++word) {
        upper[word] = ~lower[word];
        lower[word] &= ~inner[word];
      }
      if (count % 64 != 0) upper[count / 64] &= (uint64_t{1} << count % 64) - 1;
    }
    const size_t next = begin / kPiece + 1;
    starts_[below][next] = not_above - in_middle;
    starts_[middle][next] = in_middle;
    starts_[above][next] = end - begin - not_above;
  });
  for (auto& starts : starts_) std::partial_sum(starts.begin(), starts.end(), starts.begin());
}

// Copies one piece's items of a part to their places from `out` on.
void Split::compress(Part part, size_t begin, size_t end, const std::byte* items, size_t item_size,
                     std::byte* out) const {
  const size_t* starts = &starts_[part][begin / kPiece];
  key_kernels(item_size).compress(items != nullptr ? items + begin * item_size : nullptr, begin,
                                  end - begin, masks(part) + begin / 64, starts[1] - starts[0],
                                  out + starts[0] * item_size);
}

void Split::compress_middle(const std::byte* items, size_t item_size, std::byte* out) const {
  for_ranges(row_.count, kPiece, threads_, [&](size_t begin, size_t end) {
    compress(middle, begin, end, items, item_size, out);
  });
}

void Split::copy_sides() const {
  const size_t item_size = row_.out_size();
  std::byte* upper = row_.out + (row_.count - size(above)) * item_size;
  for_ranges(row_.count, kPiece, threads_, [&](size_t begin, size_t end) {
    compress(below, begin, end, row_.payload(), item_size, row_.out);
    compress(above, begin, end, row_.payload(), item_size, upper);
  });
}

void Split::sort_middle(std::byte* out, Sorter& sorter) const {
  const Memory elements = allocate_host(size(middle) * row_.format.element_size);
  const Memory origins = allocate_host(size(middle) * row_.index_size);
  compress_middle(row_.elements, row_.format.element_size, elements.data());
  if (row_.index_size != 0) copy_middle(origins.data());
  sorter.sort({.format = row_.format,
               .elements = elements.data(),
               .count = size(middle),
               .out = out,
               .index_size = row_.index_size,
               .origins = origins.data()},
              threads_);
}

}  // namespace wootz::cpu::sorting
