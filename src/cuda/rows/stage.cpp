#include "cuda/rows/kernel.h"
#include "cuda/stages.h"

namespace wootz::cuda {
namespace {

// Runs each pass as a stage of its own, with the values between them in memory.
void run_apart(Launcher& launcher, const Stage& stage, const RowStage& work) {
  const int64_t rows = stage.shape[0];
  const int64_t length = stage.shape[1];
  std::vector<Memory> scratch;
  std::vector<std::byte*> values;
  for (const RowStage::Value& value : work.values) {
    const size_t bytes = rows * (value.per_row ? 1 : length) * size_of(value.dtype);
    values.push_back(value.output >= 0 ? stage.outputs[value.output].data
                                       : scratch.emplace_back(launcher.scratch(bytes)).data());
  }
  for (const RowStage::Pass& pass : work.passes) {
    Stage part{MapStage{pass.program}, stage.device, pass.shape, pass.inputs, pass.outputs};
    if (pass.reduce) part.work = ReduceStage{*pass.reduce, pass.program, rows, length, 1};
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      const auto [kind, index] = pass.sources[i];
      if (kind == RowStage::Source::input) part.inputs[i].data = stage.inputs[index].data;
      if (kind == RowStage::Source::value) part.inputs[i].data = values[index];
    }
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      part.outputs[i].data = values[pass.first_value + i];
    }
    run(launcher, part);
  }
}

}  // namespace

void run(Launcher& launcher, const Stage& stage, const RowStage& rows) {
  if (!launch_rows(launcher, rows, stage.shape[0], stage.shape[1], stage.inputs, stage.outputs)) {
    run_apart(launcher, stage, rows);
  }
}

}  // namespace wootz::cuda
