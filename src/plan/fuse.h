#pragma once

#include "plan/graph.h"
#include "plan/stage.h"

namespace wootz::plan {

/// Where an evaluated or planned node lies, over its own shape. An immediate gets one host element.
Operand operand_of(const Node& node);

/// A new, unwritten buffer for a node's value, with these strides.
Operand new_operand(const Node& node, Strides strides);

/// Makes `operand` the node's value.
void bind(Node& node, Operand operand);

/// Turns groups of maps into programs, and appends their stages to a plan.
class Fuser {
 public:
  Fuser(Graph& graph, std::vector<Stage>& stages) : graph_(graph), stages_(stages) {}

  /// Computes a group and binds its exported nodes. A group too large for one stage is cut, in
  /// dependency order.
  void emit(int unit);

  /// Appends a map stage with no outputs yet, over the node's shape, whose one result is the node's
  /// value: its group's program if that was deferred, else a load.
  Stage& source(Node& node, Device device);

  /// Writes the node's value to `destination`, a view with the node's shape.
  void copy(Node& node, Operand destination, Device device);

 private:
  void open(const Shape& shape, Device device);
  void append_group(int unit);
  size_t most_inputs(const Node& map);
  uint16_t append(const Node& map);
  uint16_t value_of(const Node& node);
  uint16_t push(Op op, Dtype dtype, int a, int b = 0, int c = 0);
  uint16_t push_input(Op op, Operand input, const Shape& shape);
  void store_live_values();
  Stage& stage() { return stages_.back(); }
  Program& program() { return std::get<MapStage>(stage().work).program; }

  Graph& graph_;
  std::vector<Stage>& stages_;
  int number_ = -1;        // Tells the open program from earlier ones.
  int first_member_ = -1;  // The first entry that it computes,
  int members_ = 0;        // and how many.
  int live_ = 0;           // Its values that are held, or have reads to come.
};

}  // namespace wootz::plan
