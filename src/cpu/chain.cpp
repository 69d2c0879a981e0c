#include "cpu/chain.h"

#include <bit>
#include <cmath>
#include <optional>

namespace wootz::cpu {
namespace {

constexpr uint32_t kMoves = ~0U;

// Whether every tile of a dense operand starts on a cache line.
bool tiles_are_aligned(const TileProgram& program, const Operand& operand) {
  const Tiling& tiling = program.tiling;
  int64_t offsets = program.loop.step;
  if (tiling.chunk < tiling.shape[tiling.axis]) offsets |= tiling.tile();
  for (int axis = 0; axis < tiling.axis; ++axis) offsets |= operand.strides[axis];
  return (offsets * size_of(operand.dtype) | reinterpret_cast<uintptr_t>(operand.data)) % 64 == 0;
}

// An op with a constant as `base * scale + shift`, which one multiply-add rounds to the same bits.
struct Affine {
  uint16_t base;
  double scale;
  double shift;
};

std::optional<Affine> as_affine(const Program& program, uint16_t value) {
  const auto& [op, dtype, args] = program.code[value];
  if (op != Op::Add && op != Op::Subtract && op != Op::Multiply) return {};
  const bool leads = program.code[args[0]].op == Op::Constant;
  const Instruction& constant = program.code[args[leads ? 0 : 1]];
  if (constant.op != Op::Constant) return {};
  const uint64_t bits = program.constants[constant.args[0]];
  const double c = dtype == float64 ? std::bit_cast<double>(bits)
                                    : std::bit_cast<float>(static_cast<uint32_t>(bits));
  const uint16_t base = args[leads ? 1 : 0];
  if (std::isnan(c)) return {};
  if (op == Op::Multiply) return Affine{base, c, -0.0};
  if (op == Op::Add) return Affine{base, 1, c};
  return leads ? Affine{base, -1, c} : Affine{base, 1, -c};
}

}  // namespace

Chain::Chain(const TileProgram& program) : program_(program) {
  if (!program.plain) return;
  for (const TileProgram::Transfer& result : program.results) {
    if (result.access.kind != Access::Kind::dense) return;
    staged_.push_back(result.streams && !tiles_are_aligned(program, *result.operand));
    if (staged_.back() && program.values[result.value].made < 0) return;
  }
  for (const auto& [op, dtype, args] : program.program.code) {
    if (dtype == bool_ && op != Op::Load && uniform(args[0])) return;  // Tests read a block first.
  }
  set_ = links_for(program.results[0].operand->dtype);
  spill_of_.assign(program.program.code.size(), -1);
  choose_affine_operands();
  link();  // The first pass learns which values are read from memory, and so must be spilled.
  link();
}

int64_t Chain::run(std::vector<Link>& links, std::byte* const* addresses, int64_t count) const {
  const auto update = [addresses](Link::Operand& operand) {
    if (operand.value >= 0) operand.data = addresses[operand.value];
  };
  for (Link& link : links) {
    update(link.operand);
    update(link.source);
    update(link.sink);
    update(link.tested[0]);
    update(link.tested[1]);
  }
  count &= ~static_cast<int64_t>(set_->block - 1);
  set_->run(links.data(), count);
  return count;
}

Link::Operand Chain::operand(uint16_t value) {
  const TileProgram::Value& source = program_.values[value];
  if (source.made < 0) return {value, source.uniform ? 0 : kMoves};
  if (spill_of_[value] < 0) spill_of_[value] = spills_++;
  return {static_cast<int>(program_.values.size() + program_.results.size() + spill_of_[value])};
}

// Stores bound a chain, and of two computed arguments one must be stored, unless it is a cheap
// function of something that is in memory anyway.
void Chain::choose_affine_operands() {
  const Program& program = program_.program;
  std::vector<int> reads(program.code.size());
  for (const auto& [op, dtype, args] : program.code) {
    for (int arg = 0; arg < info(op).arity; ++arg) ++reads[args[arg]];
  }
  for (const uint16_t result : program.results) reads[result] += 2;
  const auto computed = [&](uint16_t value) { return program_.values[value].made >= 0; };
  affine_.resize(program.code.size());
  for (const auto& [op, dtype, args] : program.code) {
    const int arity = info(op).arity;
    if (arity < 2 || dtype == bool_ || !computed(args[arity - 2]) || !computed(args[arity - 1])) {
      continue;
    }
    for (const uint16_t value : {args[arity - 2], args[arity - 1]}) {
      const std::optional<Affine> affine = as_affine(program, value);
      affine_[value] = affine && reads[value] == 1 && !uniform(affine->base) &&
                       (!computed(affine->base) || reads[affine->base] > 1);
      if (affine_[value]) break;
    }
  }
}

Link Chain::binary(const Instruction& instruction, bool second, uint16_t other) {
  Link link;
  Link::Form form = uniform(other) ? Link::uniform : Link::plain;
  if (const std::optional<Affine> affine = as_affine(program_.program, other);
      affine && affine_[other]) {
    form = Link::affine;
    other = affine->base;
    link.scale = affine->scale;
    link.shift = affine->shift;
  }
  link.operand = operand(other);
  if (instruction.op != Op::Select) {
    link.code = set_->binary[static_cast<int>(instruction.op)][second][form];
    return link;
  }
  const auto& [test, dtype, args] = program_.program.code[instruction.args[0]];
  if (test == Op::Load) {
    link.code = set_->select_by_bools[second][form];
    link.tested[0] = operand(instruction.args[0]);
    return link;
  }
  const uint16_t last = args[info(test).arity - 1];
  link.code = set_->select[static_cast<int>(test)][uniform(last)][second][form];
  link.tested[0] = operand(args[0]);
  link.tested[1] = operand(last);
  return link;
}

void Chain::link() {
  const Program& program = program_.program;
  links_.clear();
  int held = -1;  // The value in the accumulator.
  const auto append = [&](uint16_t value, Link next) {
    if (held != value && uniform(value)) {
      links_.push_back({set_->load[1], operand(value)});
    } else if (held != value) {
      next.source = operand(value);
    }
    links_.push_back(next);
  };
  for (const TileProgram::Transfer& load : program_.loads) {
    const bool floats = load.operand->dtype != bool_;
    if (program_.memory_bound && !program_.loop.in_ranges && floats &&
        load.access.kind == Access::Kind::dense) {
      links_.push_back({set_->prefetch, operand(load.value)});
    }
  }
  for (int i = 0; i < std::ssize(program.code); ++i) {
    const auto& [op, dtype, args] = program.code[i];
    const int arity = info(op).arity;
    if (arity == 0 || dtype == bool_ || affine_[i]) continue;
    if (arity == 1) {
      append(args[0], {set_->unary[static_cast<int>(op)]});
    } else {
      const uint16_t x = args[arity - 2];
      const uint16_t y = args[arity - 1];
      const bool second = affine_[x] || (!affine_[y] && (held == y || (held != x && uniform(x))));
      append(second ? y : x, binary(program.code[i], second, second ? x : y));
    }
    held = i;
    if (spill_of_[i] >= 0) links_.back().sink = operand(i);
  }
  // Last, since an output may be the memory of an input.
  for (size_t i = program.results.size(); i-- > 0;) {
    const uint16_t value = program.results[i];
    const size_t address = staged_[i] ? program_.results[i].value : program_.values.size() + i;
    const Link::Operand output{static_cast<int>(address), kMoves};
    const bool streams = program_.results[i].streams && !staged_[i];
    if (std::exchange(held, value) != value || (!streams && links_.back().sink.value >= 0)) {
      links_.push_back({set_->load[uniform(value)], operand(value)});
    }
    if (streams) {
      links_.push_back({set_->stream, output});
    } else {
      links_.back().sink = output;
    }
  }
  links_.push_back({set_->end});
}

}  // namespace wootz::cpu
