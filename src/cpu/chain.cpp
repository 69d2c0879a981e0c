#include "cpu/chain.h"

namespace wootz::cpu {
namespace {

constexpr uint32_t kMoves = ~0U;

// Whether every tile of a dense operand starts on a cache line.
bool tiles_are_aligned(const Tiling& tiling, const Operand& operand) {
  int64_t offsets = tiling.chunk < tiling.shape[tiling.axis] ? tiling.tile() : 0;
  for (int axis = 0; axis < tiling.axis; ++axis) offsets |= operand.strides[axis];
  return (offsets * size_of(operand.dtype) | reinterpret_cast<uintptr_t>(operand.data)) % 64 == 0;
}

}  // namespace

Chain::Chain(const TileProgram& program) : program_(program) {
  if (!program.plain) return;
  for (const TileProgram::Transfer& result : program.results) {
    if (result.access.kind != Access::Kind::dense) return;
    if (result.streams && !tiles_are_aligned(program.tiling, *result.operand)) return;
  }
  set_ = links_for(program.results[0].operand->dtype);
  spill_of_.assign(program.program.code.size(), -1);
  link();  // The first pass learns which values are read from memory, and so must be spilled.
  link();
}

int64_t Chain::run(std::vector<Link>& links, std::byte* const* addresses, int64_t count) const {
  const auto update = [addresses](Link::Operand& operand) {
    if (operand.moves != 0 || operand.data == nullptr) operand.data = addresses[operand.value];
  };
  for (Link& link : links) {
    update(link.operand);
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
  return {
      static_cast<uint32_t>(program_.values.size() + program_.results.size() + spill_of_[value])};
}

Link Chain::select(uint16_t condition, uint16_t chosen) {
  const auto& [op, dtype, args] = program_.program.code[condition];
  if (op == Op::Load) {
    return {set_->select_by_bools[uniform(chosen)], operand(chosen), {operand(condition)}};
  }
  const uint16_t last = args[info(op).arity - 1];
  return {set_->select[static_cast<int>(op)][uniform(args[0])][uniform(last)][uniform(chosen)],
          operand(chosen),
          {operand(args[0]), operand(last)}};
}

void Chain::link() {
  const Program& program = program_.program;
  links_.clear();
  int held = -1;  // The value in the accumulator.
  const auto hold = [&](uint16_t value) {
    if (std::exchange(held, value) != value)
      links_.push_back({set_->load[uniform(value)], operand(value)});
  };
  for (const TileProgram::Transfer& load : program_.loads) {
    const bool floats = load.operand->dtype != bool_;
    if (program_.memory_bound && floats && load.access.kind == Access::Kind::dense) {
      links_.push_back({set_->prefetch, operand(load.value)});
    }
  }
  for (int i = 0; i < std::ssize(program.code); ++i) {
    const auto& [op, dtype, args] = program.code[i];
    const int arity = info(op).arity;
    if (arity == 0 || dtype == bool_) continue;
    if (arity == 1) {
      hold(args[0]);
      links_.push_back({set_->unary[static_cast<int>(op)]});
    } else if (arity == 2) {
      const bool second = held == args[1] || (held != args[0] && uniform(args[0]));
      const uint16_t other = args[second ? 0 : 1];
      hold(args[second ? 1 : 0]);
      links_.push_back(
          {set_->binary[static_cast<int>(op)][second][uniform(other)], operand(other)});
    } else {
      hold(args[2]);
      links_.push_back(select(args[0], args[1]));
    }
    held = i;
    if (spill_of_[i] >= 0) links_.push_back({set_->store, operand(i)});
  }
  // Last, since an output may be the memory of an input.
  for (size_t i = program.results.size(); i-- > 0;) {
    hold(program.results[i]);
    links_.push_back({program_.results[i].streams ? set_->stream : set_->store,
                      {static_cast<uint32_t>(program_.values.size() + i), kMoves}});
  }
  links_.push_back({set_->end});
}

}  // namespace wootz::cpu
