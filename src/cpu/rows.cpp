// A row stage takes a block of rows through all of its passes, and then the next block.

#include <bit>

#include "core/shape.h"
#include "cpu/stages.h"
#include "cpu/terms.h"

namespace wootz::cpu {
namespace {

// Long blocks spread the fixed cost of a pass, but a small stage needs enough of them to share out.
constexpr int64_t kMinBlock = 1 << 12;
constexpr int64_t kMaxBlock = 1 << 14;
constexpr int64_t kMinBlocks = 64;
constexpr int64_t kTaskElements = 1 << 13;
constexpr int64_t kMaxTasks = 256;
// Rows up to this length are fetched ahead. Longer ones would push the block out of the cache.
constexpr int64_t kMaxLookahead = 1 << 16;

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
    std::optional<Executable> map;
    std::optional<Terms> terms;
  };

  const Stage& stage;
  const RowStage& work;
  const int64_t rows;
  const int64_t length;
  const int64_t block;  // In rows.
  std::vector<Lowered> passes;
  SmallVector<int, 4> dense_inputs;  // Those that are worth fetching ahead.
  int64_t steps = 0;                 // How many loops each element goes through.
  int64_t segments = 1;              // The most that a fold cuts a row into.
  bool streams = false;

 private:
  bool is_read(int value) const;
  void note_dense_inputs(const Pass& pass);
};

// A power of two, so that blocks start on cache lines and narrow passes have no tails.
int64_t block_rows(int64_t rows, int64_t length) {
  const int64_t elements = std::clamp(rows * length / kMinBlocks, kMinBlock, kMaxBlock);
  return std::min<int64_t>(rows, std::bit_ceil<uint64_t>(ceil_div(elements, length)));
}

Schedule::Schedule(const Stage& stage, const RowStage& work)
    : stage(stage),
      work(work),
      rows(stage.shape[0]),
      length(stage.shape[1]),
      block(block_rows(rows, length)),
      passes(work.passes.size()) {
  int64_t bytes = 0;
  for (const Pass& pass : work.passes) note_dense_inputs(pass);
  for (const int input : dense_inputs) bytes += rows * length * size_of(stage.inputs[input].dtype);
  for (const Operand& output : stage.outputs) bytes += output.buffer->bytes;

  for (size_t i = 0; i < passes.size(); ++i) {
    const Pass& pass = work.passes[i];
    Lowered& lowered = passes[i];
    const int64_t unit = pass.per_row ? 1 : length;
    const Executable* executable = nullptr;
    if (pass.reduce) {
      const Op op = pass.reduce->op;
      executable = lowered.terms.emplace(pass.shape, pass.inputs, pass.program, op, length, true)
                       .executable();
      segments = std::max(segments, ceil_div(length, lowered.terms->segment()));
      ++steps;
    } else {
      bool around = !pass.per_row && bytes > kCachedBytes;
      for (int j = 0; around && j < std::ssize(pass.outputs); ++j) {
        around = !is_read(pass.first_value + j);
      }
      streams |= around;
      executable = &lowered.map.emplace(
          Loop{pass.shape, pass.inputs, pass.outputs, true, unit, block * unit, around},
          pass.program);
    }
    if (executable == nullptr || pass.per_row) continue;
    steps += executable->chain.links().empty() ? std::ssize(executable->tiles.steps) : 1;
  }
  if (steps == 1 || rows * length <= kMaxLookahead || length > kMaxLookahead) dense_inputs.clear();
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

// One thread's interpreters, and its block of each value that is not stored.
class Worker {
 public:
  explicit Worker(const Schedule& schedule) : schedule_(schedule), passes_(schedule.passes.size()) {
    const auto lines = [](int64_t bytes) { return ceil_div(bytes, 64) * 64; };
    // First come a fold's partial results, and its results before their cast.
    int64_t bytes = lines(schedule.block * (schedule.segments + 1) * sizeof(uint64_t));
    for (int i = 0; i < std::ssize(schedule.work.values); ++i) {
      offsets_.push_back(bytes);
      if (schedule.work.values[i].output < 0)
        bytes += lines(schedule.block * schedule.row_bytes(i));
    }
    scratch_ = allocate_host(bytes);
    lookahead_.steps = schedule.steps;
    for (size_t i = 0; i < passes_.size(); ++i) {
      const Pass& pass = schedule.work.passes[i];
      Lookahead* lookahead = pass.per_row || schedule.dense_inputs.empty() ? nullptr : &lookahead_;
      if (pass.reduce) {
        connect(passes_[i].terms.emplace(*schedule.passes[i].terms, lookahead), pass,
                Source::input);
      } else {
        connect(passes_[i].map.emplace(*schedule.passes[i].map, lookahead), pass, Source::input);
      }
    }
  }

  void run(int64_t first, int64_t last) {
    for (first_ = first; first_ < last; first_ += schedule_.block) {
      const int64_t end = std::min(last, first_ + schedule_.block);
      look_at(end, std::min(schedule_.rows, end + schedule_.block));
      for (size_t i = 0; i < passes_.size(); ++i) {
        if (passes_[i].map) {
          map(*passes_[i].map, schedule_.work.passes[i], end);
        } else {
          fold(*passes_[i].terms, schedule_.work.passes[i], schedule_.passes[i], end);
        }
      }
    }
    if (schedule_.streams) moves().end_streams();
  }

 private:
  // Where a value's row 0 is, or would be if the scratch memory went back that far.
  std::byte* origin(int value) const {
    const int output = schedule_.work.values[value].output;
    if (output >= 0) return schedule_.stage.outputs[output].data;
    return scratch_.data() + offsets_[value] - first_ * schedule_.row_bytes(value);
  }

  template <class Runner>
  void connect(Runner& runner, const Pass& pass, Source::Kind wanted) const {
    for (size_t i = 0; i < pass.sources.size(); ++i) {
      const auto [kind, index] = pass.sources[i];
      if (kind != wanted) continue;
      runner.set_input(i,
                       kind == Source::value ? origin(index) : schedule_.stage.inputs[index].data);
    }
  }

  void look_at(int64_t first, int64_t last) {
    lookahead_.streams.clear();
    for (const int index : schedule_.dense_inputs) {
      const Operand& input = schedule_.stage.inputs[index];
      const auto size = static_cast<int64_t>(size_of(input.dtype));
      const int64_t row = schedule_.length * size;
      lookahead_.streams.push_back({input.data + first * row, input.data + last * row, size});
    }
  }

  void map(Interpreter& interpreter, const Pass& pass, int64_t end) const {
    connect(interpreter, pass, Source::value);
    for (int i = 0; i < std::ssize(pass.outputs); ++i) {
      interpreter.set_output(i, origin(pass.first_value + i));
    }
    const int64_t unit = pass.per_row ? 1 : schedule_.length;
    interpreter.store_range(first_ * unit, end * unit);
  }

  void fold(Terms::Reader& terms, const Pass& pass, const Schedule::Lowered& lowered, int64_t end) {
    connect(terms, pass, Source::value);
    const int64_t segments = ceil_div(schedule_.length, lowered.terms->segment());
    const int64_t count = end - first_;
    const Dtype from = lowered.terms->dtype();
    const Dtype to = pass.outputs[0].dtype;
    std::byte* out = origin(pass.first_value) + first_ * size_of(to);
    std::byte* totals = from == to ? out : scratch_.data();
    std::byte* partials = segments == 1 ? totals : scratch_.data() + count * sizeof(uint64_t);
    terms.fold_rows(first_ * segments, end * segments, partials);
    if (segments > 1) lowered.terms->folds().rows(totals, partials, count, segments);
    if (from != to) convert(totals, from, out, to, count);
    lookahead_.advance(count * schedule_.length);
  }

  struct Runner {
    Runner() {}  // NOLINT(modernize-use-equals-default): must not zero the storage
    std::optional<Interpreter> map;
    std::optional<Terms::Reader> terms;
  };

  const Schedule& schedule_;
  std::vector<Runner> passes_;
  SmallVector<int64_t, 8> offsets_;
  Memory scratch_;
  Lookahead lookahead_;
  int64_t first_ = 0;  // The block's first row.
};

}  // namespace

void run(const Stage& stage, const RowStage& rows) {
  const Schedule schedule(stage, rows);
  const int64_t blocks = ceil_div(schedule.rows, schedule.block);
  const int64_t grain =
      schedule.block *
      std::max(ceil_div(kTaskElements, schedule.block * schedule.length), blocks / kMaxTasks);
  for_each_task<Worker>(schedule, ceil_div(schedule.rows, grain),
                        [&](Worker& worker, int64_t task) {
                          worker.run(task * grain, std::min(schedule.rows, (task + 1) * grain));
                        });
}

}  // namespace wootz::cpu
