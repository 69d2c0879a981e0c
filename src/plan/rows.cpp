#include "plan/rows.h"

#include <cstdlib>
#include <span>

#include "core/shape.h"
#include "plan/layout.h"

namespace wootz::plan {
namespace {

constexpr size_t kMaxPasses = 16;
// Threads share a row stage by rows, so long ones must be many. The longest still fit in a cache.
constexpr int64_t kShortRow = 1 << 15;
constexpr int64_t kLongRow = 1 << 19;
constexpr int64_t kManyRows = 8;

int64_t points(const Stage& stage) { return extent_product(stage.shape, 0, stage.shape.size()); }

bool reads_from_start(const Shape& shape, const Operand& operand, int64_t repeat) {
  return operand.offset == 0 && walks_in_order(shape, operand.strides, repeat);
}

// A map of its own reads such an input in panels that cross rows.
bool is_transposed(const Operand& input) {
  return std::abs(input.strides.back()) > 1 && std::ranges::count(input.strides, 1) > 0;
}

bool refers_to(std::span<const Operand> operands, const Operand& operand) {
  return operand.buffer &&
         std::ranges::find(operands, operand.buffer, &Operand::buffer) != operands.end();
}

bool overlap(std::span<const Operand> a, std::span<const Operand> b) {
  return std::ranges::any_of(a, [&](const Operand& operand) { return refers_to(b, operand); });
}

// Stages that can run a few rows at a time.
class Group {
 public:
  bool empty() const { return members_.empty(); }

  void open(Stage& reduction) {
    const auto& work = std::get<ReduceStage>(reduction.work);
    rows_ = work.outer;
    length_ = work.length;
    members_.push_back(&reduction);
  }

  // Takes an earlier map whose result the group reads.
  bool prepend(Stage& stage) {
    const auto reads = [&](const Stage* member) { return overlap(member->inputs, stage.outputs); };
    if (!std::ranges::any_of(members_, reads) || !fits(stage) ||
        !std::ranges::all_of(members_, [&](const Stage* each) { return follows(*each, stage); })) {
      return false;
    }
    members_.insert(members_.begin(), &stage);
    return true;
  }

  // Takes a later stage that reads a result of the group, or the same rows.
  bool append(Stage& stage) {
    if (!fits(stage) || !(touches(stage) || shares_rows(stage)) ||
        !std::ranges::all_of(members_, [&](const Stage* each) { return follows(stage, *each); })) {
      return false;
    }
    members_.push_back(&stage);
    return true;
  }

  // Whether a later stage should run before the group, so that the group can go on growing.
  bool yields_to(const Stage& stage) const {
    return points(stage) < rows_ * length_ && !folds_rows(stage) && !touches(stage);
  }

  // The group as one stage. It is empty afterwards.
  Stage& close() {
    Stage& first = *members_[0];
    if (members_.size() > 1) first = joined();
    members_.clear();
    return first;
  }

 private:
  bool is_per_row(const Stage& stage) const { return points(stage) == rows_; }
  int64_t elements_written(const Stage& stage) const {
    return std::holds_alternative<ReduceStage>(stage.work) ? rows_ : points(stage);
  }

  bool fits(const Stage& stage) const {
    if (members_.size() == kMaxPasses || stage.device != members_[0]->device) return false;
    if (const auto* work = std::get_if<ReduceStage>(&stage.work)) {
      return folds_rows(stage) && work->outer == rows_ && work->length == length_;
    }
    const auto fills_buffer = [&](const Operand& output) {
      return reads_from_start(stage.shape, output, 1) &&
             output.buffer->bytes == points(stage) * size_of(output.dtype);
    };
    return std::holds_alternative<MapStage>(stage.work) &&
           (is_per_row(stage) || (points(stage) == rows_ * length_ &&
                                  std::ranges::none_of(stage.inputs, is_transposed))) &&
           std::ranges::all_of(stage.outputs, fills_buffer);
  }

  // Whether each row of `reader` needs only the same row of what `writer` makes.
  bool follows(const Stage& reader, const Stage& writer) const {
    for (const Operand& output : writer.outputs) {
      if (refers_to(reader.outputs, output)) return false;
      for (const Operand& input : reader.inputs) {
        if (input.buffer != output.buffer) continue;
        const int64_t repeat = points(reader) / elements_written(writer);
        if (repeat == 0 || size_of(input.dtype) != size_of(output.dtype) ||
            !reads_from_start(reader.shape, input, repeat)) {
          return false;
        }
      }
    }
    return true;
  }

  bool touches(const Stage& stage) const {
    return std::ranges::any_of(members_, [&](const Stage* member) {
      return overlap(member->outputs, stage.inputs) || overlap(member->outputs, stage.outputs);
    });
  }

  bool shares_rows(const Stage& stage) const {
    return !is_per_row(stage) && std::ranges::any_of(members_, [&](const Stage* member) {
      return overlap(member->inputs, stage.inputs);
    });
  }

  Stage joined() {
    Stage whole{RowStage(), members_[0]->device, {rows_, length_}};
    auto& work = std::get<RowStage>(whole.work);
    SmallVector<Operand, 8> values;
    work.passes.reserve(members_.size());
    for (Stage* member : members_) {
      RowStage::Pass& pass = work.passes.emplace_back();
      for (Operand& input : member->inputs) pass.sources.push_back(source(input, values, whole));
      pass.first_value = static_cast<int>(values.size());
      for (Operand& output : member->outputs) {
        values.push_back({std::move(output.buffer), 0, {}, output.dtype});
        work.values.push_back({output.dtype, elements_written(*member) == rows_});
      }
      if (auto* reduction = std::get_if<ReduceStage>(&member->work)) {
        pass.reduce = reduction->reduce;
        pass.program = std::move(reduction->program);
      } else {
        pass.program = std::move(std::get<MapStage>(member->work).program);
      }
      pass.per_row = is_per_row(*member);
      pass.shape = std::move(member->shape);
      pass.inputs = std::move(member->inputs);
      pass.outputs = std::move(member->outputs);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].buffer.unique()) continue;
      work.values[i].output = static_cast<int>(whole.outputs.size());
      values[i].strides = work.values[i].per_row ? Strides{1, 0} : Strides{length_, 1};
      whole.outputs.push_back(std::move(values[i]));
    }
    return whole;
  }

  // Takes the buffer from a pass's input, and says where the pass finds it instead.
  static RowStage::Source source(Operand& input, std::span<const Operand> values, Stage& whole) {
    Ref<Buffer> buffer = std::move(input.buffer);
    if (!buffer) return {RowStage::Source::none, 0};
    if (const auto found = std::ranges::find(values, buffer, &Operand::buffer);
        found != values.end()) {
      return {RowStage::Source::value, static_cast<int>(found - values.begin())};
    }
    const auto index = std::ranges::find_if(whole.inputs,
                                            [&](const Operand& each) {
                                              return each.buffer == buffer &&
                                                     each.offset == input.offset &&
                                                     each.dtype == input.dtype;
                                            }) -
                       whole.inputs.begin();
    if (index == std::ssize(whole.inputs)) {
      whole.inputs.push_back({std::move(buffer), input.offset, {0, 0}, input.dtype});
    }
    return {RowStage::Source::input, static_cast<int>(index)};
  }

  SmallVector<Stage*, kMaxPasses> members_;
  int64_t rows_ = 0;
  int64_t length_ = 0;
};

}  // namespace

bool folds_rows(const Stage& stage) {
  const auto* work = std::get_if<ReduceStage>(&stage.work);
  return work != nullptr && work->inner == 1 && !work->reduce.position &&
         work->length <=
             (work->outer >= kManyRows || stage.device.type == Device::gpu ? kLongRow : kShortRow);
}

void join_rows(std::vector<Stage>& stages) {
  SmallVector<Stage*, 16> order;
  Group group;
  for (Stage& stage : stages) {
    if (!group.empty()) {
      if (group.append(stage)) continue;
      if (!group.yields_to(stage)) order.push_back(&group.close());
    }
    if (!folds_rows(stage)) {
      order.push_back(&stage);
      continue;
    }
    group.open(stage);
    while (!order.empty() && group.prepend(*order.back())) order.pop_back();
  }
  if (!group.empty()) order.push_back(&group.close());
  if (std::ranges::is_sorted(order)) {
    for (size_t i = 0; i < order.size(); ++i) {
      if (order[i] != &stages[i]) stages[i] = std::move(*order[i]);
    }
    stages.resize(order.size());
    return;
  }
  std::vector<Stage> joined;
  joined.reserve(order.size());
  for (Stage* stage : order) joined.push_back(std::move(*stage));
  stages = std::move(joined);
}

}  // namespace wootz::plan
