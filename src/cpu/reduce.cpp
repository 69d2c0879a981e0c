#include <cstring>

#include "cpu/fold_types.h"
#include "cpu/interpreter.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace {

// The most values that one accumulator takes in turn. Folding in a tree bounds the rounding error.
constexpr int64_t kFanIn = 64;
constexpr int64_t kTaskElements = 1 << 16;

// How the tiles of [outer, length, inner] fall. A tile holds whole reductions, or else the tiles
// of one outer index form `rows` rows of `columns`, and a task folds a segment of one column.
struct Split {
  Split(const Tiling& tiling, const ReduceStage& work)
      : tile(tiling.tile()), whole(tiling.block >= work.length * work.inner) {
    if (whole) return;
    const int64_t per_outer = tiling.items / work.outer;
    columns = tiling.block >= work.inner ? 1 : per_outer / work.length;
    rows = per_outer / columns;
    segments = ceil_div(rows, kFanIn);
  }

  int64_t tile;
  bool whole;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t segments = 1;
};

// The row-major position of an item's first element.
int64_t position_of(const Tiling& tiling, int64_t item) {
  const int64_t chunks = ceil_div(tiling.shape[tiling.axis], tiling.chunk);
  return (item / chunks * tiling.shape[tiling.axis] + item % chunks * tiling.chunk) * tiling.block;
}

// Each accumulator writes partial results, [outer, segments, inner], and then merges them.
// `whole` takes complete reductions. `segment` takes `tiles` tiles, `step` items apart.
template <class Accumulator>
void accumulate(const TileProgram& program, const ReduceStage& work, const Split& split,
                Accumulator& accumulator) {
  const Tiling& tiling = program.tiling;
  const int64_t pieces = split.whole ? tiling.items : work.outer * split.segments * split.columns;
  const int64_t grain = ceil_div(kTaskElements, split.tile * std::min(split.rows, kFanIn));
  interpret_in_parallel(program, ceil_div(pieces, grain), [&](Interpreter& each, int64_t task) {
    for (int64_t piece = task * grain; piece < std::min(pieces, (task + 1) * grain); ++piece) {
      if (split.whole) {
        accumulator.whole(each.evaluate(piece), position_of(tiling, piece) / work.length);
        continue;
      }
      const int64_t partial = piece / split.columns;
      const int64_t row = partial % split.segments * kFanIn;
      const int64_t item =
          (partial / split.segments * split.rows + row) * split.columns + piece % split.columns;
      accumulator.segment(each, item, split.columns, std::min(kFanIn, split.rows - row),
                          partial * work.inner + position_of(tiling, item) % work.inner);
    }
  });
}

class Values {
 public:
  Values(const Stage& stage, const ReduceStage& work, Dtype dtype, int64_t segments)
      : work_(work),
        output_(stage.outputs[0]),
        dtype_(dtype),
        size_(size_of(dtype)),
        fold_(fold_for(work.reduce.op, dtype)),
        segments_(segments) {
    if (segments > 1 || dtype != output_.dtype) {
      scratch_ = allocate_host(work.outer * segments * work.inner * size_);
      partials_ = scratch_.data();
    }
  }

  void whole(Interpreter::Tile tile, int64_t out) const {
    fold_(partials_ + out * size_, tile.data, tile.count / (work_.length * work_.inner),
          work_.length, work_.inner);
  }

  // Tiles are combined element by element, and the result folded once.
  void segment(Interpreter& each, int64_t item, int64_t step, int64_t tiles, int64_t out) const {
    const Kernel combine = kernel_for(work_.reduce.op, dtype_);
    alignas(64) std::byte sums[kTileBytes];
    Interpreter::Tile total = each.evaluate(item);
    if (tiles > 1) {
      total.data = static_cast<std::byte*>(std::memcpy(sums, total.data, total.count * size_));
    }
    for (int64_t i = 1; i < tiles; ++i) {
      const Interpreter::Tile tile = each.evaluate(item + i * step);
      const int64_t shared = std::min(tile.count, total.count);
      const void* args[] = {sums, tile.data};
      combine(sums, args, 0, shared);
      if (tile.count == shared) continue;
      std::memcpy(sums + shared * size_, tile.data + shared * size_, (tile.count - shared) * size_);
      total.count = tile.count;
    }
    const int64_t width = std::min(total.count, work_.inner);
    fold_(partials_ + out * size_, total.data, 1, total.count / width, width);
  }

  void merge() {
    const size_t line = work_.inner * size_;
    while (segments_ > 1) {
      const int64_t groups = ceil_div(segments_, kFanIn);
      Memory merged = allocate_host(work_.outer * groups * line);
      const int64_t grain = ceil_div(kTaskElements, std::min(segments_, kFanIn) * work_.inner);
      parallel_ranges(work_.outer * groups, grain, [&](int64_t begin, int64_t end, int /*thread*/) {
        for (int64_t group = begin; group < end; ++group) {
          const int64_t first = group % groups * kFanIn;
          fold_(merged.data() + group * line,
                partials_ + (group / groups * segments_ + first) * line, 1,
                std::min(kFanIn, segments_ - first), work_.inner);
        }
      });
      scratch_ = std::move(merged);
      partials_ = scratch_.data();
      segments_ = groups;
    }
    if (partials_ == output_.data) return;
    convert(partials_, dtype_, output_.data, output_.dtype, work_.outer * work_.inner);
  }

 private:
  const ReduceStage& work_;
  const Operand& output_;
  Dtype dtype_;
  size_t size_;
  Fold fold_;
  int64_t segments_;
  Memory scratch_;
  std::byte* partials_ = output_.data;
};

// Finds where the first extreme, or the first NaN, is.
template <class Formula, class T>
class Positions {
 public:
  Positions(const Tiling& tiling, const ReduceStage& work, int64_t segments)
      : tiling_(tiling),
        work_(work),
        fold_(fold_for(work.reduce.op, dtype_of<T>())),
        segments_(segments),
        values_(allocate_host(work.outer * segments * work.inner * sizeof(T))),
        positions_(allocate_host(work.outer * segments * work.inner * sizeof(uint64_t))) {}

  void whole(Interpreter::Tile tile, int64_t out) const {
    const int64_t block = work_.length * work_.inner;
    for (int64_t done = 0; done < tile.count; done += block, out += work_.inner) {
      scan(reinterpret_cast<const T*>(tile.data) + done, block, 0, true, out);
    }
  }

  void segment(Interpreter& each, int64_t item, int64_t step, int64_t tiles, int64_t out) const {
    for (int64_t i = 0; i < tiles; ++i, item += step) {
      const Interpreter::Tile tile = each.evaluate(item);
      scan(reinterpret_cast<const T*>(tile.data), tile.count,
           position_of(tiling_, item) / work_.inner % work_.length, i == 0, out);
    }
  }

  void merge(const Operand& output) const {
    T* values = values_.data<T>();
    auto* positions = positions_.data<uint64_t>();
    for (int64_t o = 0; segments_ > 1 && o < work_.outer; ++o) {
      for (int64_t segment = 0; segment < segments_; ++segment) {
        for (int64_t i = 0; i < work_.inner; ++i) {
          const int64_t from = (o * segments_ + segment) * work_.inner + i;
          const int64_t to = o * work_.inner + i;
          if (segment > 0 && !beats(values[from], values[to])) continue;
          values[to] = values[from];
          positions[to] = positions[from];
        }
      }
    }
    convert(positions, uint64, output.data, output.dtype, work_.outer * work_.inner);
  }

 private:
  static bool is_nan(T x) { return scalar::apply<scalar::IsNan>(x); }
  static bool beats(T x, T best) {
    using Order = scalar::If<scalar::kIs<Formula, scalar::Minimum>, scalar::Less, scalar::Greater>;
    return scalar::apply<Order>(x, best) | (is_nan(x) & !is_nan(best));
  }

  // Takes lines of the inner axis, the first of which is at `position` along the reduced one.
  void scan(const T* in, int64_t count, uint64_t position, bool first, int64_t out) const {
    T* best = values_.data<T>() + out;
    uint64_t* where = positions_.data<uint64_t>() + out;
    if (work_.inner == 1) {
      T extreme;
      fold_(&extreme, in, 1, count, 1);
      if (!first && !beats(extreme, *best)) return;
      *best = extreme;
      const T* found = is_nan(extreme) ? std::find_if(in, in + count, is_nan)
                                       : std::find(in, in + count, extreme);
      *where = position + (found - in);
      return;
    }
    const int64_t width = std::min(count, work_.inner);
    if (first) {
      std::copy_n(in, width, best);
      std::fill_n(where, width, position);
    }
    for (const T* end = in + count; in != end; in += width, ++position) {
      for (int64_t i = 0; i < width; ++i) {
        if (!beats(in[i], best[i])) continue;
        best[i] = in[i];
        where[i] = position;
      }
    }
  }

  const Tiling& tiling_;
  const ReduceStage& work_;
  Fold fold_;
  int64_t segments_;
  Memory values_;
  Memory positions_;
};

}  // namespace

void run(const Stage& stage, const ReduceStage& reduce) {
  const TileProgram program(stage, reduce.program, false);
  const Split split(program.tiling, reduce);
  const Dtype dtype = reduce.program.code[reduce.program.results[0]].dtype;
  if (!reduce.reduce.position) {
    Values values(stage, reduce, dtype, split.segments);
    accumulate(program, reduce, split, values);
    return values.merge();
  }
  visit_fold(reduce.reduce.op, dtype, [&]<class Formula, class T>(Formula, T) {
    if constexpr (scalar::kIs<Formula, scalar::Minimum, scalar::Maximum>) {
      Positions<Formula, T> positions(program.tiling, reduce, split.segments);
      accumulate(program, reduce, split, positions);
      positions.merge(stage.outputs[0]);
    }
  });
}

}  // namespace wootz::cpu
