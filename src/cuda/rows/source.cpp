#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cuda/fold.h"
#include "cuda/rows/kernel.h"

namespace wootz::cuda {
namespace {

// Writes a kernel whose body is a line or two for each pass.
class Writer {
 public:
  explicit Writer(const RowKernel& kernel) : kernel_(kernel), passes_(kernel.work.passes) {}

  std::string source() {
    for (int sweep = 0; sweep <= kernel_.sweeps.back(); ++sweep) write_sweep(sweep);
    std::string members;
    std::string before;
    std::string after;
    for (size_t i = 0; i < kernel_.views.size(); ++i) {
      const RowView& view = kernel_.views[i];
      members += fmt::format("  RowView<{}, Access::{}, {}, {}> view{};\n", type_name(view.dtype),
                             access_name(view.access), view.rows.size(), view.columns.size(), i);
      if (view.access != Access::staged) continue;
      const bool input = i < kernel_.inputs;
      (input ? before : after) +=
          fmt::format("  stage.view{}.stage_{}(stage.layout);\n", i, input ? "in" : "out");
    }
    const bool staged = !before.empty() || !after.empty();
    if (!before.empty()) before += "  await_staging();\n";
    if (!after.empty()) after.insert(0, "  __syncthreads();\n");
    return kernel_source(
        "rows.cuh",
        fmt::format("{}using Share = RowShare<{}, {}, {}, {}, {}>;\n"
                    "struct Stage {{\n  RowLayout layout;\n{}  uint64_t constants[{}];\n}};\n",
                    programs_, index_name(kernel_.wide), kernel_.lanes,
                    kernel_.values / kernel_.lanes, kernel_.team, kernel_.split, members,
                    constants_ + 1),
        kRowThreads, kernel_.resident_blocks, "const __grid_constant__ Stage stage",
        fmt::format("{}#pragma unroll 1\n  for (int turn = 0; turn < {}; ++turn) {{\n"
                    "    const Share share(stage.layout, turn);\n{}  }}\n{}",
                    before, staged ? "stage.layout.turns" : "1", body_, after));
  }

 private:
  // The statements of a sweep, in the order that they run.
  struct Sweep {
    std::string before;
    std::string steps;
    std::string stores;
    std::string after;
  };

  static std::string declaration(std::string_view name, size_t index, Dtype dtype, bool per_row) {
    return fmt::format("    Per{}<{}, Share> {}{};\n", per_row ? "Row" : "Point", type_name(dtype),
                       name, index);
  }

  void write_input(size_t index, Sweep& sweep) const {
    const RowView& view = kernel_.views[index];
    if (view.columns.empty()) {
      sweep.before += declaration("input", index, view.dtype, true) +
                      fmt::format("    input{0}.value = stage.view{0}.load_one(share);\n", index);
      return;
    }
    sweep.before += fmt::format("    const auto {1}{0} = stage.view{0}.at(share);\n", index,
                                view.held ? "cursor" : "input");
    if (!view.held) return;
    sweep.before += declaration("input", index, view.dtype, false);
    if (view.access == Access::staged) {
      sweep.steps += fmt::format("      input{0}.pack(step) = cursor{0}.pack(step);\n", index);
    } else {
      sweep.before += fmt::format("    input{0}.load(cursor{0});\n", index);
    }
  }

  void write_sweep(int number) {
    Sweep sweep;
    for (size_t i = 0; i < kernel_.inputs; ++i) {
      if (kernel_.views[i].first_sweep == number) write_input(i, sweep);
    }
    for (size_t pass = 0; pass < passes_.size(); ++pass) {
      if (kernel_.sweeps[pass] == number) write_pass(pass, sweep);
    }
    body_ += sweep.before;
    if (!sweep.steps.empty()) {
      body_ += fmt::format(
          "    share.each_step([&](int step) {{\n{}    }}, [&](int step) {{\n{}    }});\n",
          sweep.steps, sweep.stores);
    }
    body_ += sweep.after;
  }

  // A bit for each such input of the next pass.
  uint32_t per_row_inputs(const RowStage::Pass& pass) const {
    uint32_t bits = 0;
    for (size_t i = 0; i < pass.inputs.size(); ++i) {
      const int operand = kernel_.operands[operands_ + i];
      const bool per_row = operand < 0 ? kernel_.work.values[~operand].per_row
                                       : kernel_.views[operand].columns.empty();
      if (per_row) bits |= 1U << i;
    }
    return bits;
  }

  // The constants and inputs of the next pass, and the outputs of a map.
  std::string arguments_of(const RowStage::Pass& pass) {
    std::string text = fmt::format("stage.constants + {}", constants_);
    constants_ += constants_of(pass.program).size();
    const auto add = [&](std::string_view name, size_t index) {
      text += fmt::format(", {}{}.{}", name, index, pass.per_row ? "value" : "pack(step)");
    };
    for (size_t i = 0; i < pass.inputs.size(); ++i) {
      const int operand = kernel_.operands[operands_++];
      add(operand < 0 ? "value" : "input", operand < 0 ? ~operand : operand);
    }
    for (size_t i = 0; !pass.reduce && i < pass.program.results.size(); ++i) {
      add("value", pass.first_value + i);
    }
    return text;
  }

  void write_pass(size_t number, Sweep& sweep) {
    const RowStage::Pass& pass = passes_[number];
    const Program& program = pass.program;
    const std::string name = fmt::format("Program{}", number);
    // A long program is called, so that the kernel's size and its compile time stay bounded.
    const bool inlined = pass.per_row || 4 * affordable_points(program) >= kernel_.values;
    const uint32_t steady = inlined && !pass.per_row ? per_row_inputs(pass) : 0;
    programs_ += program_source(name, program, pass.inputs.size(), inlined, steady);

    const std::string arguments = arguments_of(pass);
    if (pass.reduce) {
      const Dtype dtype = program.code[program.results[0]].dtype;
      const std::string fold = fold_name(*pass.reduce, dtype, false);
      const bool last = std::ranges::all_of(passes_.subspan(number + 1), &RowStage::Pass::per_row);
      sweep.before += fmt::format("    auto partial{} = {}::start();\n", folds_, fold);
      sweep.steps += fmt::format("      fold_step<{}, {}, {}>(share, step, partial{}, {});\n", name,
                                 fold, type_name(dtype), folds_, arguments);
      sweep.after +=
          fmt::format("    value{0}.value = finish_fold<{1}, {2}, {3}, {4}>(share, partial{3});\n",
                      pass.first_value, fold,
                      type_name(kernel_.work.values[pass.first_value].dtype), folds_, last);
      ++folds_;
    } else if (pass.per_row) {
      sweep.after += fmt::format("    {}::run({});\n", name, arguments);
    } else {
      sweep.steps += fmt::format("      map_step<{}>(share, {});\n", name, arguments);
    }
    for (size_t i = 0; i < program.results.size(); ++i) write_value(pass.first_value + i, sweep);
  }

  void write_value(size_t index, Sweep& sweep) const {
    const RowStage::Value& value = kernel_.work.values[index];
    sweep.before += declaration("value", index, value.dtype, value.per_row);
    if (value.output < 0) return;
    const size_t view = kernel_.inputs + value.output;
    if (value.per_row) {
      sweep.after +=
          fmt::format("    stage.view{}.store_one(share, value{}.value);\n", view, index);
    } else {
      sweep.before += fmt::format("    const auto output{0} = stage.view{0}.at(share);\n", view);
      sweep.stores += fmt::format("      output{}.store(step, value{}.pack(step));\n", view, index);
    }
  }

  const RowKernel& kernel_;
  std::span<const RowStage::Pass> passes_;
  std::string programs_;
  std::string body_;
  // How many of each the passes so far have.
  size_t constants_ = 0;
  size_t operands_ = 0;
  int folds_ = 0;
};

}  // namespace

std::string RowKernel::key() const {
  std::string key = "rows";
  key.reserve(512);
  const auto add = [&](auto... fields) { (key.push_back(static_cast<char>(fields)), ...); };
  add(lanes, values, resident_blocks, wide, team, split, work.passes.size());
  append_bytes(key, operands);
  for (const RowStage::Pass& pass : work.passes) {
    append_bytes(key, pass.program.code);
    append_bytes(key, pass.program.results);
    add(pass.per_row, pass.inputs.size(), pass.reduce.has_value());
    if (pass.reduce) add(pass.reduce->op, pass.reduce->position);
  }
  for (const RowStage::Value& value : work.values) add(value.dtype, value.output);
  for (const RowView& view : views) {
    add(view.dtype, view.access, view.held, view.rows.size(), view.columns.size());
  }
  return key;
}

std::string RowKernel::source() const { return Writer(*this).source(); }

}  // namespace wootz::cuda
