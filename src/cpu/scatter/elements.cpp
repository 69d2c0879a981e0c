#include <bit>

#include "core/threads.h"
#include "cpu/scatter/strategies.h"
#include "cpu/scatter/tiles.h"

// A group is a run of planes (values of the outer axis), which no other group's updates touch. Its
// updates are cut into pieces, each with private bins, and its target into windows. Groups and
// pieces fix the order of the arithmetic, so they depend on the shape alone. A window's task reads
// all the piece's indices and keeps its own, in order, so the number of windows changes no bit.
namespace wootz::cpu::scatter {
namespace {

constexpr int64_t kTaskUpdates = 1 << 14;
constexpr int64_t kMaxPieces = 64;
constexpr int64_t kMaxWindows = 16;
// A piece pays for clearing and merging its bins from this many updates to each bin. The first few
// pieces pay sooner, since without them several threads must all read every index.
constexpr int64_t kUpdatesPerBin = 64;
constexpr int64_t kFirstPieces = 8;
constexpr int64_t kUpdatesPerFirstBin = 4;
// Folding into fewer slots than this costs no more than skipping another window's updates.
constexpr int64_t kMinWindow = 1 << 15;
// With more slots than this to each update, a hash table is cheaper than a bin for every slot.
constexpr int64_t kSlotsPerUpdate = 6;

// Numbers the slots of a window in the order of their first update.
class SlotNumbers {
 public:
  explicit SlotNumbers(int64_t capacity)
      : shift_(63 - std::bit_width(static_cast<uint64_t>(capacity))),
        mask_(~uint64_t{0} >> shift_),
        memory_(allocate_host((mask_ + 1 + capacity) * sizeof(uint32_t))),
        table_(memory_.data<uint32_t>()),
        slots_(table_ + mask_ + 1) {
    std::fill(table_, slots_, kFree);
  }

  void look_up(const uint32_t* slots, int64_t length, uint32_t* numbers) {
    for (int64_t k = 0; k < length; ++k) __builtin_prefetch(table_ + home(slots[k]));
    for (int64_t k = 0; k < length; ++k) {
      uint64_t at = home(slots[k]);
      while (table_[at] != kFree && slots_[table_[at]] != slots[k]) at = (at + 1) & mask_;
      if (table_[at] == kFree) {
        table_[at] = size_;
        slots_[size_++] = slots[k];
      }
      numbers[k] = table_[at];
    }
  }

  const uint32_t* slots() const { return slots_; }
  int64_t size() const { return size_; }

 private:
  static constexpr uint32_t kFree = ~uint32_t{0};

  uint64_t home(uint32_t slot) const { return slot * 0x9E3779B97F4A7C15U >> shift_; }

  int shift_;
  uint64_t mask_;
  Memory memory_;
  uint32_t* table_;
  uint32_t* slots_;
  int64_t size_ = 0;
};

class ElementScatter {
 public:
  explicit ElementScatter(const Operands& operands)
      : in_(operands),
        loops_(loops_for(in_.scatter.combine, in_.dtype)),
        plane_updates_(in_.count * in_.inner),
        plane_slots_(in_.slots * in_.inner),
        planes_(std::min(in_.outer, ceil_div(kTaskUpdates, plane_updates_))),
        groups_(ceil_div(in_.outer, planes_)),
        pieces_(choose_pieces()),
        windows_(choose_windows()) {}

  void run() const {
    if (pieces_ > 1) return run_pieces();
    parallel_for(groups_ * windows_, [this](int64_t task, int) {
      const Range window = slots_of(task / windows_).part(task % windows_, windows_);
      if (window.size() == 0) return;
      const Range positions = {window.begin / plane_slots_ * plane_updates_,
                               ceil_div(window.end, plane_slots_) * plane_updates_};
      if (!loops_.wide) {
        read_tiles(in_, positions, window,
                   [&](Tile tile) { loops_.combine(target(window), tile); });
      } else if (plane_slots_ > kSlotsPerUpdate * plane_updates_) {
        fold_sparse(positions, window);
      } else {
        const Memory bins = allocate_host(window.size() * loops_.state_size);
        fill_bins(bins.data(), positions, window);
        loops_.finish(target(window), bins.data(), window.size());
      }
    });
  }

 private:
  int64_t choose_pieces() const {
    const int64_t per_bin = plane_updates_ / plane_slots_;
    const int64_t first = std::min(ceil_div(per_bin - 1, kUpdatesPerFirstBin), kFirstPieces);
    const int64_t affordable = std::max(first, per_bin / kUpdatesPerBin);
    const int64_t pieces =
        std::min({plane_updates_ / kTaskUpdates, kMaxPieces / groups_, affordable});
    return std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(pieces, 1)));
  }

  int64_t choose_windows() const {
    const int64_t useful =
        std::min({ceil_div(thread_count(), groups_ * pieces_), kMaxWindows,
                  plane_updates_ / pieces_ / kTaskUpdates, plane_slots_ / kMinWindow});
    return std::max(useful, ceil_div(planes_ * plane_slots_, kMaxWindow));
  }

  Range slots_of(int64_t group) const {
    return {group * planes_ * plane_slots_,
            std::min(in_.outer, (group + 1) * planes_) * plane_slots_};
  }

  std::byte* target(Range window) const { return in_.target + window.begin * in_.size; }

  void fill_bins(std::byte* bins, Range positions, Range window) const {
    loops_.clear(bins, window.size());
    read_tiles(in_, positions, window, [&](Tile tile) { loops_.accumulate(bins, tile); });
  }

  void fold_sparse(Range positions, Range window) const {
    int64_t capacity = windows_ > 1 ? 0 : positions.size();
    if (windows_ > 1)
      read_tiles(in_, positions, window, [&](Tile tile) { capacity += tile.length; });
    capacity = std::min(capacity, window.size());
    SlotNumbers numbers(capacity);
    const Memory states = allocate_host(capacity * loops_.state_size);
    read_tiles(in_, positions, window, [&](Tile tile) {
      uint32_t found[kTileLength];
      const int64_t known = numbers.size();
      numbers.look_up(tile.slots, tile.length, found);
      loops_.clear(states.data() + known * loops_.state_size, numbers.size() - known);
      loops_.accumulate(states.data(), {found, tile.values, tile.length, 0});
    });
    loops_.combine(target(window), {numbers.slots(), states.data(), numbers.size(), window.size()});
  }

  // Here each group is one plane.
  void run_pieces() const {
    // The padding keeps two pieces' bins out of one prefetched pair of cache lines.
    const int64_t pitch = ceil_div(plane_slots_ * loops_.state_size, 128) * 128 + 128;
    const Memory memory = allocate_host(groups_ * pieces_ * pitch);
    const auto bins = [&](int64_t group, int64_t piece, Range window) {
      return memory.data() + (group * pieces_ + piece) * pitch +
             (window.begin - group * plane_slots_) * loops_.state_size;
    };
    parallel_for(groups_ * pieces_ * windows_, [&](int64_t task, int) {
      const int64_t group = task / windows_ / pieces_;
      const int64_t piece = task / windows_ % pieces_;
      const Range positions = {group * plane_updates_, (group + 1) * plane_updates_};
      const Range window = slots_of(group).part(task % windows_, windows_);
      if (window.size() == 0) return;
      fill_bins(bins(group, piece, window), positions.part(piece, pieces_), window);
    });
    const int64_t parts = ceil_div(plane_slots_ * pieces_, 4 * kTaskUpdates);
    parallel_for(groups_ * parts, [&](int64_t task, int) {
      const int64_t group = task / parts;
      const Range window = slots_of(group).part(task % parts, parts);
      for (int64_t piece = 1; piece < pieces_; ++piece) {
        loops_.merge(bins(group, 0, window), bins(group, piece, window), window.size());
      }
      loops_.finish(target(window), bins(group, 0, window), window.size());
    });
  }

  const Operands& in_;
  const Loops loops_;
  const int64_t plane_updates_;
  const int64_t plane_slots_;
  const int64_t planes_;  // In a group.
  const int64_t groups_;
  const int64_t pieces_;
  const int64_t windows_;
};

}  // namespace

void scatter_elements(const Operands& operands) { ElementScatter(operands).run(); }

}  // namespace wootz::cpu::scatter
