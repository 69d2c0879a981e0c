#include "cpu/sweep.h"

#include <bit>
#include <cstring>
#include <utility>

#include "core/shape.h"
#include "core/threads.h"
#include "cpu/tail.h"
#include "cpu/tile_program.h"
#include "scalar/apply.h"

namespace wootz::cpu {
namespace {

bool is_uniform(const Operand& operand) { return operand.strides.back() == 0; }

Chain::Layout layout_of(const Loop& loop, const Program& program, bool prefetch) {
  Chain::Layout layout;
  for (size_t i = 0; i < loop.inputs.size(); ++i) {
    if (is_uniform(loop.inputs[i])) layout.uniform |= 1U << i;
  }
  if (prefetch) layout.prefetched = ~layout.uniform;
  layout.first_spill = static_cast<int>(program.code.size());
  for (size_t i = 0; i < loop.outputs.size(); ++i) layout.outputs.push_back(layout.first_spill++);
  return layout;
}

// Where much of a line would be computed twice, tiles are faster, if the loop is large enough to
// pay for them and they can run a chain.
bool suits_lines(const Loop& loop, const Program& program, int64_t block) {
  constexpr int64_t kMinTiled = 1 << 16;
  const int64_t length = loop.shape.back();
  if (loop.shape.size() == 1) return true;
  if (length < block) return false;
  return 3 * ceil_div(length, block) * block <= 4 * length ||
         extent_product(loop.shape, 0, loop.shape.size()) < kMinTiled || !chains_in_tiles(program);
}

float widen(Dtype dtype, const void* value) {
  return dtype == float16 ? scalar::cast<float>(*static_cast<const float16_t*>(value))
                          : scalar::cast<float>(*static_cast<const bfloat16_t*>(value));
}

}  // namespace

const LinkSet* Sweep::links_of(const Loop& loop, const Program& program) {
  const auto lies_well = [](const Operand& input) {
    return input.strides.back() == 1 || (is_uniform(input) && input.dtype != bool_);
  };
  if (!std::ranges::all_of(loop.inputs, lies_well)) return nullptr;
  const LinkSet* set = Chain::links_of(program);
  if (set == nullptr || !suits_lines(loop, program, static_cast<int64_t>(set->block)))
    return nullptr;
  return Chain::takes(program, layout_of(loop, program, false)) ? set : nullptr;
}

Sweep::Sweep(const Loop& loop, const Program& program, const LinkSet& set, bool prefetch)
    : loop_(loop),
      program_(program),
      chain_(program, set, layout_of(loop, program, prefetch)),
      constants_(program.constants) {
  for (const auto& [op, dtype, args] : program.code) {
    if (op != Op::Constant || size_of(dtype) != 2) continue;
    const auto bits = static_cast<uint16_t>(program.constants[args[0]]);
    constants_[args[0]] = std::bit_cast<uint32_t>(widen(dtype, &bits));
  }
}

Sweep::Runner::Runner(const Sweep& sweep, Traffic* traffic) : sweep_(sweep), traffic_(traffic) {
  const Loop& loop = sweep.loop_;
  const size_t rank = loop.shape.size();
  const auto add = [&](const Operand& operand, size_t address) {
    const auto size = static_cast<int64_t>(size_of(operand.dtype));
    Stream& stream = streams_.emplace_back();
    stream.operand = &operand;
    stream.data = operand.data;
    stream.pitch = rank > 1 ? operand.strides[rank - 2] * size : 0;
    stream.address = static_cast<int>(address);
    stream.widens = size == 2 && is_uniform(operand);
  };
  for (const Operand& input : loop.inputs) add(input, 0);
  for (const auto& [op, dtype, args] : sweep.program_.code) {
    if (op == Op::Load) streams_[args[0]].address = static_cast<int>(addresses_.size());
    const uint64_t* constant = op == Op::Constant ? &sweep.constants_[args[0]] : nullptr;
    addresses_.push_back(reinterpret_cast<std::byte*>(const_cast<uint64_t*>(constant)));
  }
  for (const Operand& output : loop.outputs) {
    add(output, addresses_.size());
    addresses_.push_back(nullptr);
  }
  const int spills = sweep.chain_.spills();
  if (spills > 0) spills_ = allocate_host(spills * Chain::kBlockBytes);
  for (int i = 0; i < spills; ++i) addresses_.push_back(spills_.data() + i * Chain::kBlockBytes);
}

void Sweep::Runner::store_range(int64_t begin, int64_t end) {
  const Shape& shape = sweep_.loop_.shape;
  const size_t rank = shape.size();
  Tiling::Place place{Shape(rank)};
  while (begin < end) {
    int64_t rest = begin;
    for (size_t axis = rank - 1; axis > 0; --axis) {
      place.index[axis] = rest % shape[axis];
      rest /= shape[axis];
    }
    place.index[0] = rest;
    for (Stream& each : streams_) {
      each.line = each.data +
                  place.offset(*each.operand) * static_cast<int64_t>(size_of(each.operand->dtype));
    }
    const int64_t count = std::min(shape.back() - place.index.back(), end - begin);
    int64_t lines = rank > 1 && count == shape.back() ? shape[rank - 2] - place.index[rank - 2] : 1;
    for (; lines > 0 && begin + count <= end; --lines, begin += count) run_line(count);
  }
}

void Sweep::Runner::run_line(int64_t count) {
  for (Stream& each : streams_) {
    std::byte* address = std::exchange(each.line, each.line + each.pitch);
    if (each.widens) {
      each.widened = widen(each.operand->dtype, address);
      address = reinterpret_cast<std::byte*>(&each.widened);
    }
    addresses_[each.address] = address;
  }
  const Chain& chain = sweep_.chain_;
  if (count < chain.block()) return run_padded(count);
  chain.run(addresses_.data(), count, traffic_);
}

void Sweep::Runner::run_padded(int64_t count) {
  alignas(64) std::byte blocks[kMaxStageInputs + kMaxStageOutputs][Chain::kBlockBytes];
  std::byte* outputs[kMaxStageOutputs];
  const size_t inputs = sweep_.loop_.inputs.size();
  for (size_t i = 0; i < streams_.size(); ++i) {
    const Operand& operand = *streams_[i].operand;
    if (i < inputs && is_uniform(operand)) continue;
    std::byte* memory = std::exchange(addresses_[streams_[i].address], blocks[i]);
    if (i >= inputs) {
      outputs[i - inputs] = memory;
      continue;
    }
    pad(blocks[i], Chain::kBlockBytes, memory, count * size_of(operand.dtype));
  }
  sweep_.chain_.run(addresses_.data(), sweep_.chain_.block(), nullptr);
  for (size_t i = inputs; i < streams_.size(); ++i) {
    std::memcpy(outputs[i - inputs], blocks[i], count * size_of(streams_[i].operand->dtype));
  }
}

}  // namespace wootz::cpu
