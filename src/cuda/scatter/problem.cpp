#include "cuda/scatter/problem.h"

#include <fmt/core.h>

#include <cstdlib>

#include "cuda/type_name.h"

namespace wootz::cuda::scatter {
namespace {

constexpr int64_t kNarrowLimit = INT32_MAX - 2 * kMaxPiece;

Dtype unsigned_like(Dtype dtype) {
  const size_t size = size_of(dtype);
  return size == 1 ? uint8 : size == 2 ? uint16 : size == 4 ? uint32 : uint64;
}

// The farthest that an operand's element lies from its first.
int64_t reach(const Shape& shape, const Operand& operand) {
  int64_t sum = 0;
  for (int axis = 0; axis < 3; ++axis) sum += (shape[axis] - 1) * std::abs(operand.strides[axis]);
  return sum;
}

}  // namespace

Problem::Problem(Launcher& launcher, const Stage& stage, const ScatterStage& scatter)
    : launcher(launcher),
      operands{stage.inputs[0].data,  stage.inputs[1].data,
               stage.outputs[0].data, launcher.fault(scatter.scatter.caller),
               stage.shape[0],        stage.shape[1],
               stage.shape[2],        scatter.slots},
      combine(scatter.scatter.combine),
      dtype(stage.outputs[0].dtype),
      index_dtype(stage.inputs[0].dtype),
      narrow(std::max({positions(), slots(), reach(stage.shape, stage.inputs[0]),
                       reach(stage.shape, stage.inputs[1])}) <= kNarrowLimit) {
  for (int axis = 0; axis < 3; ++axis) {
    operands.index_strides[axis] = stage.shape[axis] > 1 ? stage.inputs[0].strides[axis] : 0;
    operands.update_strides[axis] = stage.shape[axis] > 1 ? stage.inputs[1].strides[axis] : 0;
  }
  if (dtype == bool_) {
    if (combine == Combine::add) combine = Combine::maximum;
    if (combine == Combine::multiply) combine = Combine::minimum;
    dtype = uint8;
  }
  const bool wraps = is_signed(dtype) && (combine == Combine::add || combine == Combine::multiply);
  if (wraps || combine == Combine::assign) dtype = unsigned_like(dtype);
}

size_t Problem::state_bytes() const {
  if (combine == Combine::assign) return 2 * size_of(dtype);
  if (combine == Combine::minimum || combine == Combine::maximum || is_integer(dtype)) {
    return size_of(dtype);
  }
  return dtype == complex64 ? 2 * sizeof(double) : sizeof(double);
}

Problem Problem::indices_only() const {
  Problem problem = *this;
  problem.combine = Combine::assign;
  problem.dtype = uint8;
  return problem;
}

void Problem::launch(const Kernel& kernel, std::string_view plan_type, void* plan) const {
  constexpr std::string_view kFormulas[] = {"Assign", "Add", "Multiply", "Minimum", "Maximum"};
  const bool dense = operands.index_strides[1] == 1 && operands.update_strides[1] == 1;
  const std::string source = fmt::format(
      R"(#include "cuda/device/scatter_{}.cuh"
namespace wootz::cuda::scatter {{
using In = Reader<{}, {}, {}, {}, Layout::{}>;
static_assert(sizeof(In::Fold::State) == {});
extern "C" __global__ void __launch_bounds__({}, {}) kernel(
    Operands operands, Divisor by_count, Divisor by_inner, {} plan) {{
  {}(In(operands, by_count, by_inner), plan);
}}
}})",
      kernel.header, kFormulas[static_cast<int>(combine)], type_name(dtype), type_name(index_dtype),
      type_name(narrow ? int32 : int64),
      !flat() ? "any"
      : dense ? "dense"
              : "flat",
      state_bytes(), kernel.threads, kernel.resident_blocks, plan_type, kernel.function);
  Operands copy = operands;
  Divisor by_count(operands.count, !narrow);
  Divisor by_inner(operands.inner, !narrow);
  void* arguments[] = {&copy, &by_count, &by_inner, plan};
  launcher.launch_with(source, {dim3(kernel.blocks), dim3(kernel.threads), kernel.shared_bytes},
                       arguments);
}

}  // namespace wootz::cuda::scatter
