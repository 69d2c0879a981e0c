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

/// The tiles of all passes over some rows.
class Tiling {
 public:
  Tiling(Launcher& launcher, const Rows& rows, const Target& target)
      : launcher_(launcher), rows_(rows), index_bytes_(target.index_bytes) {
    const size_t bytes = rows.width() + index_bytes_;
    threads_ = 512;
    items_ = bytes <= 8 && rows.width() < 8 ? 16 : 8;
    const size_t static_bytes = 2 * kDigits * sizeof(uint64_t);
    if (shared_bytes(bytes, kDigits) + static_bytes > launcher.limits().shared_bytes_per_block) {
      threads_ = kDigits;
    }
    tiles_ = ceil_div(rows.length, int64_t{threads_} * items_);
    count_bytes_ = tiles_ * threads_ * items_ < int64_t{1} << 30 ? 4 : 8;
  }

  size_t count_bytes() const { return count_bytes_; }
  size_t link_bytes(int radix) const { return rows_.count * tiles_ * radix * count_bytes_; }

  void run(const PassKind& kind, PassArguments arguments) const {
    arguments.length = rows_.length;
    arguments.tiles = static_cast<uint32_t>(tiles_);
    const size_t carried = kind.source == Source::loaded    ? index_bytes_
                           : kind.source == Source::implied ? sizeof(uint16_t)
                                                            : 0;
    launch(launcher_, "radix",
           fmt::format("Pass<{}, Role({}), Source({}), {}, {}, {}, {}, {}, {}>",
                       order_name(kind.input), static_cast<int>(kind.role),
                       static_cast<int>(kind.source), kind.pack, word_name(kind.out_bytes),
                       word_name(std::max(index_bytes_, sizeof(uint32_t))), word_name(count_bytes_),
                       threads_, items_),
           rows_.count * tiles_, threads_,
           shared_bytes(size_of(kind.input) + carried, kind.role == Role::sides ? kSides : kDigits),
           arguments);
  }

 private:
  size_t shared_bytes(size_t element_bytes, int radix) const {
    return element_bytes * threads_ * items_ + sizeof(uint32_t) * radix * (threads_ / kWarp);
  }

  Launcher& launcher_;
  const Rows& rows_;
  size_t index_bytes_;
  int threads_;
  int items_;
  int64_t tiles_;
  size_t count_bytes_;
};

/// The pass of an argsort after `previous`, which leaves `key_bits` of the key. The key is stored
/// in the narrowest word that holds them, and joins its position once both fit in 32 bits.
PassKind next_argsort_pass(Dtype input, Source source, size_t key_bits, const Rows& rows,
                           const Target& target) {
  if (source == Source::none) return {input, Role::keys, source, false, sizeof(uint32_t)};
  const size_t position_bits = std::bit_width(static_cast<uint64_t>(rows.length - 1));
  if (key_bits == 0) return {input, Role::keys, source, true, target.index_bytes};
  if (key_bits + position_bits <= 32) return {input, Role::keys, source, true, sizeof(uint32_t)};
  return {input, Role::keys, source, false, size_of(unsigned_dtype(key_bits))};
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
      kind = next_argsort_pass(kind.input, kind.source, left * kDigitBits, rows, target);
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
