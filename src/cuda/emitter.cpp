#include "cuda/emitter.h"

#include <fmt/format.h>

#include <bit>
#include <span>

#include "cuda/type_name.h"

namespace wootz::cuda {
namespace {

bool has_prepared_divisor(const Program& program, const Instruction& instruction) {
  return (instruction.op == Op::FloorDivide || instruction.op == Op::Remainder) &&
         instruction.dtype == int64 && program.code[instruction.args[1]].op == Op::Constant;
}

bool has_steady_divisor(const Program& program, const Instruction& instruction, uint32_t steady) {
  if (instruction.op != Op::Divide || size_of(instruction.dtype) > 4) return false;
  const Instruction* divisor = &program.code[instruction.args[1]];
  while (divisor->op == Op::Cast) divisor = &program.code[divisor->args[0]];
  return divisor->op == Op::Load && (steady >> divisor->args[0] & 1) != 0;
}

// `next_constant` is where the next prepared divisor lies among the constants.
std::string expression(const Program& program, const Instruction& instruction, uint32_t steady,
                       size_t& next_constant) {
  const std::string_view type = type_name(instruction.dtype);
  const uint16_t first = instruction.args[0];
  switch (instruction.op) {
    case Op::Load:
      return fmt::format("input{}", first);
    case Op::Position:
      return fmt::format("scalar::cast<{}>(input{})", type, first);
    case Op::Constant:
      return fmt::format("from_bits<{}>(constants[{}])", type, first);
    case Op::Cast:
      return fmt::format("scalar::cast<{}, {}>(v{})", type, type_name(program.code[first].dtype),
                         first);
    case Op::Draw: {
      // An input's type may say more than its value: see device/draw.cuh.
      const Instruction& position = program.code[first];
      const bool counted = position.op == Op::Position;
      return fmt::format("draw<{}>({}{}, v{}, v{})", type, counted ? "input" : "v",
                         counted ? position.args[0] : first, instruction.args[1],
                         instruction.args[2]);
    }
    default:
      const OpInfo& op = info(instruction.op);
      if (has_prepared_divisor(program, instruction)) {
        const size_t at =
            std::exchange(next_constant, next_constant + sizeof(Divisor) / sizeof(uint64_t));
        return fmt::format("divide_prepared<scalar::{}>(v{}, v{}, constants + {})", op.formula,
                           first, instruction.args[1], at);
      }
      if (has_steady_divisor(program, instruction, steady)) {
        return fmt::format("divide_by_steady(v{}, v{})", first, instruction.args[1]);
      }
      return fmt::format("scalar::apply<scalar::{}>(v{})", op.formula,
                         fmt::join(std::span(instruction.args, op.arity), ", v"));
  }
}

// Roughly in machine instructions.
int cost(const Instruction& instruction) {
  if (instruction.op == Op::Draw) return 32;
  if (instruction.op > Op::Cast) return 0;
  const TypeRule rule = info(instruction.op).rule;
  const bool is_long = rule == TypeRule::Inexact || rule == TypeRule::Floating ||
                       rule == TypeRule::Real || instruction.op == Op::Power;
  const int width = instruction.dtype == complex64 ? 16 : size_of(instruction.dtype) == 8 ? 2 : 1;
  return (is_long ? 32 : 2) * width;
}

}  // namespace

std::string program_source(std::string_view name, const Program& program, size_t inputs,
                           bool inlined, uint32_t steady) {
  std::string text = fmt::format("struct {} {{\n  static {} void run(const uint64_t* constants",
                                 name, inlined ? "__forceinline__" : "__noinline__");
  const auto out = std::back_inserter(text);
  for (size_t i = 0; i < inputs; ++i) fmt::format_to(out, ", auto input{}", i);
  for (size_t i = 0; i < program.results.size(); ++i) fmt::format_to(out, ", auto& output{}", i);
  text += ") {\n";
  size_t next_constant = program.constants.size();
  for (size_t i = 0; i < program.code.size(); ++i) {
    const Instruction& instruction = program.code[i];
    fmt::format_to(out, "    const {} v{} = {};\n", type_name(instruction.dtype), i,
                   expression(program, instruction, steady, next_constant));
  }
  for (size_t i = 0; i < program.results.size(); ++i) {
    fmt::format_to(out, "    output{} = v{};\n", i, program.results[i]);
  }
  return text + "  }\n};\n";
}

std::string kernel_source(std::string_view header, std::string_view declarations, unsigned threads,
                          unsigned resident_blocks, std::string_view parameters,
                          std::string_view body) {
  return fmt::format(
      "#include \"cuda/device/{}\"\n"
      "namespace wootz::cuda {{\n"
      "{}"
      "extern \"C\" __global__ void __launch_bounds__({}, {}) kernel({}) {{\n"
      "{}"
      "}}\n"
      "}}\n",
      header, declarations, threads, resident_blocks, parameters, body);
}

Words constants_of(const Program& program) {
  Words words(program.constants.begin(), program.constants.end());
  for (const Instruction& instruction : program.code) {
    if (!has_prepared_divisor(program, instruction)) continue;
    const uint64_t bits = program.constants[program.code[instruction.args[1]].args[0]];
    append(words, Divisor(std::max<uint64_t>(1, std::min(bits, -bits)), true));
  }
  return words;
}

int affordable_points(const Program& program) {
  constexpr unsigned kBudget = 1536;
  unsigned total = 1;
  for (const Instruction& instruction : program.code) total += cost(instruction);
  return static_cast<int>(std::bit_floor(std::max(1U, kBudget / total)));
}

void launch(Launcher& launcher, const Kernel& kernel, const Grid& grid, void** arguments) {
  // The call names the template, which settles the header, the parameters and the launch bounds.
  std::string key;
  key.reserve(512);
  key.append(kernel.call).append(kernel.declarations);
  if (kernel.program != nullptr) {
    append_bytes(key, kernel.program->code);
    append_bytes(key, kernel.program->results);
  }
  const auto source = [&] {
    const std::string program =
        kernel.program != nullptr
            ? program_source("Program", *kernel.program, kernel.inputs, true, 0)
            : "";
    return kernel_source(kernel.header, program + kernel.declarations, grid.threads.x,
                         kernel.resident_threads / grid.threads.x, kernel.parameters,
                         "  " + kernel.call + ";\n");
  };
  launcher.launch_keyed(key, source, grid, arguments);
}

}  // namespace wootz::cuda
