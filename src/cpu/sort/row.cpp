#include "cpu/sort/row.h"

#include <algorithm>
#include <cstring>

#include "core/threads.h"

namespace wootz::cpu::sorting {
namespace {

constexpr size_t kMinPiece = size_t{1} << 14;
constexpr size_t kMaxPiece = size_t{1} << 31;

template <class T>
void copy_range(const Row& row, bool reversed, size_t begin, size_t end) {
  const auto* payload = reinterpret_cast<const T*>(row.payload());
  auto* out = reinterpret_cast<T*>(row.out);
  if (payload != nullptr && reversed) {
    std::reverse_copy(payload + row.count - end, payload + row.count - begin, out + begin);
  } else if (payload != nullptr) {
    std::copy(payload + begin, payload + end, out + begin);
  } else {
    // An inner loop of fixed length, which compilers vectorise.
    constexpr size_t kRun = 16;
    const T step = reversed ? -1 : 1;
    T position = reversed ? row.count - 1 - begin : begin;
    for (; begin + kRun <= end; begin += kRun, position += kRun * step) {
      for (T i = 0; i < kRun; ++i) (out + begin)[i] = position + i * step;
    }
    for (; begin < end; ++begin, position += step) out[begin] = position;
  }
}

}  // namespace

uint64_t key_at(const KeyKernels& kernels, const std::byte* keys, size_t i) {
  uint64_t key = 0;
  visit_size(kernels.size, [&]<class Key>(std::type_identity<Key>) {
    key = reinterpret_cast<const Key*>(keys)[i];
  });
  return key;
}

void for_ranges(size_t count, size_t grain, int threads,
                absl::FunctionRef<void(size_t, size_t)> body) {
  if (threads > 1 && count > grain) {
    parallel_ranges(static_cast<int64_t>(count), static_cast<int64_t>(grain),
                    [&](int64_t begin, int64_t end, int /*thread*/) { body(begin, end); });
    return;
  }
  for (size_t begin = 0; begin < count; begin += grain) body(begin, std::min(count, begin + grain));
}

size_t piece_length(size_t count, size_t min_length, int threads) {
  const size_t pieces = std::clamp<size_t>(count / std::max(min_length, kMinPiece), 1, threads);
  return std::min((count - 1) / pieces + 1, kMaxPiece);
}

void copy_payload(const Row& row, bool reversed, int threads) {
  for_ranges(row.count, kStreamGrain, threads, [&](size_t begin, size_t end) {
    visit_size(row.out_size(),
               [&]<class T>(std::type_identity<T>) { copy_range<T>(row, reversed, begin, end); });
  });
}

Memory sample_keys(const Row& row, size_t samples) {
  const Memory elements = allocate_host(samples * row.format.element_size);
  const size_t runs = samples / kSampleRun;
  const size_t stride = row.count / runs;
  const size_t spare = row.count % runs;
  visit_size(row.format.element_size, [&]<class Bits>(std::type_identity<Bits>) {
    // Each run is at a pseudo-random place in its stride, so that periods in the data do no harm.
    const uint64_t places = std::min<uint64_t>(stride - kSampleRun + 1, UINT32_MAX);
    uint64_t state = row.count;
    for (size_t run = 0; run < runs; ++run) {
      state = state * 6364136223846793005 + 1442695040888963407;
      const size_t start = run * stride + std::min(run, spare) + ((state >> 32) * places >> 32);
      std::memcpy(elements.data<Bits>() + run * kSampleRun, row.element(start),
                  kSampleRun * sizeof(Bits));
    }
  });
  Memory keys = allocate_host((samples + kSlack) * row.format.keys.size);
  row.format.encode(elements.data(), samples, keys.data());
  return keys;
}

}  // namespace wootz::cpu::sorting
