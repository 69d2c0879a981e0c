// A row stage takes a block of rows through all of its passes, and then the next block.

#include <bit>

#include "core/shape.h"
#include "cpu/stages.h"
#include "cpu/terms.h"

namespace wootz::cpu {
namespace {

// Long blocks spread the fixed cost of a pass, and short ones stay nearer in the cache.
constexpr int64_t kBlock = 3 << 12;
// In Traffic's units. A stage with less work than two tasks stays on one thread.
constexpr int64_t kTaskWork = 3 << 14;
constexpr int64_t kFoldCost = 1;  // Like a link, a fold stores nothing.
// In elements. The last writes of a task overlap with nothing.
constexpr int64_t kStreamingTask = 1 << 17;
constexpr int64_t kMaxTasks = 256;
// Fetching a longer row ahead crowds the block out of the near caches, which pays only if the row
// would come from memory.
constexpr int64_t kMaxLookahead = 1 << 16;
// A smaller stage is likely to find its inputs near.
constexpr int64_t kMinFetched = 1 << 17;

using Pass = RowStage::Pass;
using Source = RowStage::Source;

// A stage's passes, lowered.
struct Schedule {
  Schedule(const Stage& stage, const RowStage& work);

  int64_t row_bytes(int value) const {
    const RowStage::Value& each = work.values[value];
    return (each.per_row ? 1 : length) * static_cast<int64_t>(size_of(each.dtype));
  }

  struct Lowered {
    Lowered() {}  // NOLINT(modernize-use-equals-default): must not zero the storage
    std::optional<RangeMap> map;
    std::optional<Terms> terms;
    int first_write = -1;  // If its outputs go around the cache, the first's number among those.
  };

  const Stage& stage;
  const RowStage& work;
  const int64_t rows;
  const int64_t length;
  int64_t block = 0;  // In rows.
  int64_t grain = 0;  // The rows of a task.
  std::vector<Lowered> passes;
  SmallVector<int, 4> dense_inputs;  // Those that are worth fetching ahead.
  int writes = 0;
  int64_t cost = 0;      // Of an element, in Traffic's units.
  int64_t segments = 1;  // The most that a fold cuts a row into.

 private:
  void divide_rows();
  bool is_read(int value) const;
  void note_dense_inputs(const Pass& pass);
};

Schedule::Schedule(const Stage& stage, const RowStage& work)
    : stage(stage),
      work(work),
      rows(stage.shape[0]),
      length(stage.shape[1]),
      passes(work.passes.size()) {
  int64_t bytes = 0;
  for (const Pass& pass : work.passes) note_dense_inputs(pass);
  for (const int input : dense_inputs) bytes += rows * length * size_of(stage.inputs[input].dtype);
  for (const Operand& output : stage.outputs) bytes += output.buffer->bytes;

  bool maps = false;  // Folds alone leave no time to fetch in.
  for (size_t i = 0; i < passes.size(); ++i) {
    const Pass& pass = work.passes[i];
    Lowered& lowered = passes[i];
    const RangeMap* map = nullptr;
    if (pass.reduce) {
      map = lowered.terms.emplace(pass.shape, pass.inputs, pass.program, *pass.reduce, length, true)
                .map();
      segments = std::max(segments, ceil_div(length, lowered.terms->segment()));
      cost += kFoldCost;
    } else {
      bool around = !pass.per_row && bytes > kCachedBytes;
      for (int j = 0; around && j < std::ssize(pass.outputs); ++j) {
        around = !is_read(pass.first_value + j);
      }
      if (around) {
        lowered.first_write = writes;
        writes += static_cast<int>(pass.outputs.size());
      }
      map = &lowered.map.emplace(
          Loop{pass.shape, pass.inputs, pass.outputs, true, pass.per_row ? 1 : length},
          pass.program);
    }
    if (map == nullptr || pass.per_row) continue;
    cost += map->cost();
    maps = true;
  }
  const bool crowds = length > kMaxLookahead && bytes <= kCachedBytes;
  if (!maps || rows * length <= kMinFetched || crowds) dense_inputs.clear();
  divide_rows();
}

void Schedule::divide_rows() {
  const int64_t least = writes > 0 ? kStreamingTask : kTaskWork / cost;
  const int64_t tasks =
      std::bit_floor<uint64_t>(std::clamp<int64_t>(rows * length / least, 1, kMaxTasks));
  grain = ceil_div(rows, length >= least ? kMaxTasks : tasks);  // A long row is a task itself.
  const bool reads_again = cost > kFoldCost;
  // A power of two, so that blocks start on cache lines and narrow passes have no tails.
  block = std::bit_floor<uint64_t>(std::max<int64_t>(1, (reads_again ? 1 : 4) * kBlock / length));
  if (grain > 4 * block) grain = ceil_div(grain, block) * block;
  block = std::min(block, grain);
}

bool Schedule::is_read(int value) const {
  return work.values[value].output < 0 || std::ranges::any_of(work.passes, [&](const Pass& pass) {
           return std::ranges::any_of(pass.sources, [&](const Source& source) {
             return source.kind == Source::value && source.index == value;
           });
         });
}

void Schedule::note_dense_inputs(const Pass& pass) {
  for (size_t i = 0; !pass.per_row && i < pass.inputs.size(); ++i) {
    const auto [kind, index] = pass.sources[i];
    if (kind == Source::input && is_row_major(pass.shape, pass.inputs[i].strides) &&
        std::ranges::count(dense_inputs, index) == 0) {
      dense_inputs.push_back(index);
    }
  }
}

// One thread's runners, and its block of each value that is not stored.
class Worker {
 public:
  explicit Worker(const Schedule& schedule)
      : schedule_(schedule),
        passes_(schedule.passes.size()),
        traffic_(schedule.cost, schedule.dense_inputs.size(), schedule.writes) {
    const auto lines = [](int64_t bytes) { return ceil_div(bytes, 64) * 64; };
    // First come a fold's partial results, and its results before their cast.
    int64_t bytes = lines(schedule.block * (schedule.segments + 1) * sizeof(uint64_t));
    const bool busy = schedule.writes > 0 || !schedule.dense_inputs.empty();
    for (size_t i = 0; i < passes_.size(); ++i) {
      const Pass& pass = schedule.work.passes[i];
      const Schedule::Lowered& lowered = schedule.passes[i];
      Traffic* traffic = busy && !pass.per_row ? &traffic_ : nullptr;
      Runner& runner = passes_[i];
      if (lowered.terms) {
        connect(runner.terms.emplace(*lowered.terms, traffic), pass, Source::input);
      } else if (lowered.map) {
        connect(runner.map.emplace(*lowered.map, traffic), pass, Source::input);
        const int64_t unit = lowered.map->block();
        if (lowered.first_write >= 0) runner.piece = ceil_div(kBlock, unit) * unit;
      }
      for (const Operand& output : pass.outputs) {
        const int value = static_cast<int>(offsets_.size());
        const int64_t pieces = 2 * runner.piece * static_cast<int64_t>(size_of(output.dtype));
        offsets_.push_back(bytes);
        bytes += lines(schedule.work.values[value].output < 0
                           ? schedule.block * schedule.row_bytes(value)
                           : pieces);
      }
    }
    scratch_ = allocate_host(bytes);
  }

  void run(int64_t first, int64_t last) {
    for (first_ = first; first_ < last; first_ += schedule_.block) {
      const int64_t end = std::min(last, first_ + schedule_.block);
      look_at(end, std::min(schedule_.rows, end + schedule_.block));
      for (size_t i = 0; i < passes_.size(); ++i) {
        Runner& runner = passes_[i];
        const Pass& pass = schedule_.work.passes[i];
        const Schedule::Lowered& lowered = schedule_.passes[i];
        if (runner.terms && lowered.terms) {
          fold(*runner.terms, pass, *lowered.terms, end);
        } else if (runner.map && lowered.first_write < 0) {
          map(*runner.map, pass, end);
        } else if (runner.map) {
          map_around_cache(*runner.map, i, end);
        }
      }
    }
    traffic_.finish();
  }

 private:
  // Where a value's row 0 is, or would be if the scratch memory went back that far.
  std::byte* origin(int value) const {
    const int output = schedule_.work.values[value].output;
    if (output >= 0) return schedule_.stage.outputs[output].data;
    return scratch_.data() + offsets_[value] - first_ * schedule_.row_bytes(value);
  }

  template <class Reader>
  void connect(Reader& runner, const Pass& pass, Source::Kind wanted) const {
    for (size_t i = 0; i < pass.sources.size(); ++i) {
      const auto [kind, index] = pass.sources[i];
      if (kind != wanted) continue;
      runner.set_input(i,
                       kind == Source::value ? origin(index) : schedule_.stage.inputs[index].data);
    }
  }

  void look_at(int64_t first, int64_t last) {
    for (size_t i = 0; i < schedule_.dense_inputs.size(); ++i) {
      const Operand& input = schedule_.stage.inputs[schedule_.dense_inputs[i]];
      const auto size = static_cast<int64_t>(size_of(input.dtype));
      traffic_.read(i, input.data + first * schedule_.length * size,
                    (last - first) * schedule_.length, size);
    }
  }

  void map(RangeMap::Runner& runner, const Pass& pass, int64_t end) const {
    connect(runner, pass, Source::value);
    for (int i = 0; i < std::ssize(pass.outputs); ++i) {
      runner.set_output(i, origin(pass.first_value + i));
    }
    const int64_t unit = pass.per_row ? 1 : schedule_.length;
    runner.store_range(first_ * unit, end * unit);
  }

  // Each output has room for two pieces: one is computed while the traffic writes the other.
  void map_around_cache(RangeMap::Runner& runner, size_t index, int64_t end) {
    const Pass& pass = schedule_.work.passes[index];
    const int64_t piece = passes_[index].piece;
    connect(runner, pass, Source::value);
    for (int64_t at = first_ * schedule_.length; at < end * schedule_.length; at += piece) {
      const int64_t count = std::min(piece, end * schedule_.length - at);
      const int64_t start = passes_[index].pieces++ % 2 * piece;
      const auto size = [&](int i) { return static_cast<int64_t>(size_of(pass.outputs[i].dtype)); };
      const auto room = [&](int i) {
        return scratch_.data() + offsets_[pass.first_value + i] + start * size(i);
      };
      for (int i = 0; i < std::ssize(pass.outputs); ++i) {
        runner.set_output(i, room(i) - at * size(i));
      }
      runner.store_range(at, at + count);
      for (int i = 0; i < std::ssize(pass.outputs); ++i) {
        traffic_.write(schedule_.passes[index].first_write + i,
                       origin(pass.first_value + i) + at * size(i), room(i), count, size(i));
      }
    }
  }

  void fold(Terms::Reader& terms, const Pass& pass, const Terms& lowered, int64_t end) {
    connect(terms, pass, Source::value);
    const int64_t segments = ceil_div(schedule_.length, lowered.segment());
    const int64_t count = end - first_;
    const Dtype from = lowered.dtype();
    const Dtype to = pass.outputs[0].dtype;
    std::byte* out = origin(pass.first_value) + first_ * size_of(to);
    std::byte* totals = from == to ? out : scratch_.data();
    std::byte* partials = segments == 1 ? totals : scratch_.data() + count * sizeof(uint64_t);
    terms.fold_rows(first_ * segments, end * segments, partials);
    if (segments > 1) lowered.folds().rows(totals, partials, count, segments);
    if (from != to) convert(totals, from, out, to, count);
    traffic_.advance(count * schedule_.length * kFoldCost);
  }

  struct Runner {
    Runner() {}  // NOLINT(modernize-use-equals-default): must not zero the storage
    std::optional<RangeMap::Runner> map;
    std::optional<Terms::Reader> terms;
    int64_t piece = 0;   // The elements that it computes at once, if they go around the cache,
    int64_t pieces = 0;  // and how often it has.
  };

  const Schedule& schedule_;
  std::vector<Runner> passes_;
  SmallVector<int64_t, 8> offsets_;
  Memory scratch_;
  Traffic traffic_;
  int64_t first_ = 0;  // The block's first row.
};

}  // namespace

void run(const Stage& stage, const RowStage& rows) {
  const Schedule schedule(stage, rows);
  const int64_t grain = schedule.grain;
  for_each_task<Worker>(schedule, ceil_div(schedule.rows, grain),
                        [&](Worker& worker, int64_t task) {
                          worker.run(task * grain, std::min(schedule.rows, (task + 1) * grain));
                        });
}

}  // namespace wootz::cpu
