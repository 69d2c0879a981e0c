#include "runtime/job.h"

#include <pthread.h>

#include "core/error.h"
#include "core/shape.h"
#include "runtime/backends.h"
#include "runtime/recording.h"
#include "runtime/residence.h"

namespace wootz {
namespace {

// Rises in the child of each fork.
int process_generation() {
  static int generation = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

// An input that nothing else refers to, and that lies just where a map's whole output would.
const Operand* find_donor(const Stage& stage, const Operand& output) {
  if (!std::holds_alternative<MapStage>(stage.work)) return nullptr;
  const size_t bytes = extent_product(stage.shape, 0, stage.shape.size()) * size_of(output.dtype);
  const auto same_memory = [](const Operand& a) {
    return [&](auto& b) { return a.data == b.data; };
  };
  for (const Operand& input : stage.inputs) {
    if (input.buffer && input.buffer.unique() && input.buffer->loans == 0 &&
        input.buffer->bytes == bytes && output.buffer->bytes == bytes &&
        size_of(input.dtype) == size_of(output.dtype) && input.offset == output.offset &&
        input.strides == output.strides &&
        std::ranges::none_of(stage.outputs, same_memory(input))) {
      return &input;
    }
  }
  return nullptr;
}

bool copies_onto_itself(const Stage& stage) {
  const auto* map = std::get_if<MapStage>(&stage.work);
  return map != nullptr && map->program.code.size() == 1 && map->program.code[0].op == Op::Load &&
         stage.inputs[0].data == stage.outputs[0].data;
}

std::byte* element(std::byte* memory, const Operand& operand) {
  return memory + operand.offset * static_cast<int64_t>(size_of(operand.dtype));
}

}  // namespace

Job::Job() : process_(process_generation()) {}

void Job::launch(std::span<Stage> stages) noexcept {
  for (int number = 0; number < std::ssize(stages); ++number) {
    Stage& stage = stages[number];
    try {
      launch(stages, number);
    } catch (...) {
      record(number, std::current_exception());
    }
    for (const Operand& output : stage.outputs) output.buffer->stage = number;
    stage.inputs.clear();
    stage.outputs.clear();
  }
  try {
    for (const auto& [device, submission] : submissions_) submission->mark();
  } catch (...) {
    for (int number = 0; number < std::ssize(stages); ++number) {
      record(number, std::current_exception());
    }
  }
  launched_ = static_cast<int>(stages.size());
  launched_.notify_all();
}

void Job::launch(std::span<Stage> stages, int number) {
  Stage& stage = stages[number];
  Submission& device = submission(stage.device, stages.subspan(number));
  for (Operand& input : stage.inputs) {
    if (!input.buffer) continue;
    depend(*input.buffer, number);
    input.data = element(readable(*input.buffer, stage.device), input);
  }
  for (Operand& output : stage.outputs) {
    Buffer& buffer = *output.buffer;
    if (buffer.stage >= 0) {
      depend(buffer, number);
      output.data = element(resident(buffer, stage.device), output);
      continue;
    }
    const Operand* donor = find_donor(stage, output);
    Memory memory = donor != nullptr ? take(*donor->buffer, stage.device)
                                     : backend(stage.device).allocate(buffer.bytes);
    output.data = element(place(buffer, stage.device, std::move(memory)), output);
  }
  if (copies_onto_itself(stage)) return;
  const auto run = [&] {
    device.run(stage, number);
    doubtful_ |= device.may_fail();
  };
  if (!is_recording()) return run();
  wait_for_devices();
  const auto start = std::chrono::steady_clock::now();
  run();
  wait_for_devices();
  record_stage(stage, start);
}

void Job::depend(const Buffer& buffer, int number) {
  Job* writer = buffer.job.get();
  if (writer == nullptr) return;
  if (writer != this) writer->await_launch();
  const bool doubtful = writer->doubtful_ && !writer->settled_;
  if (const std::exception_ptr cause = writer->error(buffer.stage)) std::rethrow_exception(cause);
  if (!doubtful) return;
  reads_.push_back({number, writer == this ? nullptr : buffer.job, buffer.stage});
  doubtful_ = true;
}

std::byte* Job::readable(Buffer& buffer, Device device) {
  if (std::byte* data = resident(buffer, device)) return data;
  if (buffer.job.get() == this) {
    wait_for_devices();
  } else if (buffer.job) {
    buffer.job->settle();
  }
  return fetch(buffer, device);
}

Submission& Job::submission(Device device, std::span<const Stage> stages) {
  for (const auto& [owner, submission] : submissions_) {
    if (owner == device) return *submission;
  }
  return *submissions_.emplace_back(device, backend(device).begin(stages)).second;
}

void Job::wait_for_devices() {
  for (const auto& [device, submission] : submissions_) {
    if (launched_ == 0) submission->mark();
    for (const auto& [stage, error] : submission->wait()) record(stage, error);
  }
}

void Job::await_launch() const {
  if (launched_ == 0 && process_ != process_generation()) {
    fail<std::runtime_error>("eval", "Another thread was computing this array during the fork.");
  }
  launched_.wait(0);
}

void Job::settle() {
  if (settled_) return;
  await_launch();
  const std::lock_guard lock(settle_mutex_);
  if (settled_) return;
  wait_for_devices();
  for (const Read& read : reads_) {
    if (read.job) read.job->settle();
    const std::exception_ptr cause = (read.job ? *read.job : *this).error(read.writer);
    if (cause) record(read.stage, cause);
  }
  reads_ = std::vector<Read>();
  submissions_.clear();
  settled_ = true;
}

void Job::check(const Buffer& buffer) {
  if (!buffer.job) return;
  buffer.job->settle();
  if (const auto cause = buffer.job->error(buffer.stage)) std::rethrow_exception(cause);
}

void Job::record(int stage, std::exception_ptr error) {
  const std::lock_guard lock(error_mutex_);
  errors_[stage] = std::move(error);
  failed_ = true;
}

std::exception_ptr Job::error(int stage) {
  if (!failed_) return nullptr;
  const std::lock_guard lock(error_mutex_);
  const auto found = errors_.find(stage);
  return found == errors_.end() ? nullptr : found->second;
}

}  // namespace wootz
