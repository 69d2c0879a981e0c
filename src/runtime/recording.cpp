#include "runtime/recording.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/shape.h"
#include "wootz/profile.h"

namespace wootz {

using Clock = std::chrono::steady_clock;

struct Profile::Recording {
  Clock::time_point start = Clock::now();
  std::vector<StageRecord> stages;
};

namespace {

std::mutex mutex;  // Guards `recordings` and their stages.
std::vector<std::shared_ptr<Profile::Recording>>& recordings =
    *new std::vector<std::shared_ptr<Profile::Recording>>;
std::atomic<bool> active = false;

int64_t distinct_bytes(const Shape& shape, const Operand& operand) {
  auto bytes = static_cast<int64_t>(size_of(operand.dtype));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (operand.strides[axis] != 0) bytes *= shape[axis];
  }
  return bytes;
}

// Fills in the kind and the ops, and corrects the count of bytes where strides do not give it.
struct Describe {
  void add_ops(const Program& program) const {
    for (const Instruction& instruction : program.code) {
      if (instruction.op == Op::Load || instruction.op == Op::Constant) continue;
      record.ops.emplace_back(info(instruction.op).name);
    }
  }
  static std::string fold_name(Op op) {
    return op == Op::Add ? "sum" : op == Op::Multiply ? "prod" : op == Op::Minimum ? "min" : "max";
  }
  void recount(const Operand& operand, int64_t bytes) const {
    if (operand.buffer) record.bytes_moved += bytes - distinct_bytes(stage.shape, operand);
  }

  void operator()(const MapStage& map) const {
    record.kind = "map";
    add_ops(map.program);
    if (record.ops.empty()) record.ops.emplace_back(stage.inputs.empty() ? "full" : "copy");
  }
  void operator()(const ReduceStage& work) const {
    record.kind = "reduce";
    add_ops(work.program);
    record.ops.push_back((work.reduce.position ? "arg" : "") + fold_name(work.reduce.op));
  }
  void operator()(const RowStage& work) const {
    record.kind = "rows";
    std::vector<int64_t> read(stage.inputs.size());
    for (const RowStage::Pass& pass : work.passes) {
      add_ops(pass.program);
      if (pass.reduce) record.ops.push_back(fold_name(pass.reduce->op));
      for (size_t i = 0; i < pass.inputs.size(); ++i) {
        const auto [kind, index] = pass.sources[i];
        if (kind != RowStage::Source::input) continue;
        read[index] = std::max(read[index], distinct_bytes(pass.shape, pass.inputs[i]));
      }
    }
    for (size_t i = 0; i < read.size(); ++i) recount(stage.inputs[i], read[i]);
  }
  void operator()(const ScanStage& work) const {
    record.kind = "scan";
    record.ops.push_back("cum" + fold_name(work.scan.op));
  }
  void operator()(const GatherStage& work) const {
    record.kind = "gather";
    record.ops.emplace_back(work.caller);
    recount(stage.inputs[0], work.locate ? 0 : stage.outputs[0].buffer->bytes);
  }
  void operator()(const ScatterStage& work) const {
    record.kind = "scatter";
    record.ops.emplace_back(work.scatter.caller);
    const Operand& target = stage.outputs[0];
    recount(target, std::min<int64_t>(distinct_bytes(stage.shape, target), target.buffer->bytes));
  }
  void operator()(const SortStage& work) const {
    record.kind = "sort";
    constexpr std::string_view kModes[] = {"sort", "partition", "topk"};
    record.ops.push_back(fmt::format("{}{}", work.sort.indices ? "arg" : "",
                                     kModes[static_cast<int>(work.sort.mode)]));
    recount(stage.outputs[0], stage.outputs[0].buffer->bytes);
  }
  void operator()(const RoutineStage& work) const {
    record.kind = "routine";
    record.ops.emplace_back(work.routine.caller);
  }

  const Stage& stage;
  StageRecord& record;
};

std::string device_name(Device device) {
  return device.type == Device::cpu ? "cpu" : fmt::format("gpu:{}", device.index);
}

}  // namespace

bool is_recording() { return active.load(std::memory_order_relaxed); }

void record_stage(const Stage& stage, Clock::time_point start) {
  using Seconds = std::chrono::duration<double>;
  StageRecord record{.device = stage.device, .seconds = Seconds(Clock::now() - start).count()};
  const auto* routine = std::get_if<RoutineStage>(&stage.work);
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    const Shape& shape = routine != nullptr ? routine->shapes[i] : stage.shape;
    if (stage.inputs[i].buffer) record.bytes_moved += distinct_bytes(shape, stage.inputs[i]);
  }
  for (const Operand& out : stage.outputs) record.bytes_moved += distinct_bytes(stage.shape, out);
  std::visit(Describe{stage, record}, stage.work);
  const std::lock_guard lock(mutex);
  for (const auto& recording : recordings) {
    record.start = Seconds(start - recording->start).count();
    recording->stages.push_back(record);
  }
}

Profile::Profile() : recording_(std::make_shared<Recording>()) {
  const std::lock_guard lock(mutex);
  recordings.push_back(recording_);
  active = true;
}

Profile::~Profile() { stop(); }

void Profile::stop() {
  const std::lock_guard lock(mutex);
  std::erase(recordings, recording_);
  active = !recordings.empty();
}

std::vector<StageRecord> Profile::stages() const {
  const std::lock_guard lock(mutex);
  return recording_->stages;
}

std::string Profile::table() const {
  std::string text = fmt::format("{:<8} {:<6} {:>14} {:>10} {:>8}  ops\n", "stage", "device",
                                 "bytes moved", "ms", "GB/s");
  const auto add_line = [&](const StageRecord& stage, const std::string& device) {
    text += fmt::format("{:<8} {:<6} {:>14} {:>10.3f} {:>8.1f}  {}\n", stage.kind, device,
                        stage.bytes_moved, stage.seconds * 1e3,
                        stage.seconds > 0 ? stage.bytes_moved / stage.seconds / 1e9 : 0,
                        fmt::join(stage.ops, " "));
  };
  StageRecord total{.kind = "total"};
  for (const StageRecord& stage : stages()) {
    add_line(stage, device_name(stage.device));
    total.bytes_moved += stage.bytes_moved;
    total.seconds += stage.seconds;
  }
  add_line(total, "");
  return text.substr(0, text.find_last_not_of(" \n") + 1);
}

std::string Profile::trace() const {
  nlohmann::json events = nlohmann::json::array();
  for (const StageRecord& stage : stages()) {
    const int track = stage.device.type == Device::cpu ? 0 : 1 + stage.device.index;
    events.push_back(
        {{"name", fmt::format("{}", fmt::join(stage.ops, " "))},
         {"cat", stage.kind},
         {"ph", "X"},
         {"pid", 0},
         {"tid", track},
         {"ts", stage.start * 1e6},
         {"dur", stage.seconds * 1e6},
         {"args", {{"device", device_name(stage.device)}, {"bytes_moved", stage.bytes_moved}}}});
  }
  return nlohmann::json{{"traceEvents", events}}.dump();
}

}  // namespace wootz
