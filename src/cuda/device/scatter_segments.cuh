#pragma once

#include "cuda/device/scatter_reader.cuh"

// Folds rows of updates that are sorted by key, in an order that only the keys decide. The rows of
// one key form a segment. It belongs to the group of threads in whose span it starts; later groups
// of the block hand over their share of it in shared memory. A second launch joins the segments
// that cross from one block to the next.
// Here a position or slot of `In` stands for a whole row.
namespace wootz::cuda::scatter {

template <class Key, class In>
void write_keys(const In& in, const Segments& plan) {
  using Position = typename In::Position;
  constexpr int kBlock = kDirectThreads * kDirectItems;
  const Position begin = static_cast<Position>(blockIdx.x) * kBlock;
  const Position end = smaller(in.positions(), begin + kBlock);
  in.template for_each<kDirectThreads, kDirectItems>(
      begin, end, [&](Position position, Position slot, auto) {
        if (position < end) static_cast<Key*>(plan.keys)[position] = slot < 0 ? in.slots() : slot;
      });
}

/// A thread's `kColumns` columns of a block's tile. With `kPacked` they are adjacent, and aligned
/// in every row; otherwise they are a warp apart. Updates have the stride 1 unless there is one.
template <int kColumns, bool kPacked, class In>
class Columns {
 public:
  using Position = typename In::Position;
  using Fold = typename In::Fold;
  using Values = Pack<typename In::Value, kColumns>;
  using States = Pack<typename Fold::State, kColumns>;

  Columns(const In& in, const Segments& plan)
      : in_(in),
        plan_(plan),
        first_(static_cast<Position>(blockIdx.x % plan.tiles) * plan.lanes * kColumns +
               threadIdx.x % plan.lanes * (kPacked ? kColumns : 1)) {}

  template <class T>
  Pack<T, kColumns> load(const T* row, Position stride = 1) const {
    Pack<T, kColumns> pack = {};
    if constexpr (kPacked) {
      if (first_ < width()) pack = *reinterpret_cast<const Pack<T, kColumns>*>(row + first_);
    } else {
      row += kColumns == 1 ? first_ * stride : first_;
      each_inside([&](int c) { pack.at[c] = row[c * kWarp]; });
    }
    return pack;
  }

  template <class T>
  void store(T* row, const Pack<T, kColumns>& pack) const {
    if constexpr (kPacked) {
      if (first_ < width()) *reinterpret_cast<Pack<T, kColumns>*>(row + first_) = pack;
    } else {
      row += first_;
      each_inside([&](int c) { row[c * kWarp] = pack.at[c]; });
    }
  }

  typename In::Value* target(Position key) const { return in_.target() + key * width(); }

  /// The fold of a piece's first segment (side 0) or last (side 1).
  typename Fold::State* edge(int side, int64_t piece) const {
    return static_cast<typename Fold::State*>(plan_.edge_folds) +
           (side * plan_.pieces + piece) * plan_.columns;
  }

  void finish(Position key, Values row, const States& total) const {
    each<kColumns>([&](int c) { row.at[c] = Fold::onto(row.at[c], total.at[c]); });
    store(target(key), row);
  }

  static States empty() {
    States total;
    each<kColumns>([&](int c) { total.at[c] = Fold::empty(); });
    return total;
  }

  static void merge(States& total, const States& later) {
    each<kColumns>([&](int c) { total.at[c] = Fold::merge(total.at[c], later.at[c]); });
  }

  /// Where a group of the block leaves its fold of these columns for another.
  States& handed(int group) const {
    __shared__ States states[kSegmentThreads];
    return states[group * plan_.lanes + threadIdx.x % plan_.lanes];
  }

 private:
  Position width() const { return plan_.columns; }

  template <class Body>
  void each_inside(Body body) const {
    each<kColumns>([&](int c) {
      if (c * kWarp < width() - first_) body(c);
    });
  }

  const In& in_;
  const Segments& plan_;
  const Position first_;
};

/// A block folds a piece of the sorted rows, and each group of threads a span of the piece.
template <class Key, class Order, int kColumns, bool kPacked, class In>
void fold_segments(const In& in, const Segments& plan) {
  using Position = typename In::Position;
  using Mine = Columns<kColumns, kPacked, In>;
  constexpr int kBatch = sizeof(typename Mine::Values) > 16 ? 2 : 4;
  constexpr bool kAssigns = kIs<typename In::Formula, Assign>;
  const Mine mine(in, plan);
  const int group = threadIdx.x / plan.lanes;
  const int capacity = kSegmentThreads / plan.lanes * plan.span;
  const Position piece = blockIdx.x / plan.tiles;
  const int size = smaller<Position>(capacity, in.positions() - piece * capacity);
  const int begin = smaller(size, group * plan.span);
  const int end = smaller(size, begin + plan.span);

  // The keys run from the row before the piece to the row after it.
  __shared__ Position staged_keys[kMaxSegmentPiece / kColumns + 2];
  __shared__ Position offsets[kMaxSegmentPiece / kColumns];
  Position* keys = staged_keys + 1;
  for (int k = static_cast<int>(threadIdx.x) - 1; k <= size; k += kSegmentThreads) {
    const Position row = piece * capacity + k;
    keys[k] = -1;
    if (row < 0 || row == in.positions()) continue;
    const Position position = static_cast<const Order*>(plan.order)[row];
    keys[k] = static_cast<const Key*>(plan.keys)[position];
    if (k >= 0 && k < size) offsets[k] = in.update_offset(position);
  }
  __syncthreads();

  const Position borrowed = kAssigns ? -1 : keys[begin - 1];  // An earlier group owns its segment.
  auto total = Mine::empty();
  for (int first = begin; first < end; first += kBatch) {
    typename Mine::Values values[kBatch];
    typename Mine::Values targets[kBatch];
    Position key[kBatch + 1];
    each<kBatch + 1>([&](int k) { key[k] = keys[smaller(first + k, end)]; });
    const auto finishes = [&](int k) {
      return key[k] != key[k + 1] && key[k] != borrowed && key[k] != in.slots();
    };
    each<kBatch>([&](int k) {
      if (kAssigns ? finishes(k) : first + k < end) {
        values[k] = mine.load(in.updates() + offsets[first + k], plan.column_stride);
      }
      if (!kAssigns && finishes(k)) targets[k] = mine.load(mine.target(key[k]));
    });
    each<kBatch>([&](int k) {
      if constexpr (kAssigns) {
        if (finishes(k)) mine.store(mine.target(key[k]), values[k]);
      } else if (first + k < end) {
        each<kColumns>([&](int c) {
          total.at[c] = In::Fold::merge(total.at[c], In::Fold::lift(values[k].at[c]));
        });
        if (key[k] == key[k + 1]) return;
        if (key[k] == borrowed) mine.handed(group) = total;
        if (finishes(k)) mine.finish(key[k], targets[k], total);
        total = Mine::empty();
      }
    });
  }
  if constexpr (!kAssigns) {
    const Position last = keys[end - 1];
    const bool open = begin < end && last == keys[end];
    if (open && last == borrowed) mine.handed(group) = total;
    __syncthreads();
    const auto collect = [&](typename Mine::States total, Position segment) {
      for (int later = group + 1; later * plan.span < size && keys[later * plan.span] == segment;
           ++later) {
        Mine::merge(total, mine.handed(later));
      }
      return total;
    };
    if (group == 0 && keys[0] == borrowed)
      mine.store(mine.edge(0, piece), collect(mine.handed(0), borrowed));
    if (open && last != borrowed && last != in.slots()) {
      total = collect(total, last);
      if (last == keys[size]) {
        mine.store(mine.edge(1, piece), total);
      } else {
        mine.finish(last, mine.load(mine.target(last)), total);
      }
    }
    if (threadIdx.x == 0 && blockIdx.x % plan.tiles == 0) {
      const Position next = keys[size];
      plan.edge_keys[piece] = keys[0];
      plan.edge_keys[plan.pieces + piece] =
          next == keys[size - 1] && next != keys[-1] && next != in.slots() ? next : -1;
    }
  }
}

/// Finishes the segment that starts in a block's piece and ends in a later one, if there is one.
template <int kColumns, bool kPacked, class In>
void join_segments(const In& in, const Segments& plan) {
  using Mine = Columns<kColumns, kPacked, In>;
  constexpr int kBatch = sizeof(typename Mine::States) > 32 ? 2 : 4;
  const Mine mine(in, plan);
  const int group = threadIdx.x / plan.lanes;
  const int groups = kSegmentThreads / plan.lanes;
  const int64_t piece = blockIdx.x / plan.tiles;
  const int64_t key = plan.edge_keys[plan.pieces + piece];
  if (key < 0) return;

  const auto shares = [&](int64_t later) {
    return later < plan.pieces && plan.edge_keys[later] == key;
  };
  auto total = group == 0 ? mine.load(mine.edge(1, piece)) : Mine::empty();
  bool found = false;
  for (int64_t first = piece + 1 + group; shares(first); first += kBatch * groups) {
    typename Mine::States folds[kBatch];
    each<kBatch>([&](int k) {
      folds[k] =
          shares(first + k * groups) ? mine.load(mine.edge(0, first + k * groups)) : Mine::empty();
    });
    each<kBatch>([&](int k) { Mine::merge(total, folds[k]); });
    found = true;
  }
  mine.handed(group) = total;
  const int finders = __syncthreads_count(found) / plan.lanes;
  if (group != 0) return;
  for (int later = 1; later < finders; ++later) Mine::merge(total, mine.handed(later));
  mine.finish(key, mine.load(mine.target(key)), total);
}

}  // namespace wootz::cuda::scatter
