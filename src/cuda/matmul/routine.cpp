// Turns a Matmul routine into a Gemm.

#include "core/routines/matmul.h"
#include "core/shape.h"
#include "cuda/copy.h"
#include "cuda/matmul/gemm.h"
#include "cuda/matmul/layout.h"
#include "cuda/stages.h"
#include "cuda/walk.h"
#include "plan/layout.h"

namespace wootz::cuda {
namespace {

// In a dry run, it is aligned as it will be.
void* data_of(const Operand& operand) { return reinterpret_cast<void*>(address_of(operand)); }

Matrices last_axes(const Operand& operand) {
  return {data_of(operand), operand.strides.end()[-2], operand.strides.end()[-1]};
}

// The shape and operands of a loop over the batch: what steps along it for `a`, `b` and the addend.
class Batch {
 public:
  explicit Batch(Shape shape) { loop_.shape = std::move(shape); }

  // The last `inner` axes of `shape` are no part of the batch.
  void add(const Operand& operand, const Shape& shape, size_t inner) {
    const Strides strides(operand.strides.begin(), operand.strides.end() - inner);
    loop_.inputs.push_back({.strides = plan::broadcast_strides({shape.begin(), shape.end() - inner},
                                                               strides, loop_.shape.size()),
                            .dtype = operand.dtype});
  }

  void multiply(Launcher& launcher, Dtype dtype, Gemm gemm) {
    Axes order;
    for (int axis = 0; axis < std::ssize(loop_.shape); ++axis) {
      if (loop_.shape[axis] > 1) order.push_back(axis);
    }
    if (!order.empty()) plan::collapse(loop_, order);
    const size_t rank = order.empty() ? 0 : loop_.shape.size();
    gemm.rank = static_cast<int>(std::min<size_t>(rank, kMaxBatchAxes));
    for (int axis = 0; axis < gemm.rank; ++axis) {
      gemm.c.batch_strides[axis] = gemm.items() * gemm.m * gemm.n;
      gemm.batch[axis] = loop_.shape[rank - 1 - axis];
      for (size_t i = 0; i < loop_.inputs.size(); ++i) {
        (gemm.*kRoles[i]).batch_strides[axis] = loop_.inputs[i].strides[rank - 1 - axis];
      }
    }
    const size_t outer = rank - gemm.rank;
    for (int64_t index = 0; index < extent_product(loop_.shape, 0, outer); ++index) {
      cuda::multiply(launcher, dtype, slice(gemm, dtype, outer, index));
    }
  }

 private:
  static constexpr Matrices Gemm::*kRoles[] = {&Gemm::a, &Gemm::b, &Gemm::addend};

  // The items at a row-major `index` in the `outer` axes that a Gemm has no room for.
  Gemm slice(Gemm gemm, Dtype dtype, size_t outer, int64_t index) const {
    advance(gemm.c.data, index * gemm.items() * gemm.m * gemm.n, dtype);
    for (size_t axis = outer; axis-- > 0; index /= loop_.shape[axis]) {
      for (size_t i = 0; i < loop_.inputs.size(); ++i) {
        Matrices& x = gemm.*kRoles[i];
        const Operand& input = loop_.inputs[i];
        advance(x.picks.count == 0 ? x.data : x.picks.indices,
                index % loop_.shape[axis] * input.strides[axis], input.dtype);
      }
    }
    return gemm;
  }

  Stage loop_;
};

// Points `x` at the matrices of an input, which are copied if they are not evenly spaced.
[[nodiscard]] Memory pick_from(Launcher& launcher, const Operand& input, const Shape& shape,
                               const Operand& indices, Matrices& x) {
  const Shape flat{extent_product(shape, 0, shape.size() - 2), shape.end()[-2], shape.back()};
  Operand matrices{.offset = input.offset, .dtype = input.dtype, .data = input.data};
  Memory memory;
  if (const auto strides = plan::reshaped_strides(shape, input.strides, flat)) {
    matrices.strides = *strides;
  } else {
    Temporary dense(launcher, shape, input.dtype);
    copy(launcher, shape, input, dense.operand);
    matrices = {
        .strides = row_major_strides(flat), .dtype = input.dtype, .data = dense.operand.data};
    memory = std::move(dense.memory);
  }
  x = last_axes(matrices);
  const Picks::Type type = indices.dtype == int64   ? Picks::Type::int64
                           : indices.dtype == int32 ? Picks::Type::int32
                                                    : Picks::Type::uint32;
  x.picks = {indices.data, type, flat[0], flat[0] == 1 ? 0 : matrices.strides[0]};
  return memory;
}

Shape batch_of(const std::vector<Shape>& shapes) {
  Shape batch(std::max(shapes[0].size(), shapes[1].size()) - 2, 1);
  for (const Shape& shape : shapes) {
    for (int64_t back = 1; back + 2 <= std::ssize(shape); ++back) {
      batch.end()[-back] = std::max(batch.end()[-back], shape.end()[-back - 2]);
    }
  }
  return batch;
}

}  // namespace

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Matmul& work) {
  const Dtype dtype = stage.outputs[0].dtype;
  const std::vector<Shape>& shapes = call.shapes;
  Gemm gemm{.m = shapes[0].end()[-2],
            .n = shapes[1].back(),
            .k = shapes[0].back(),
            .a = last_axes(stage.inputs[0]),
            .b = last_axes(stage.inputs[1]),
            .c = {data_of(stage.outputs[0]), shapes[1].back()},
            .alpha = work.alpha};
  if (work.kind == Matmul::Kind::batched) {
    if (shapes.size() > 2) {
      gemm.addend = last_axes(stage.inputs[2]);
      gemm.beta = work.beta;
    }
    Batch batch(batch_of(shapes));
    for (size_t i = 0; i < shapes.size(); ++i) batch.add(stage.inputs[i], shapes[i], 2);
    return batch.multiply(launcher, dtype, gemm);
  }

  gemm.fault = static_cast<Fault*>(launcher.fault(call.routine.caller));
  if (work.kind == Matmul::Kind::segmented) {
    gemm.segmented = true;
    gemm.segments = reinterpret_cast<const long long*>(stage.inputs[2].data);
    return Batch({extent_product(shapes[2], 0, shapes[2].size() - 1)})
        .multiply(launcher, dtype, gemm);
  }
  const Memory a = pick_from(launcher, stage.inputs[0], shapes[0], stage.inputs[2], gemm.a);
  const Memory b = pick_from(launcher, stage.inputs[1], shapes[1], stage.inputs[3], gemm.b);
  Batch batch(shapes[2]);
  for (const int i : {2, 3}) batch.add(stage.inputs[i], shapes[i], 0);
  batch.multiply(launcher, dtype, gemm);
}

}  // namespace wootz::cuda
