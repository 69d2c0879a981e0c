#include "core/routines/compact.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "core/memory.h"
#include "core/threads.h"
#include "cpu/moves.h"
#include "cpu/sort/keys.h"
#include "cpu/stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/compact.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE uint64_t pack_word(const uint8_t* bytes) {
  const hn::CappedTag<uint8_t, 64> d;
  uint64_t zeros = 0;
#pragma GCC unroll 4
  for (size_t lane = 0; lane < 64; lane += hn::Lanes(d)) {
    uint64_t bits = 0;
    hn::StoreMaskBits(d, hn::Eq(hn::LoadU(d, bytes + lane), hn::Zero(d)),
                      reinterpret_cast<uint8_t*>(&bits));
    zeros |= bits << lane;
  }
  return ~zeros;
}

}  // namespace

// Makes a bit of each bool, and counts those that are set.
uint64_t pack_bools(const uint8_t* bytes, int64_t count, uint64_t* words) {
  uint64_t total = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count / 64; ++i) {
    words[i] = pack_word(bytes + 64 * i);
    total += hwy::PopCount(words[i]);
  }
  if (count % 64 == 0) return total;
  uint8_t padded[64] = {};
  std::memcpy(padded, bytes + count / 64 * 64, count % 64);
  words[count / 64] = pack_word(padded);
  return total + hwy::PopCount(words[count / 64]);
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(pack_bools);

namespace {

constexpr int64_t kBlock = Compact::kBlock;

void summarise(const Compact& work, const uint8_t* mask, uint64_t* summary) {
  constexpr int64_t kTaskBlocks = 8;
  uint64_t* ends = summary + work.words();
  parallel_ranges(work.blocks(), kTaskBlocks, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t first = block * kBlock;
      ends[block] = HWY_DYNAMIC_DISPATCH(pack_bools)(
          mask + first, std::min(kBlock, work.count - first), summary + first / 64);
    }
  });
  std::partial_sum(ends, ends + work.blocks(), ends);
}

// Calls `move(position, rank)` for each true element.
template <class Move>
void each_picked(const Compact& work, const uint64_t* summary, Move move) {
  const uint64_t* ends = summary + work.words();
  parallel_for(work.blocks(), [&](int64_t block, int /*thread*/) {
    const Move local = move;  // Stores of bytes could otherwise change it.
    uint64_t rank = block > 0 ? ends[block - 1] : 0;
    const uint64_t end = ends[block];
    for (int64_t first = block * kBlock; rank != end; first += 64) {
      for (uint64_t rest = summary[first / 64]; rest != 0; rest &= rest - 1) {
        local(first + std::countr_zero(rest), rank++);
      }
    }
  });
}

// Without `items`, keeps positions.
void keep(const Compact& work, const uint64_t* summary, const std::byte* items,
          const Operand& output, uint64_t slots) {
  const size_t size = size_of(output.dtype);
  const auto compress = sorting::key_kernels(size).compress;
  const uint64_t* ends = summary + work.words();
  parallel_for(work.blocks(), [&](int64_t block, int /*thread*/) {
    const uint64_t start = block > 0 ? ends[block - 1] : 0;
    if (start >= slots) return;
    const int64_t first = block * kBlock;
    const uint64_t marked = ends[block] - start;
    const bool cut = ends[block] > slots;
    const Memory spare = cut ? allocate_host(marked * size) : Memory();
    std::byte* out = output.data + start * size;
    compress(items != nullptr ? items + first * size : nullptr, first,
             std::min(kBlock, work.count - first), summary + first / 64, marked,
             cut ? spare.data() : out);
    if (cut) std::memcpy(out, spare.data(), (slots - start) * size);
  });
  visit_size(size, [&]<class T>(T) {
    auto* out = reinterpret_cast<T*>(output.data);
    std::fill(out + std::min(ends[work.blocks() - 1], slots), out + slots, work.count);
  });
}

}  // namespace

void run(const Stage& stage, const RoutineStage& /*call*/, const Compact& work) {
  const std::byte* first = stage.inputs[0].data;
  if (work.step == Compact::Step::summarise) {
    return summarise(work, reinterpret_cast<const uint8_t*>(first),
                     reinterpret_cast<uint64_t*>(stage.outputs[0].data));
  }
  const auto* summary = reinterpret_cast<const uint64_t*>(first);
  const Operand& output = stage.outputs[0];
  const std::byte* in = work.step == Compact::Step::positions ? nullptr : stage.inputs[1].data;
  if (work.step == Compact::Step::place) {
    return visit_size(size_of(output.dtype), [&]<class T>(T) {
      each_picked(work, summary,
                  [from = reinterpret_cast<const T*>(in), to = reinterpret_cast<T*>(output.data)](
                      int64_t position, uint64_t rank) { to[position] = from[rank]; });
    });
  }
  if (size_of(output.dtype) > 1) return keep(work, summary, in, output, stage.shape[0]);
  each_picked(work, summary,
              [in, to = output.data](int64_t position, uint64_t rank) { to[rank] = in[position]; });
}

}  // namespace wootz::cpu
#endif
