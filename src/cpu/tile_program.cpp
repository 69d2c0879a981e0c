#include "cpu/tile_program.h"

#include <bit>

#include "core/shape.h"
#include "cpu/chain.h"

namespace wootz::cpu {
namespace {

// Only whole cache lines can go around the cache, and the ends of a panel's rows are not.
constexpr size_t kMinStreamedRow = 1024;

// Below these, linking a chain costs more than it saves.
constexpr int64_t kMinChainElements = 2048;
constexpr int64_t kMinChainWork = 1 << 15;  // Elements, times the square of the ops.

size_t widest_element(const Program& program) {
  size_t widest = 1;
  for (const Instruction& each : program.code) widest = std::max(widest, size_of(each.dtype));
  return widest;
}

bool suits_chain(const Loop& loop, const Program& program) {
  const auto is_op = [](const Instruction& each) { return info(each.op).arity > 0; };
  const int64_t ops = std::max<int64_t>(1, std::ranges::count_if(program.code, is_op));
  const int64_t elements = extent_product(loop.shape, 0, loop.shape.size());
  if (elements < std::max(kMinChainElements, kMinChainWork / ops / ops)) return false;
  return chains_in_tiles(program);
}

// A chain keeps no intermediate tiles, so it takes longer ones, and the longest if it copies no
// input. What happens between tiles queues behind the stores to memory.
int64_t tile_bytes(const Loop& loop, bool plain) {
  const auto stays = [&](const Operand& input) {
    return is_row_major(loop.shape, input.strides) ||
           std::ranges::all_of(input.strides, [](int64_t stride) { return stride == 0; });
  };
  if (!plain) return kTileBytes;
  return (loop.in_ranges || std::ranges::all_of(loop.inputs, stays) ? 16 : 4) * kTileBytes;
}

}  // namespace

// Steps are faster for 16-bit floats, and for a call into the C library.
bool chains_in_tiles(const Program& program) {
  const auto suits_steps = [](const Instruction& each) {
    return size_of(each.dtype) == 2 || each.op == Op::Log;
  };
  return std::ranges::none_of(program.code, suits_steps) && Chain::links_of(program) != nullptr;
}

bool exceeds_cache(const Loop& loop) {
  int64_t total = 0;
  const auto add = [&](const Operand& operand) {
    auto bytes = static_cast<int64_t>(size_of(operand.dtype));
    for (size_t axis = 0; axis < loop.shape.size(); ++axis) {
      if (operand.strides[axis] != 0) bytes *= loop.shape[axis];
    }
    total += bytes;
  };
  std::ranges::for_each(loop.inputs, add);
  std::ranges::for_each(loop.outputs, add);
  return total > kCachedBytes;
}

TileProgram::TileProgram(const Loop& loop, const Program& program)
    : loop(loop),
      program(program),
      memory_bound(!loop.in_ranges && exceeds_cache(loop)),
      plain(suits_chain(loop, program)),
      tiling(loop, tile_bytes(loop, plain) / widest_element(program)) {
  add_values();
  add_results();
  add_steps();
}

size_t TileProgram::reserve(size_t bytes) {
  return std::exchange(scratch_bytes, scratch_bytes + (bytes + 63) / 64 * 64);
}

void TileProgram::add_values() {
  values.resize(program.code.size());
  for (int i = 0; i < std::ssize(program.code); ++i) {
    const Instruction& instruction = program.code[i];
    Value& value = values[i];
    for (int arg = 0; arg < info(instruction.op).arity; ++arg) {
      values[instruction.args[arg]].last_read = i;
    }
    if (instruction.op == Op::Constant) {
      value = {.scratch = reserve(kSplatBytes), .made = -1, .uniform = true};
    } else if (instruction.op == Op::Load || instruction.op == Op::Position) {
      const Operand& input = loop.inputs[instruction.args[0]];
      const bool counts = instruction.op == Op::Position;
      loads.push_back({&input,
                       tiling.access(input, counts ? Tiling::Use::position : Tiling::Use::load),
                       static_cast<uint16_t>(i), counts});
      const Access::Kind kind = counts ? Access::Kind::runs : loads.back().access.kind;
      const size_t tile = tiling.tile() * size_of(input.dtype);
      value = {.made = -1, .uniform = kind == Access::Kind::uniform};
      if (kind == Access::Kind::uniform) value.scratch = reserve(kSplatBytes);
      if (kind == Access::Kind::runs) value.scratch = reserve(tile);
      if (kind == Access::Kind::panel) {
        value.scratch = reserve(panel_pitch(tile) * tiling.panel_rows);
      }
    } else {
      value.made = i;
    }
  }
}

// The later instruction that gives the other result of this division, or -1.
int TileProgram::partner(int division) const {
  const Instruction& first = program.code[division];
  if (first.op != Op::FloorDivide && first.op != Op::Remainder) return -1;
  const auto same = [&](uint16_t a, uint16_t b) {
    const Instruction& x = program.code[a];
    const Instruction& y = program.code[b];
    return a == b || (x.op == Op::Constant && y.op == Op::Constant && x.dtype == y.dtype &&
                      program.constants[x.args[0]] == program.constants[y.args[0]]);
  };
  const Op other = first.op == Op::Remainder ? Op::FloorDivide : Op::Remainder;
  for (int i = division + 1; i < std::ssize(program.code); ++i) {
    const Instruction& second = program.code[i];
    if (second.op == other && values[i].made == i && same(first.args[0], second.args[0]) &&
        same(first.args[1], second.args[1])) {
      return i;
    }
  }
  return -1;
}

void TileProgram::add_results() {
  for (size_t i = 0; i < program.results.size(); ++i) {
    const uint16_t value = program.results[i];
    values[value].last_read = kMaxStageOps;
    const Operand& output = loop.outputs[i];
    results.push_back({&output, tiling.access(output, Tiling::Use::store), value});
    results.back().in_place = results.back().access.kind == Access::Kind::dense;
  }
}

void TileProgram::add_steps() {
  const size_t register_bytes = tiling.tile() * widest_element(program);
  SmallVector<size_t, 8> unused;
  const auto give_register = [&](Value& value) {
    if (unused.empty()) unused.push_back(reserve(register_bytes));
    value.scratch = unused.back();
    unused.pop_back();
  };
  for (int i = 0; i < std::ssize(program.code); ++i) {
    const Instruction& instruction = program.code[i];
    const int arity = info(instruction.op).arity;
    if (values[i].made == i) {
      Step step{nullptr, static_cast<uint16_t>(i), {}, 0};
      for (int arg = 0; arg < arity; ++arg) {
        step.args[arg] = instruction.args[arg];
        step.uniform |= static_cast<unsigned>(values[step.args[arg]].uniform) << arg;
      }
      const Dtype operands = program.code[instruction.args[arity - 1]].dtype;
      give_register(values[i]);
      if (const int other = partner(i); other >= 0) {
        values[other].made = i;
        give_register(values[other]);
        step.kernel = divmod_kernel(operands);
        step.args[2] = other;
        if (instruction.op == Op::Remainder) std::swap(step.out, step.args[2]);
      } else {
        step.kernel = instruction.op == Op::Cast ? cast_kernel(operands, instruction.dtype)
                                                 : kernel_for(instruction.op, operands);
      }
      steps.push_back(step);
    }
    for (int arg = 0; arg < arity; ++arg) {
      Value& value = values[instruction.args[arg]];
      if (value.made < 0 || value.last_read != i) continue;
      unused.push_back(value.scratch);
      value.last_read = -1;
    }
  }

  for (Transfer& result : results) {
    const Dtype dtype = program.code[result.value].dtype;
    if (values[result.value].uniform) {  // Results are whole tiles.
      steps.push_back(
          {cast_kernel(dtype, dtype), static_cast<uint16_t>(values.size()), {result.value}, 1});
      result.value = values.size();
      give_register(values.emplace_back(Value{.made = kMaxStageOps}));
    }
    // A donated input's lines are in the cache already, and must be read before they are written.
    const int made = values[result.value].made;
    const auto* donor =
        loop.in_ranges ? loads.end()
                       : std::ranges::find(loads, result.operand->data,
                                           [](const Transfer& load) { return load.operand->data; });
    result.streams = result.in_place && memory_bound && donor == loads.end() &&
                     (tiling.panel_axis < 0 || tiling.tile() * size_of(dtype) >= kMinStreamedRow);
    result.in_place &= made >= 0 && !result.streams &&
                       (donor == loads.end() || values[donor->value].last_read <= made);
  }
}

}  // namespace wootz::cpu
