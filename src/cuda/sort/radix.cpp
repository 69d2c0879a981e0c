#include <algorithm>
#include <array>
#include <bit>

#include "cuda/sort/rows.h"

namespace wootz::cuda::sort {
namespace {

/// Parts of one zeroed block of scratch memory.
template <size_t parts>
class Zeroed {
 public:
  Zeroed(Launcher& launcher, const std::array<size_t, parts>& sizes) {
    constexpr int64_t kAlignment = 256;
    size_t bytes = 0;
    for (size_t part = 0; part < parts; ++part) {
      offsets_[part] = bytes;
      bytes += ceil_div(static_cast<int64_t>(sizes[part]), kAlignment) * kAlignment;
    }
    memory_ = launcher.scratch(bytes);
    launcher.fill_bytes(memory_.data(), 0, bytes);
  }

  /// Null in a dry run.
  template <class T = std::byte>
  T* at(size_t part, size_t offset = 0) const {
    if (memory_.data() == nullptr) return nullptr;
    return reinterpret_cast<T*>(memory_.data() + offsets_[part] + offset);
  }

 private:
  Memory memory_;
  std::array<size_t, parts> offsets_;
};

/// Cuts the rows into enough chunks to keep each multiprocessor busy to the end.
Chunks chunks_of(const Launcher& launcher, const Rows& rows) {
  constexpr int64_t kStep = int64_t{kReadThreads} * kVectorsInFlight;
  const int64_t blocks = int64_t{16} * launcher.limits().multiprocessors;
  const int64_t vectors = rows.length / static_cast<int64_t>(kVectorBytes / rows.width()) + 2;
  const int64_t each = ceil_div(vectors, ceil_div(blocks, rows.count) * kStep) * kStep;
  return {rows.data, rows.length, each, static_cast<uint32_t>(ceil_div(vectors, each))};
}

/// What sets one pass's kernel apart from another's. See `Pass` in sort_radix.cuh.
struct PassKind {
  Dtype input;
  Role role;
  Source source;
  bool pack;
  size_t out_bytes;
};

constexpr size_t kWarpCountsBytes = sizeof(uint32_t) * kDigits * (kPassThreads / kWarp);

/// The elements for each thread of a pass. Longer runs of a digit are cheaper to store, so it is as
/// many as registers and shared memory allow. Narrow keys are not bound by their stores.
int64_t items_for(const Launcher& launcher, size_t width, size_t index_bytes) {
  constexpr size_t kRegisterBytes = 96 * sizeof(uint32_t);
  constexpr size_t kStaticBytes = size_t{4} << 10;
  const size_t shared_bytes =
      launcher.limits().shared_bytes_per_block / kPassBlocks - kWarpCountsBytes - kStaticBytes;
  const size_t held = std::max(width, sizeof(uint32_t)) + std::max(index_bytes, sizeof(uint32_t));
  const size_t most = width < sizeof(uint32_t) ? 32 : 44;
  return static_cast<int64_t>(
      std::min({most, kRegisterBytes / held, shared_bytes / kPassThreads / (width + index_bytes)}));
}

/// The tiles of all passes over some rows.
class Tiling {
 public:
  Tiling(Launcher& launcher, const Rows& rows, const Target& target)
      : launcher_(launcher),
        rows_(rows),
        index_bytes_(target.index_bytes),
        items_(items_for(launcher, rows.width(), index_bytes_)),
        tile_(kPassThreads * items_),
        tiles_(ceil_div(rows.length, tile_)),
        count_bytes_(tiles_ * tile_ < int64_t{1} << 30 ? sizeof(uint32_t) : sizeof(uint64_t)) {}

  size_t count_bytes() const { return count_bytes_; }
  size_t link_bytes(int radix) const { return rows_.count * tiles_ * radix * count_bytes_; }

  void run(const PassKind& kind, PassArguments arguments) const {
    arguments.length = rows_.length;
    arguments.size = rows_.count * rows_.length;
    arguments.ahead = launcher_.limits().multiprocessors * tile_;
    arguments.tiles = static_cast<uint32_t>(tiles_);
    const size_t carried = kind.source == Source::loaded    ? index_bytes_
                           : kind.source == Source::implied ? sizeof(uint16_t)
                                                            : 0;
    launch(
        launcher_, "radix",
        fmt::format("Pass<{}, Role({}), Source({}), {}, {}, {}, {}, {}>", order_name(kind.input),
                    static_cast<int>(kind.role), static_cast<int>(kind.source), kind.pack,
                    word_name(kind.out_bytes), word_name(std::max(index_bytes_, sizeof(uint32_t))),
                    word_name(count_bytes_), items_),
        rows_.count * tiles_, kPassThreads,
        (size_of(kind.input) + carried) * tile_ + kWarpCountsBytes, arguments);
  }

 private:
  Launcher& launcher_;
  const Rows& rows_;
  size_t index_bytes_;
  int64_t items_;
  int64_t tile_;
  int64_t tiles_;
  size_t count_bytes_;
};

/// The pass of an argsort that leaves `key_bits` of the key. What is left is stored in the
/// narrowest word that holds it, and joins its position once both fit in an index.
PassKind argsort_pass(Dtype input, Source source, size_t key_bits, const Rows& rows,
                      const Target& target) {
  const size_t position_bits = std::bit_width(static_cast<uint64_t>(rows.length - 1));
  const bool joined = key_bits + position_bits <= 8 * target.index_bytes;
  return {input, Role::keys, source, joined && source != Source::none,
          joined ? target.index_bytes : size_of(unsigned_dtype(key_bits))};
}

}  // namespace

void radix_sort(Launcher& launcher, const Rows& rows, const Target& target) {
  const Tiling tiling(launcher, rows, target);
  const size_t passes = rows.width();
  const size_t size = rows.count * rows.length;
  const size_t totals_bytes = kDigits * tiling.count_bytes();
  enum Part : uint8_t { kTotals, kLinks, kTickets };
  const Zeroed<3> state(launcher, {rows.count * passes * totals_bytes, tiling.link_bytes(kDigits),
                                   passes * sizeof(uint32_t)});

  const Chunks chunks = chunks_of(launcher, rows);
  launch(
      launcher, "radix",
      fmt::format("CountDigits<{}, {}>", order_name(rows.dtype), word_name(tiling.count_bytes())),
      rows.count * chunks.count, kReadThreads, 0, CountArguments{chunks, state.at(kTotals)});

  // What ends in the target (elements, or positions packed or not) alternates with `spare`.
  const size_t result_bytes = target.indices() ? target.index_bytes : rows.width();
  const Memory spare = passes > 1 ? launcher.scratch(size * result_bytes) : Memory();
  Memory keys;
  PassArguments arguments{.words = rows.data,
                          .links = state.at(kLinks),
                          .totals_per_row = static_cast<int>(passes * kDigits)};
  PassKind kind{rows.dtype, Role::values, target.indices() ? Source::implied : Source::none, false,
                rows.width()};
  for (size_t pass = 0; pass < passes; ++pass) {
    const size_t left = passes - 1 - pass;
    void* results = left % 2 == 0 ? target.data : spare.data();
    if (target.indices()) {
      kind = argsort_pass(kind.input, kind.source, left * kDigitBits, rows, target);
    }
    const bool apart = kind.source != Source::none && !kind.pack;
    Memory next_keys = apart ? launcher.scratch(size * kind.out_bytes) : Memory();
    arguments.out_words = apart ? next_keys.data() : results;
    arguments.out_positions = apart ? results : nullptr;
    arguments.totals = state.at(kTotals, pass * totals_bytes);
    arguments.ticket = state.at<uint32_t>(kTickets, pass * sizeof(uint32_t));
    arguments.pass = static_cast<int>(pass);
    arguments.shift = static_cast<int>((target.indices() ? left : pass) * kDigitBits);
    tiling.run(kind, arguments);

    keys = std::move(next_keys);
    arguments.words = arguments.out_words;
    arguments.positions = arguments.out_positions;
    if (target.indices()) kind.input = unsigned_dtype(8 * kind.out_bytes);
    kind.source = apart ? Source::loaded : Source::none;
  }
}

void radix_split(Launcher& launcher, const Rows& rows, int64_t rank, const Target& target) {
  const Tiling tiling(launcher, rows, target);
  const size_t counts = rows.count * tiling.count_bytes();
  enum Part : uint8_t { kPivots, kTotals, kBins, kLinks, kTicket };
  const Zeroed<5> state(launcher, {rows.count * sizeof(Pivot), counts * kSides, counts * kPivotBins,
                                   tiling.link_bytes(kSides), sizeof(uint32_t)});

  const Chunks chunks = chunks_of(launcher, rows);
  const std::string narrow =
      fmt::format("NarrowPivot<{}, {}>", order_name(rows.dtype), word_name(tiling.count_bytes()));
  for (int unknown = static_cast<int>(8 * rows.width()); unknown > 0; unknown -= kPivotBits) {
    const int bits = std::min(unknown, kPivotBits);
    launch(launcher, "select", narrow, rows.count * chunks.count, kReadThreads, 0,
           PivotArguments{.chunks = chunks,
                          .pivots = state.at<Pivot>(kPivots),
                          .totals = state.at(kTotals),
                          .bins = state.at(kBins),
                          .rank = rank,
                          .shift = unknown - bits,
                          .bits = bits});
  }
  tiling.run(target.indices()
                 ? PassKind{rows.dtype, Role::sides, Source::implied, true, target.index_bytes}
                 : PassKind{rows.dtype, Role::sides, Source::none, false, rows.width()},
             {.words = rows.data,
              .out_words = target.data,
              .totals = state.at(kTotals),
              .pivots = state.at<Pivot>(kPivots),
              .links = state.at(kLinks),
              .ticket = state.at<uint32_t>(kTicket),
              .first = target.first,
              .totals_per_row = kSides});
}

}  // namespace wootz::cuda::sort
