#pragma once

#include "cuda/device/scatter_reader.cuh"

// Folds rows of updates that are sorted by key, in an order that only the keys decide. The rows of
// one key form a segment. It belongs to the group of threads in whose span it starts; later groups
// of the block hand over their share of it in shared memory, and later blocks in an earlier launch.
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

/// One block's piece of the sorted rows. A thread has `kColumns` columns of each row of its span.
template <class Key, class Order, int kColumns, class In>
class Piece {
 public:
  using Position = typename In::Position;
  using Value = typename In::Value;
  using Fold = typename In::Fold;
  using State = typename Fold::State;

  Piece(const In& in, const Segments& plan)
      : in_(in),
        plan_(plan),
        groups_(kSegmentThreads / plan.lanes),
        group_(threadIdx.x / plan.lanes),
        capacity_(groups_ * plan.span),
        piece_(blockIdx.x / plan.tiles),
        size_(smaller<Position>(capacity_, in.positions() - piece_ * capacity_)),
        begin_(smaller(size_, group_ * plan.span)),
        end_(smaller(size_, begin_ + plan.span)),
        column_(static_cast<Position>(blockIdx.x % plan.tiles) * plan.lanes * kColumns +
                threadIdx.x % plan.lanes) {}

  /// Sorts the keys, and folds the piece's share of a segment that began before it.
  void write_share() {
    stage(nullptr);
    auto* sorted_keys = static_cast<Key*>(plan_.sorted_keys) + piece_ * capacity_;
    if (blockIdx.x % plan_.tiles == 0) {
      for (int k = threadIdx.x; k < size_; k += kSegmentThreads) sorted_keys[k] = key(k);
    }
    if (key(0) != key(-1)) return;
    Row<State> total = empty();
    for (int first = begin_; first < end_ && key(first) == key(-1); first += kBatch) {
      Row<Value> values[kBatch];
      const auto wanted = [&](int k) { return k < end_ && key(k) == key(-1); };
      each<kBatch>([&](int k) { values[k] = load_update(first + k, wanted(first + k)); });
      each<kBatch>([&](int k) {
        if (wanted(first + k)) take(total, values[k]);
      });
    }
    hand_over(0, total);
    __syncthreads();
    if (group_ != 0) return;
    collect_spans(total, key(-1));
    each_column([&](int c, Position column) { share(piece_)[column] = total.at[c]; });
  }

  void assign() {
    stage(nullptr);
    for (int first = begin_; first < end_; first += kBatch) {
      Row<Value> values[kBatch];
      each<kBatch>([&](int k) { values[k] = load_update(first + k, closes(first + k)); });
      each<kBatch>([&](int k) {
        if (closes(first + k)) store(key(first + k), values[k]);
      });
    }
  }

  void fold() {
    stage(static_cast<const Key*>(plan_.sorted_keys));
    const Position handed_in = key(-1);         // `write_share` has folded its rows.
    const Position borrowed = key(begin_ - 1);  // An earlier group owns its segment.
    const auto wanted = [&](int k) { return k < end_ && key(k) != handed_in; };
    const auto finishes = [&](int k) { return closes(k) && key(k) != borrowed; };
    Row<State> total = empty();
    for (int first = begin_; first < end_; first += kBatch) {
      Row<Value> values[kBatch];
      Row<Value> targets[kBatch];
      each<kBatch>([&](int k) {
        values[k] = load_update(first + k, wanted(first + k));
        targets[k] = load_target(first + k, finishes(first + k));
      });
      each<kBatch>([&](int k) {
        const int row = first + k;
        if (!wanted(row)) return;
        take(total, values[k]);
        if (key(row) == borrowed && (key(row + 1) != borrowed || row + 1 == end_))
          hand_over(0, total);
        if (finishes(row)) finish(key(row), targets[k], total);
        if (key(row + 1) != key(row)) total = empty();
      });
    }

    const Position last = key(size_ - 1);
    Row<State> later = empty();
    bool found = false;
    if (last == key(size_) && last != handed_in) {
      const auto* sorted_keys = static_cast<const Key*>(plan_.sorted_keys);
      for (int64_t piece = piece_ + 1 + group_;
           piece * capacity_ < in_.positions() && sorted_keys[piece * capacity_] == last;
           piece += groups_) {
        each_column([&](int c, Position column) {
          later.at[c] = Fold::merge(later.at[c], share(piece)[column]);
        });
        found = true;
      }
      hand_over(1, later);
    }
    const int finders = __syncthreads_count(found) / plan_.lanes;

    const Position open = key(end_ - 1);
    if (begin_ == end_ || open != key(end_) || open == borrowed || open == in_.slots()) return;
    collect_spans(total, open);
    if (open == last) {
      for (int group = 0; group < finders; ++group) collect(total, 1, group);
    }
    finish(open, load_target(end_ - 1, true), total);
  }

 private:
  static constexpr int kBatch = sizeof(Value) * kColumns > 16 ? 2 : 4;

  template <class T>
  struct Row {
    T at[kColumns];
  };

  // The keys, from the row before the piece to the row after it; then where the updates are.
  static Position* staged_keys() {
    __shared__ Position keys[kMaxSegmentPiece / kColumns + 2];
    return keys + 1;
  }
  static Position* staged_offsets() {
    __shared__ Position offsets[kMaxSegmentPiece / kColumns];
    return offsets;
  }
  // What groups hand over: 0 for their own rows, 1 for the shares of later pieces.
  static State* handed(int kind, int column) {
    __shared__ State states[2][kColumns][kSegmentThreads];
    return states[kind][column];
  }

  template <class Body>
  void each_column(Body body) const {
    each<kColumns>([&](int c) {
      const Position column = column_ + c * plan_.lanes;
      if (column < static_cast<Position>(plan_.columns)) body(c, column);
    });
  }

  void stage(const Key* sorted_keys) const {
    for (int k = static_cast<int>(threadIdx.x) - 1; k <= size_; k += kSegmentThreads) {
      const Position row = piece_ * capacity_ + k;
      staged_keys()[k] = -1;
      if (row < 0 || row == in_.positions()) continue;
      const Position position = static_cast<const Order*>(plan_.order)[row];
      staged_keys()[k] =
          sorted_keys != nullptr ? sorted_keys[row] : static_cast<const Key*>(plan_.keys)[position];
      if (k >= 0 && k < size_) staged_offsets()[k] = in_.update_offset(position);
    }
    __syncthreads();
  }

  static Position key(int k) { return staged_keys()[k]; }

  // Whether row k is this thread's, and the last of a segment with a valid index.
  bool closes(int k) const { return k < end_ && key(k) != key(k + 1) && key(k) != in_.slots(); }

  Value* target_row(Position key) const {
    return in_.target() + key * static_cast<Position>(plan_.columns);
  }
  State* share(int64_t piece) const {
    return static_cast<State*>(plan_.shares) + piece * plan_.columns;
  }

  Row<Value> load_update(int k, bool wanted) const {
    Row<Value> row = {};
    if (!wanted) return row;
    const Value* from = in_.updates() + staged_offsets()[k];
    each_column([&](int c, Position column) {
      row.at[c] = from[column * static_cast<Position>(plan_.column_stride)];
    });
    return row;
  }

  Row<Value> load_target(int k, bool wanted) const {
    Row<Value> row = {};
    if (wanted)
      each_column([&](int c, Position column) { row.at[c] = target_row(key(k))[column]; });
    return row;
  }

  void store(Position key, const Row<Value>& row) const {
    each_column([&](int c, Position column) { target_row(key)[column] = row.at[c]; });
  }

  void finish(Position key, Row<Value> row, const Row<State>& total) const {
    each<kColumns>([&](int c) { row.at[c] = Fold::onto(row.at[c], total.at[c]); });
    store(key, row);
  }

  static Row<State> empty() {
    Row<State> row;
    each<kColumns>([&](int c) { row.at[c] = Fold::empty(); });
    return row;
  }

  static void take(Row<State>& total, const Row<Value>& row) {
    each<kColumns>([&](int c) { total.at[c] = Fold::merge(total.at[c], Fold::lift(row.at[c])); });
  }

  static void hand_over(int kind, const Row<State>& total) {
    each<kColumns>([&](int c) { handed(kind, c)[threadIdx.x] = total.at[c]; });
  }

  void collect(Row<State>& total, int kind, int group) const {
    const int thread = group * plan_.lanes + threadIdx.x % plan_.lanes;
    each<kColumns>([&](int c) { total.at[c] = Fold::merge(total.at[c], handed(kind, c)[thread]); });
  }

  // Adds what the later groups of the block hold of a segment.
  void collect_spans(Row<State>& total, Position segment) const {
    for (int group = group_ + 1; group * plan_.span < size_ && key(group * plan_.span) == segment;
         ++group) {
      collect(total, 0, group);
    }
  }

  const In& in_;
  const Segments& plan_;
  const int groups_;
  const int group_;
  const int capacity_;
  const Position piece_;
  const int size_;
  const int begin_;
  const int end_;
  const Position column_;
};

template <class Key, class Order, int kColumns, class In>
void write_shares(const In& in, const Segments& plan) {
  Piece<Key, Order, kColumns, In>(in, plan).write_share();
}

template <class Key, class Order, int kColumns, class In>
void fold_segments(const In& in, const Segments& plan) {
  Piece<Key, Order, kColumns, In> piece(in, plan);
  if constexpr (kIs<typename In::Formula, Assign>) {
    piece.assign();
  } else {
    piece.fold();
  }
}

}  // namespace wootz::cuda::scatter
