#include "ops/contractions.h"
#include "ops/einsum_plan.h"
#include "wootz/arrangement.h"
#include "wootz/products.h"

namespace wootz {
namespace {

// An array, and a different label for each of its axes.
struct Tensor {
  array values;
  Labels labels;
};

// Takes the diagonal of each repeated label, and drops the axes that broadcast.
Tensor to_tensor(array values, Labels labels, const Equation& equation, Stream stream) {
  for (size_t axis = 0; axis < labels.size();) {
    const Label label = labels[axis];
    if (const size_t twin = labels.rfind(label); twin != axis) {
      values = diagonal(values, 0, axis, twin, stream);
      labels.erase(twin, 1).erase(axis, 1) += label;
    } else if (values.shape()[axis] != equation.extents[label]) {
      values = squeeze(values, static_cast<int>(axis), stream);
      labels.erase(axis, 1);
    } else {
      ++axis;
    }
  }
  return {std::move(values), std::move(labels)};
}

Tensor sum_all_but(Tensor tensor, const LabelSet& kept, Stream stream) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(tensor.labels); ++axis) {
    if (!kept[tensor.labels[axis]]) axes.push_back(axis);
  }
  if (axes.empty()) return tensor;
  std::erase_if(tensor.labels, [&](Label label) { return !kept[label]; });
  return {sum(tensor.values, axes, false, stream), std::move(tensor.labels)};
}

Tensor contract_tensors(Tensor a, Tensor b, const LabelSet& kept, const Labels& output,
                        Stream stream) {
  const LabelSet common = label_set(a.labels) & label_set(b.labels);
  a = sum_all_but(std::move(a), kept | common, stream);
  b = sum_all_but(std::move(b), kept | common, stream);
  // The operand that has the output's last axis goes right, so that the result is row-major.
  if (!output.empty() && !common[output.back()] && label_set(a.labels)[output.back()]) {
    std::swap(a, b);
  }
  AxisPairs shared;
  AxisPairs summed;
  Labels labels;
  for (int axis = 0; axis < std::ssize(a.labels); ++axis) {
    const Label label = a.labels[axis];
    if (!common[label]) continue;
    AxisPairs& pairs = kept[label] ? shared : summed;
    pairs.a.push_back(axis);
    pairs.b.push_back(static_cast<int>(b.labels.find(label)));
    if (kept[label]) labels += label;
  }
  for (const Label label : a.labels + b.labels) {
    if (!common[label]) labels += label;
  }
  return {contract("einsum", a.values, b.values, shared, summed, stream), std::move(labels)};
}

// Each term of a sum takes a multiplication for each operand but the first, and an addition.
double operations(const Equation& equation, size_t operands, const LabelSet& involved,
                  const LabelSet& kept) {
  return equation.size(involved) * (std::max<size_t>(1, operands - 1) + (involved != kept ? 1 : 0));
}

}  // namespace

array einsum(const std::string& subscripts, const std::vector<array>& operands, Where s) {
  const Stream stream = to_stream(s);
  const Equation equation("einsum", subscripts, operands);
  std::vector<Tensor> tensors;
  tensors.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    tensors.push_back(to_tensor(operands[i], equation.inputs[i], equation, stream));
  }
  const auto take = [&](int place) {
    Tensor tensor = std::move(tensors[place]);
    tensors.erase(tensors.begin() + place);
    return tensor;
  };
  for (const Contraction& step : plan_contractions(equation)) {
    Tensor last = take(step.operands.back());
    tensors.push_back(step.operands.size() == 1
                          ? sum_all_but(std::move(last), step.kept, stream)
                          : contract_tensors(take(step.operands[0]), std::move(last), step.kept,
                                             equation.output, stream));
  }
  std::vector<int> order;
  for (const Label label : equation.output) {
    order.push_back(static_cast<int>(tensors[0].labels.find(label)));
  }
  return transpose(tensors[0].values, order, stream);
}

std::pair<std::vector<std::vector<int>>, std::string> einsum_path(
    const std::string& subscripts, const std::vector<array>& operands) {
  const Equation equation("einsum_path", subscripts, operands);
  std::vector<std::vector<int>> path;
  LabelSet all;
  size_t loops = 0;
  double total = 0;
  for (const Contraction& step : plan_contractions(equation)) {
    path.push_back(step.operands);
    all |= step.involved;
    loops = std::max(loops, step.involved.count());
    total += operations(equation, step.operands.size(), step.involved, step.kept);
  }
  return {path, fmt::format("  Complete contraction:  {}\n"
                            "         Naive scaling:  {}\n"
                            "     Optimized scaling:  {}\n"
                            "      Naive FLOP count:  {:.0f}\n"
                            "  Optimized FLOP count:  {:.0f}\n",
                            subscripts, all.count(), loops,
                            operations(equation, operands.size(), all, label_set(equation.output)),
                            total)};
}

}  // namespace wootz
