#include "plan/graph.h"

namespace wootz::plan {
namespace {

constexpr int kMaxFeeds = 12;

// Maps of equal size differ at most by leading axes of extent 1.
bool same_pass(const Node& a, const Node& b) {
  return a.size == b.size && a.stream.device == b.stream.device;
}

bool is_division(const Node& node) {
  const Op op = node.as<Map>()->op;
  return op == Op::FloorDivide || op == Op::Remainder;
}

// Whether the stage of `reader` runs a program for that input.
bool takes_prologue(const Node& reader, size_t input) {
  return reader.as<Reduce>() != nullptr || reader.as<Concatenate>() != nullptr ||
         reader.as<SliceUpdate>() != nullptr || (reader.as<Scatter>() != nullptr && input == 0);
}

bool needs_row_major(const Node& reader, size_t input) {
  if (const auto* routine = reader.as<Routine>()) return (routine->dense >> input & 1) != 0;
  return reader.as<Reshape>() != nullptr || reader.as<Reinterpret>() != nullptr ||
         reader.as<Scan>() != nullptr || reader.as<Sort>() != nullptr;
}

// Whether computing a map again reads no more than its stored value would, as for `x - mean`.
bool is_cheap_to_repeat(const Node& map) {
  constexpr int64_t kMinRepeats = 16;  // Of each element of a broadcast operand.
  const Op op = map.as<Map>()->op;
  if (op != Op::Add && op != Op::Subtract && op != Op::Multiply && op != Op::Cast) return false;
  int whole = 0;
  for (const array& input : map.inputs) {
    const Node& source = *input.node();
    if (is_immediate(source) || source.size <= map.size / kMinRepeats) continue;
    const bool dense = source.buffer
                           ? is_row_major(source.shape, source.strides)
                           : source.as<Map>() == nullptr && source.as<Restride>() == nullptr;
    if (!dense || source.size != map.size || size_of(source.dtype) > size_of(map.dtype))
      return false;
    ++whole;
  }
  return whole == 1;
}

// An empty array needs none of its inputs.
std::span<array> needed_inputs(Node& node) {
  return node.size == 0 ? std::span<array>() : std::span<array>(node.inputs);
}

}  // namespace

void Graph::build(std::span<const array> outputs) {
  for (const array& output : outputs) {
    if (output.node()->buffer || is_immediate(*output.node())) continue;
    collect(output.node());
    (*this)[*output.node()].held = true;
  }
  measure();
  group();
  link();
  for (const array& output : outputs) {
    if (output.node()->slot >= 0) order((*this)[*output.node()].unit);
  }
}

void Graph::clear() {
  for (const Entry& entry : entries_) entry.node->slot = -1;
  entries_.clear();
  schedule_.clear();
  stack_.clear();
}

void Graph::collect(Node* output) {
  if (output->slot < 0) stack_.push_back({output, 0});
  while (!stack_.empty()) {
    auto& [node, next] = stack_.back();
    if (next < needed_inputs(*node).size()) {
      Node* input = node->inputs[next++].node();
      if (input->slot < 0 && !is_immediate(*input)) stack_.push_back({input, 0});
      continue;
    }
    const int slot = static_cast<int>(entries_.size());
    Entry& entry = entries_.emplace_back();
    entry.node = node;
    entry.pending = !node->buffer;
    entry.map = entry.pending && node->size > 0 && node->as<Map>() != nullptr;
    entry.group = entry.unit = slot;
    node->slot = slot;
    stack_.pop_back();
  }
}

// Readers come before their inputs here, so an entry's counts are final when it is reached.
void Graph::measure() {
  for (size_t slot = entries_.size(); slot-- > 0;) {
    Entry& entry = entries_[slot];
    if (!entry.pending) continue;
    Node& node = *entry.node;
    entry.held |= node.refs.load(std::memory_order_acquire) > entry.uses;
    const bool private_map = entry.map && !entry.held && entry.uses == 1;
    entry.prologue &= private_map;
    // A cast of a pending map had better join that map's group.
    entry.inlined = entry.inlined && private_map && node.as<Map>()->op == Op::Cast &&
                    (node.inputs[0].node()->slot < 0 || !(*this)[*node.inputs[0].node()].map);
    entry.inlined |= entry.map && !entry.held && entry.fusible && entry.least_depth < entry.depth &&
                     is_cheap_to_repeat(node);
    const std::span<array> inputs = needed_inputs(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Node& source = *inputs[i].node();
      if (source.slot < 0) continue;
      Entry& input = (*this)[source];
      ++input.uses;
      if (!input.pending) continue;
      const bool fuses = entry.map && input.map && same_pass(node, source);
      const int depth = entry.depth + (fuses ? 0 : 1);
      input.depth = std::max(input.depth, depth);
      input.least_depth = std::min(input.least_depth, depth);
      if (entry.map) {
        input.inlined = !entry.inlined && source.size < node.size;
        input.fusible &= fuses && !entry.inlined;
      } else {
        input.row_major |= needs_row_major(node, i);
        input.prologue = takes_prologue(node, i) && source.stream.device == node.stream.device;
        input.fusible &= input.prologue;
      }
    }
  }
}

int Graph::find(int slot) {
  while (entries_[slot].group != slot) {
    slot = entries_[slot].group = entries_[entries_[slot].group].group;
  }
  return slot;
}

void Graph::group() {
  const auto join = [this](int a, int b) {
    const Entry& x = entries_[a];
    const Entry& y = entries_[b];
    if (!y.map || y.inlined || x.depth != y.depth || !same_pass(*x.node, *y.node)) return;
    a = find(a);
    b = find(b);
    entries_[std::max(a, b)].group = std::min(a, b);
  };
  for (int slot = 0; slot < std::ssize(entries_); ++slot) {
    const Entry& entry = entries_[slot];
    if (!entry.map || entry.inlined) continue;
    // Maps that only share an input share a pass if both are stored anyway, or divide alike.
    // Others stay apart, each free to become the prologue of its reader.
    const bool sociable = entry.depth == 0 || is_division(*entry.node);
    for (const array& source : entry.node->inputs) {
      if (source.node()->slot < 0) continue;
      join(slot, source.node()->slot);
      Entry& input = (*this)[*source.node()];
      if (!sociable || input.node->size != entry.node->size) continue;
      if (input.reader >= 0 && entries_[input.reader].node->shape == entry.node->shape) {
        join(slot, input.reader);
      }
      input.reader = slot;
    }
  }
}

int Graph::choose_unit(int slot) {
  Entry& group = entries_[find(slot)];
  if (group.open < 0 || entries_[group.open].feeds >= kMaxFeeds) {
    entries_[slot].previous = std::exchange(group.open, slot);
  }
  return group.open;
}

void Graph::link() {
  const auto mark_exported = [this](Entry& entry) {
    if (!std::exchange(entry.exported, true)) ++entries_[entry.unit].exports;
  };
  for (int slot = 0; slot < std::ssize(entries_); ++slot) {
    Entry& entry = entries_[slot];
    if (!entry.pending) continue;
    entry.unit = choose_unit(slot);
    Entry& first = entries_[entry.unit];
    if (first.last >= 0) entries_[first.last].next = slot;
    first.last = slot;
    if (entry.held) mark_exported(entry);
    for (const array& source : needed_inputs(*entry.node)) {
      if (source.node()->slot < 0) continue;
      Entry& input = (*this)[*source.node()];
      if (input.unit == entry.unit) continue;
      mark_exported(input);
      if (input.pending && input.depth > entry.depth && input.node->size == entry.node->size &&
          std::exchange(input.fed, entry.unit) != entry.unit) {
        ++first.feeds;
      }
    }
  }
}

// Depth first, so that a value is used soon after it is made, and few are alive at once.
void Graph::order(int unit) {
  const auto visit = [this](int first) {
    if (entries_[first].pending && !std::exchange(entries_[first].visited, true)) {
      stack_.push_back({entries_[first].node, 0});
    }
  };
  visit(unit);
  while (!stack_.empty()) {
    auto& [node, next] = stack_.back();
    const Entry& entry = (*this)[*node];
    if (entry.previous >= 0 && !entries_[entry.previous].visited) {
      visit(entry.previous);
    } else if (next < needed_inputs(*node).size()) {
      const Node& input = *node->inputs[next++].node();
      if (input.slot >= 0) visit((*this)[input].unit);
    } else if (entry.next >= 0) {
      stack_.back() = {entries_[entry.next].node, 0};
    } else {
      schedule_.push_back(entry.unit);
      stack_.pop_back();
    }
  }
}

}  // namespace wootz::plan
