#include "plan/plan.h"

#include "core/routines/compact.h"
#include "core/routines/splice.h"
#include "plan/fuse.h"
#include "plan/graph.h"
#include "plan/layout.h"
#include "plan/rows.h"

namespace wootz::plan {
namespace {

// Lowers each unit of a graph to stages, or to a view of its input's buffer.
class Lowering {
 public:
  Lowering(Graph& graph, std::vector<Stage>& stages)
      : graph_(graph), stages_(stages), fuser_(graph, stages) {}

  void lower_units() {
    // Stages are large, so their list should not have to grow.
    const auto has_stage = [this](int unit) {
      const Graph::Entry& entry = graph_[unit];
      if (entry.map) return stands_alone(entry);
      return entry.node->as<Restride>() == nullptr && entry.node->as<Reshape>() == nullptr;
    };
    stages_.reserve(stages_.size() + std::ranges::count_if(graph_.schedule(), has_stage));
    for (const int unit : graph_.schedule()) lower_unit(unit);
  }

  void lower_constant(Node& node) {
    if (node.size == 0) return bind_empty(node);
    bind(node, node.size == 1 ? operand_of(node) : dense_copy(node, node.stream.device));
  }

 private:
  bool stands_alone(const Graph::Entry& map) const { return !map.inlined && !graph_.deferred(map); }

  void lower_unit(int unit) {
    const Graph::Entry& entry = graph_[unit];
    if (entry.map) {
      if (stands_alone(entry)) fuser_.emit(unit);
    } else if (entry.node->size == 0) {
      bind_empty(*entry.node);
    } else {
      std::visit([&](const auto& p) { lower(*entry.node, p); }, entry.node->primitive);
    }
  }

  static Node& input(const Node& node, size_t i) { return *node.inputs[i].node(); }

  static void bind_empty(Node& node) {
    bind(node, {make_host_buffer(0), 0, row_major_strides(node.shape)});
  }

  Operand dense_copy(Node& node, Device device) {
    Operand copy = new_operand(node, row_major_strides(node.shape));
    fuser_.copy(node, copy, device);
    return copy;
  }

  Operand dense(Node& node, Device device) {
    const bool ready = node.buffer && is_row_major(node.shape, node.strides);
    return ready ? operand_of(node) : dense_copy(node, device);
  }

  // A view that outlives the plan must not see later writes through a loan.
  void bind_view(Node& node, Operand view) {
    view.dtype = node.dtype;
    const bool on_loan = view.buffer->loans > 0;
    bind(node, std::move(view));
    if (!on_loan || !graph_[node].held) return;
    bind(node, dense_copy(node, node.stream.device));
  }

  // Appends a stage whose output is the node's new row-major buffer.
  template <class Work>
  Stage& emit(Node& node, Work work, const Shape& shape) {
    Operand output = new_operand(node, row_major_strides(node.shape));
    bind(node, output);
    stages_.push_back({std::move(work), node.stream.device, shape, {}, {std::move(output)}});
    return stages_.back();
  }

  static Operand broadcast(const Node& node, size_t rank) {
    Operand operand = operand_of(node);
    operand.strides = broadcast_strides(node.shape, operand.strides, rank);
    return operand;
  }

  // These never stand alone as a pending unit.
  static void lower(Node& /*node*/, const Leaf& /*leaf*/) {}
  static void lower(Node& /*node*/, const Constant& /*constant*/) {}
  static void lower(Node& /*node*/, const Map& /*map*/) {}

  void lower(Node& node, const Restride& restride) {
    Operand view = operand_of(input(node, 0));
    apply(restride, view);
    bind_view(node, std::move(view));
  }

  void lower(Node& node, const Reshape& /*reshape*/) {
    Node& source = input(node, 0);
    Operand view = operand_of(source);
    std::optional<Strides> strides = reshaped_strides(source.shape, view.strides, node.shape);
    if (!strides) view = dense_copy(source, node.stream.device);
    view.strides = strides ? std::move(*strides) : row_major_strides(node.shape);
    bind_view(node, std::move(view));
  }

  void lower(Node& node, const Reinterpret& reinterpret) {
    Node& source = input(node, 0);
    Operand view = dense(source, node.stream.device);
    const auto from = static_cast<int64_t>(size_of(source.dtype));
    const auto to = static_cast<int64_t>(size_of(node.dtype));
    // Borrowed memory is aligned only for its own dtype.
    if (view.offset * from % to != 0 || (to > from && view.buffer->lender)) {
      view = dense_copy(source, node.stream.device);
    }
    view.offset = view.offset * from / to + reinterpret.offset;
    view.strides = reinterpret.strides;
    bind_view(node, std::move(view));
  }

  void lower(Node& node, const Copy& /*copy*/) {
    bind(node, dense_copy(input(node, 0), node.stream.device));
  }

  // Keeps the inputs' memory order as far as [outer, length, inner] allows.
  void lower(Node& node, const Reduce& reduce) {
    Stage& stage = fuser_.source(input(node, 0), node.stream.device);
    Axes order = common_order(stage);
    const auto kept = [&](int axis) { return node.shape[axis] != 1; };
    auto* inner = order.end();
    while (kept(inner[-1])) --inner;
    auto* folded = std::stable_partition(order.begin(), inner, kept);
    const auto extent = [&](const int* first, const int* last) {
      int64_t product = 1;
      for (; first != last; ++first) product *= stage.shape[*first];
      return product;
    };
    stage.work = ReduceStage{reduce, std::move(std::get<MapStage>(stage.work).program),
                             extent(order.begin(), folded), extent(folded, inner),
                             extent(inner, order.end())};
    Operand output = new_operand(node, dense_strides(node.shape, order));
    bind(node, output);
    output.strides = broadcast_strides(node.shape, output.strides, node.shape.size());
    stage.outputs.push_back(std::move(output));
    collapse(stage, order, 1ULL << (folded - order.begin()) | 1ULL << (inner - order.begin()));
  }

  void lower(Node& node, const Scan& scan) {
    Operand values = dense(input(node, 0), node.stream.device);
    emit(node, ScanStage{scan}, node.shape).inputs.push_back(std::move(values));
  }

  void lower(Node& node, const Sort& sort) {
    Node& source = input(node, 0);
    const int64_t length = source.shape.back();
    Operand rows = dense(source, node.stream.device);
    rows.strides = {length, 1};
    Stage& stage = emit(node, SortStage{sort}, {source.size / length, length});
    stage.inputs.push_back(std::move(rows));
    stage.outputs[0].strides = {node.shape.back(), 1};
  }

  void lower(Node& node, const Gather& gather) {
    const Node& source = input(node, 0);
    Operand values = gather.locate ? Operand{{}, 0, row_major_strides(source.shape), node.dtype}
                                   : operand_of(source);
    GatherStage work{{}, gather.locate, gather.caller};
    for (const int axis : gather.axes) {
      work.lookups.push_back({source.shape[axis], values.strides[axis]});
    }
    apply(Restride{gather.walks, Shape(node.shape.size(), 1), {}}, values);
    Stage& stage = emit(node, std::move(work), node.shape);
    stage.inputs.push_back(std::move(values));
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      stage.inputs.push_back(broadcast(input(node, i), node.shape.size()));
    }
    collapse(stage, memory_order(node.shape, node.strides));
  }

  // The copy of the target costs nothing when the runtime can donate its buffer.
  void lower(Node& node, const Scatter& scatter) {
    Operand target = dense_copy(input(node, 0), node.stream.device);
    bind(node, target);
    stages_.push_back({ScatterStage{scatter, node.shape[1]},
                       node.stream.device,
                       {node.shape[0], input(node, 1).shape[1], node.shape[2]},
                       {broadcast(input(node, 1), 3), broadcast(input(node, 2), 3)},
                       {std::move(target)}});
  }

  void lower(Node& node, const SliceUpdate& update) {
    Operand window = dense_copy(input(node, 0), node.stream.device);
    bind(node, window);
    for (size_t axis = 0; axis < node.shape.size(); ++axis) {
      window.offset += update.start[axis] * window.strides[axis];
      window.strides[axis] *= update.steps[axis];
    }
    fuser_.copy(input(node, 1), std::move(window), node.stream.device);
  }

  // A stage for each piece passes over the result that often, and shares cache lines with the next.
  // That pays where it fuses a program or a change of layout, or shares long rows among CPU
  // threads.
  static bool joins_at_once(const Node& node, int axis) {
    constexpr size_t kNarrowBytes = 16;
    constexpr size_t kShortRowBytes = 4 << 10;
    const auto rows = static_cast<size_t>(extent_product(node.shape, 0, axis));
    const auto narrow = [&](const array& piece) { return piece.nbytes() / rows <= kNarrowBytes; };
    const auto stored = [](const array& piece) {
      return piece.node()->buffer && is_row_major(piece.shape(), piece.node()->strides);
    };
    const auto empty = [](const array& piece) { return piece.size() == 0; };
    if (node.inputs.size() > Splice::kMost || std::ranges::any_of(node.inputs, empty)) return false;
    const bool on_gpu = node.stream.device.type == Device::gpu;
    if (std::ranges::all_of(node.inputs, stored)) {
      return on_gpu || node.size / rows * size_of(node.dtype) <= kShortRowBytes;
    }
    return on_gpu && rows > 1 && std::ranges::all_of(node.inputs, narrow);
  }

  void lower(Node& node, const Concatenate& concatenate) {
    if (joins_at_once(node, concatenate.axis)) {
      return lower(node, routine("concatenate", Splice{Splice::Join{concatenate.axis}}, ~0U));
    }
    Operand window = new_operand(node, row_major_strides(node.shape));
    bind(node, window);
    for (const array& piece : node.inputs) {
      fuser_.copy(*piece.node(), window, node.stream.device);
      window.offset += piece.shape()[concatenate.axis] * window.strides[concatenate.axis];
    }
  }

  void lower(Node& node, const Routine& routine) {
    RoutineStage work{routine, {}};
    SmallVector<Operand, 3> operands;
    const auto* compact = std::get_if<std::shared_ptr<const Compact>>(&routine.work);
    const bool updates = compact != nullptr && (*compact)->step == Compact::Step::place;
    for (size_t i = 0; i < node.inputs.size() - (updates ? 1 : 0); ++i) {
      Node& source = input(node, i);
      work.shapes.push_back(source.shape);
      operands.push_back((routine.dense >> i & 1) != 0 ? dense(source, node.stream.device)
                                                       : operand_of(source));
    }
    if (!updates) {
      emit(node, std::move(work), node.shape).inputs = std::move(operands);
      return;
    }
    Operand target = dense_copy(*node.inputs.back().node(), node.stream.device);
    bind(node, target);
    stages_.push_back({std::move(work),
                       node.stream.device,
                       node.shape,
                       std::move(operands),
                       {std::move(target)}});
  }

  Graph& graph_;
  std::vector<Stage>& stages_;
  Fuser fuser_;
};

}  // namespace

void make_plan(std::span<const array> outputs, Plan& plan) {
  static Graph& graph = *new Graph;  // Reused for its capacity, under the graph lock.
  SmallVector<Node*, 4> constants;
  try {
    graph.build(outputs);
    Lowering lowering(graph, plan.stages);
    lowering.lower_units();
    // Last, so that the stages above could take them as arguments.
    for (const array& output : outputs) {
      if (!output.node()->buffer) lowering.lower_constant(*constants.emplace_back(output.node()));
    }
    size_t replaced = plan.replaced.size();
    for (const Graph::Entry& entry : graph.entries()) {
      if (entry.held) replaced += entry.node->inputs.size();
    }
    plan.replaced.reserve(replaced);  // So that nothing throws once the graph starts to change.
    if (plan.stages.size() > 1 && std::ranges::any_of(plan.stages, folds_rows)) {
      for (const Graph::Entry& entry : graph.entries()) {
        if (entry.pending && !entry.held) entry.node->buffer = {};
      }
      join_rows(plan.stages);
    }
  } catch (...) {
    for (const Graph::Entry& entry : graph.entries()) {
      if (entry.pending) entry.node->buffer = {};
    }
    for (Node* constant : constants) constant->buffer = {};
    graph.clear();
    throw;
  }
  for (const Graph::Entry& entry : graph.entries()) {
    if (!entry.held || !entry.node->buffer) continue;  // The others go with their readers.
    std::ranges::move(entry.node->inputs, std::back_inserter(plan.replaced));
    entry.node->inputs.clear();
  }
  graph.clear();
}

}  // namespace wootz::plan
