#include "cpu/sort/tally.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>
#include <vector>

#include "cpu/sort/runs.h"
#include "cpu/sort/sorter.h"

namespace wootz::cpu::sorting {
namespace {

constexpr size_t kMaxSampledValues = 2048;
// A collision costs a mispredicted branch, so tables are sparse.
constexpr size_t kSlotsPerValue = 16;
constexpr size_t kMinSlots = 1024;

// How often each bit pattern occurs. A slot is free while its count is 0.
template <class Bits>
class Tally {
 public:
  struct Slot {
    Bits value;
    Bits count;
  };

  explicit Tally(size_t slots) : slots_(slots), room_(slots / 2) {}

  // Returns false once the table is half full.
  bool add(std::span<const Bits> values) {
    Slot* slots = slots_.data();
    const size_t mask = slots_.size() - 1;
    const int shift = std::countl_zero(mask);
    for (const Bits value : values) {
      size_t i = (value ^ value >> 4 * sizeof(Bits)) * uint64_t{0x9E3779B97F4A7C15} >> shift;
      for (; slots[i].value != value; i = (i + 1) & mask) [[unlikely]] {
          if (slots[i].count != 0) continue;
          if (--room_ == 0) return false;
          slots[i].value = value;
          break;
        }
      ++slots[i].count;
    }
    return true;
  }

  size_t size() const { return slots_.size() / 2 - room_; }

  std::vector<Slot> used_slots() && {
    std::erase_if(slots_, [](const Slot& slot) { return slot.count == 0; });
    return std::move(slots_);
  }

 private:
  std::vector<Slot> slots_;
  size_t room_;
};

// Writes the runs of values with these counts, which may name a value more than once.
template <class Bits>
void write_runs(const Row& row, const std::vector<Bits>& values, const std::vector<size_t>& counts,
                int threads) {
  const size_t runs = values.size();
  std::vector<uint32_t> order(runs);
  Sorter().sort({.format = row.format,
                 .elements = reinterpret_cast<const std::byte*>(values.data()),
                 .count = runs,
                 .out = reinterpret_cast<std::byte*>(order.data()),
                 .index_size = sizeof(uint32_t)});
  std::vector<Bits> sorted(runs);
  std::vector<size_t> ends(runs);
  for (size_t run = 0, total = 0; run < runs; ++run) {
    sorted[run] = values[order[run]];
    ends[run] = total += counts[order[run]];
  }
  fill_runs(row, reinterpret_cast<const std::byte*>(sorted.data()), ends.data(), runs, threads);

  const auto key = [&](Bits bits) { return order::key_of(bits, row.format.encoding); };
  for (size_t run = 1; run < runs; ++run) {
    const Bits shared = key(sorted[run]);
    if (sorted[run] == sorted[run - 1] || shared != key(sorted[run - 1])) continue;
    restore_run(row, shared, threads);
    while (run < runs && key(sorted[run]) == shared) ++run;
  }
}

template <class Bits>
bool tally_as(const Row& row, const std::byte* sample, size_t samples, int threads) {
  // A quarter of the sample may be new values.
  Tally<Bits> sampled(2 * std::bit_ceil(std::min(samples / 4, kMaxSampledValues)));
  if (!sampled.add({reinterpret_cast<const Bits*>(sample), samples})) return false;

  const size_t slots = std::max(kMinSlots, std::bit_ceil(sampled.size() * kSlotsPerValue));
  const size_t length = piece_length(row.count, 4 * slots, threads);
  std::vector<std::vector<typename Tally<Bits>::Slot>> pieces((row.count - 1) / length + 1);
  std::atomic<bool> fits = true;
  for_ranges(row.count, length, threads, [&](size_t begin, size_t end) {
    Tally<Bits> tally(slots);
    for (size_t i = begin; i < end && fits; i += kStreamGrain) {
      const auto* values = reinterpret_cast<const Bits*>(row.element(i));
      if (!tally.add({values, std::min(kStreamGrain, end - i)})) fits = false;
    }
    pieces[begin / length] = std::move(tally).used_slots();
  });
  if (!fits) return false;

  std::vector<Bits> values;
  std::vector<size_t> counts;
  for (const auto& piece : pieces) {
    for (const auto& [value, count] : piece) {
      values.push_back(value);
      counts.push_back(count);
    }
  }
  write_runs(row, values, counts, threads);
  return true;
}

}  // namespace

bool tally_sort(const Row& row, const std::byte* sample, size_t samples, int threads) {
  return row.format.element_size == 4 ? tally_as<uint32_t>(row, sample, samples, threads)
                                      : tally_as<uint64_t>(row, sample, samples, threads);
}

}  // namespace wootz::cpu::sorting
