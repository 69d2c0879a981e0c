#include "plan/fuse.h"

#include <cstring>

#include "plan/layout.h"

namespace wootz::plan {
namespace {

// The most that one map adds to a program: three operands, each an inlined map of two, and itself.
constexpr size_t kOpsPerMap = 10;

bool is_live(const Graph::Entry& entry) { return entry.held || entry.uses > 0; }

}  // namespace

Operand operand_of(const Node& node) {
  if (node.buffer) return {node.buffer, node.offset, node.strides, node.dtype};
  Operand operand{make_host_buffer(size_of(node.dtype)), 0, Strides(node.shape.size()), node.dtype};
  std::memcpy(operand.buffer->copies[0].memory.data(), &node.as<Constant>()->bits,
              size_of(node.dtype));
  return operand;
}

Operand new_operand(const Node& node, Strides strides) {
  return {Ref<Buffer>::make(node.size * size_of(node.dtype)), 0, std::move(strides), node.dtype};
}

void bind(Node& node, Operand operand) {
  node.buffer = std::move(operand.buffer);
  node.offset = operand.offset;
  node.strides = std::move(operand.strides);
}

void Fuser::emit(int unit) {
  const Node& last = *graph_[graph_[unit].last].node;
  open(last.shape, last.stream.device);
  append_group(unit);
  store_live_values();
}

Stage& Fuser::source(Node& node, Device device) {
  open(node.shape, device);
  if (node.slot >= 0 && graph_[node].map && !graph_[node].inlined && !node.buffer) {
    append_group(graph_[node].unit);
  }
  const uint16_t result = value_of(node);
  program().results.push_back(result);
  return stage();
}

void Fuser::copy(Node& node, Operand destination, Device device) {
  if (node.size == 0) return;
  Stage& map = source(node, device);
  const Axes order = memory_order(map.shape, destination.strides);
  map.outputs.push_back(std::move(destination));
  collapse(map, order);
}

void Fuser::open(const Shape& shape, Device device) {
  stages_.emplace_back().device = device;
  stage().shape = shape;
  ++number_;
  members_ = 0;
  live_ = 0;
}

void Fuser::append_group(int unit) {
  const Shape& shape = graph_[graph_[unit].last].node->shape;
  for (int slot = unit; slot >= 0; slot = graph_[slot].next) {
    if (program().code.size() + kOpsPerMap > kMaxStageOps ||
        stage().inputs.size() + most_inputs(*graph_[slot].node) > kMaxStageInputs ||
        live_ == kMaxStageOutputs) {
      const Device device = stage().device;
      store_live_values();
      open(shape, device);
    }
    if (members_++ == 0) first_member_ = slot;
    Graph::Entry& entry = graph_[slot];
    entry.value = append(*entry.node);
    entry.program = number_;
    ++live_;
  }
}

// What a map can add to a stage's inputs.
size_t Fuser::most_inputs(const Node& map) {
  const auto loads_two = [this](const array& input) {
    const Node& node = *input.node();
    return node.slot >= 0 && graph_[node].inlined && node.inputs.size() == 2;
  };
  return 3 + std::ranges::count_if(map.inputs, loads_two);
}

uint16_t Fuser::append(const Node& map) {
  const Op op = map.as<Map>()->op;
  if (op == Op::Position) {
    return push_input(op, {{}, 0, row_major_strides(map.shape), map.dtype}, map.shape);
  }
  int args[3] = {};
  for (size_t i = 0; i < map.inputs.size(); ++i) {
    args[i] = value_of(*map.inputs[i].node());
  }
  return push(op, map.dtype, args[0], args[1], args[2]);
}

uint16_t Fuser::value_of(const Node& node) {
  if (is_immediate(node)) {
    const auto index = static_cast<uint16_t>(program().constants.size());
    program().constants.push_back(node.as<Constant>()->bits);
    return push(Op::Constant, node.dtype, index);
  }
  Graph::Entry& entry = graph_[node];
  if (entry.inlined) {
    if (entry.program != number_) entry.value = append(node);
    entry.program = number_;
    return entry.value;
  }
  --entry.uses;
  if (entry.program != number_) {
    entry.value = push_input(Op::Load, operand_of(node), node.shape);
    entry.program = number_;
  } else if (!node.buffer && !is_live(entry)) {
    --live_;
  }
  return entry.value;
}

uint16_t Fuser::push(Op op, Dtype dtype, int a, int b, int c) {
  program().code.emplace_back() = {
      op, dtype, {static_cast<uint16_t>(a), static_cast<uint16_t>(b), static_cast<uint16_t>(c)}};
  return program().code.size() - 1;
}

uint16_t Fuser::push_input(Op op, Operand input, const Shape& shape) {
  const uint16_t value = push(op, input.dtype, static_cast<int>(stage().inputs.size()));
  input.strides = broadcast_strides(shape, input.strides, stage().shape.size());
  stage().inputs.push_back(std::move(input));
  return value;
}

// Outputs follow their inputs' memory order when they can: `a.T + b.T` then streams through memory.
void Fuser::store_live_values() {
  SmallVector<Graph::Entry*, kMaxStageOutputs> outputs;
  for (int slot = first_member_, left = members_; left > 0; slot = graph_[slot].next, --left) {
    if (is_live(graph_[slot])) outputs.push_back(&graph_[slot]);
  }
  Axes order = common_order(stage());
  if (std::ranges::any_of(outputs, &Graph::Entry::row_major)) std::ranges::sort(order);
  const Strides strides = dense_strides(stage().shape, order);
  for (const Graph::Entry* entry : outputs) {
    Node& node = *entry->node;
    Operand output = new_operand(node, strides);
    bind(node, {output.buffer, 0, broadcast_strides(stage().shape, strides, node.shape.size())});
    program().results.push_back(entry->value);
    stage().outputs.push_back(std::move(output));
  }
  collapse(stage(), order);
}

}  // namespace wootz::plan
