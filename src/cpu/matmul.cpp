// Turns a Matmul routine into single products, and shares them among threads.

#include "core/routines/matmul.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/error.h"

#include "core/shape.h"
#include "core/threads.h"
#include "cpu/gemm/gemm.h"
#include "cpu/gemm/packing.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace {

Matrix last_axes(const Operand& operand) {
  const int64_t* end = operand.strides.end();
  return {operand.data, end[-2], end[-1]};
}

// Calls `body(begin, end, threaded)` on ranges of `count` products like `typical`. Many or small
// products go to one thread each, and a few large ones to the whole pool in turn.
template <class Body>
void share(int64_t count, const Gemm& typical, const Body& body) {
  const double each = gemm_cost(typical);
  if (count == 1 || (count < 64 && each > 16 * kGemmTaskCost)) return body(0, count, true);
  parallel_ranges(count, static_cast<int64_t>(kGemmTaskCost / each) + 1,
                  [&](int64_t begin, int64_t end, int /*thread*/) { body(begin, end, false); });
}

void multiply(const Gemm& product, bool threaded) { (threaded ? gemm : gemm_serial)(product); }

// One axis of a batch, and the strides of `a`, `b` and the addend along it.
struct BatchAxis {
  int64_t extent;
  int64_t strides[3];
};
using Batch = SmallVector<BatchAxis, 4>;

// The axes longer than 1, innermost first, and merged where every input walks them as one.
Batch batch_axes(const Stage& stage, const RoutineStage& call) {
  Batch batch;
  const size_t rank =
      std::max_element(call.shapes.begin(), call.shapes.end(), [](auto& a, auto& b) {
        return a.size() < b.size();
      })->size();
  for (size_t back = 3; back <= rank; ++back) {
    BatchAxis axis{1, {}};
    for (size_t i = 0; i < call.shapes.size(); ++i) {
      const Shape& shape = call.shapes[i];
      if (shape.size() < back || shape[shape.size() - back] == 1) continue;
      axis.extent = shape[shape.size() - back];
      axis.strides[i] = stage.inputs[i].strides[shape.size() - back];
    }
    if (axis.extent == 1) continue;
    const auto follows = [&](int i) {
      return axis.strides[i] == batch.back().extent * batch.back().strides[i];
    };
    if (!batch.empty() && follows(0) && follows(1) && follows(2)) {
      batch.back().extent *= axis.extent;
    } else {
      batch.push_back(axis);
    }
  }
  return batch;
}

// Matrices that share `b`, and whose rows are evenly spaced, are one taller matrix.
void stack_rows(Gemm& g, Batch& batch) {
  if (batch.empty() || batch[0].strides[1] != 0) return;
  const auto [extent, strides] = batch[0];
  if (g.m == 1) {
    g.a.row_stride = strides[0];
    g.addend.row_stride = strides[2];
  }
  if (strides[0] != g.m * g.a.row_stride || strides[2] != g.m * g.addend.row_stride) return;
  g.m *= extent;
  batch.erase(batch.begin());
}

void run_batched(const Stage& stage, const RoutineStage& call, Gemm g) {
  if (stage.inputs.size() > 2) g.addend = last_axes(stage.inputs[2]);
  Batch batch = batch_axes(stage, call);
  stack_rows(g, batch);
  if (batch.empty()) return gemm(g);
  const int64_t size = size_of(g.dtype);
  int64_t count = 1;
  for (const BatchAxis& axis : batch) count *= axis.extent;
  share(count, g, [&](int64_t begin, int64_t end, bool threaded) {
    for (int64_t index = begin; index < end;) {
      Gemm item = g;
      item.c = g.c.moved(index * g.m * g.n * size);
      int64_t rest = index;
      for (const auto& [extent, strides] : batch) {
        item =
            Series{extent, strides[0], strides[1], 0, strides[2]}.item(item, rest % extent, size);
        rest /= extent;
      }
      const auto& [extent, strides] = batch[0];
      const int64_t run = threaded ? 1 : std::min(end - index, extent - index % extent);
      if (threaded) {
        gemm(item);
      } else {
        gemm_series(item, {run, strides[0], strides[1], g.m * g.n, strides[2]});
      }
      index += run;
    }
  });
}

// The offset in bytes of a row-major position in the first `rank` axes of an operand.
int64_t offset_of(int64_t position, const Operand& operand, const Shape& shape, size_t rank) {
  int64_t offset = 0;
  for (size_t axis = rank; axis-- > 0; position /= shape[axis]) {
    offset += position % shape[axis] * operand.strides[axis];
  }
  return offset * size_of(operand.dtype);
}

// The offset in bytes of each matrix of an input that the routine's indices name.
std::vector<int64_t> gathered_offsets(const Stage& stage, const RoutineStage& call, int input) {
  const Shape& shape = call.shapes[input];
  const Shape& batch = call.shapes[input + 2];
  const Operand& indices = stage.inputs[input + 2];
  const int64_t matrices = extent_product(shape, 0, shape.size() - 2);
  std::vector<int64_t> offsets(extent_product(batch, 0, batch.size()));
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const void* at = indices.data + offset_of(i, indices, batch, batch.size());
    const int64_t index = indices.dtype == int64   ? *static_cast<const int64_t*>(at)
                          : indices.dtype == int32 ? int64_t{*static_cast<const int32_t*>(at)}
                                                   : int64_t{*static_cast<const uint32_t*>(at)};
    if (index < -matrices || index >= matrices) fail_index(call.routine.caller, index, matrices);
    offsets[i] = offset_of(index < 0 ? index + matrices : index, stage.inputs[input], shape,
                           shape.size() - 2);
  }
  return offsets;
}

// Short matrices that pick the same `b` are copied into one taller matrix, so that `b` is read
// once whether or not the indices are sorted.
void run_gathered(const Stage& stage, const RoutineStage& call, const Gemm& g) {
  constexpr int64_t kGroupBytes = 8 << 20;
  const int64_t most = std::min<int64_t>(512, kGroupBytes / ((g.k + g.n) * size_of(g.dtype))) / g.m;
  const std::vector<int64_t> left = gathered_offsets(stage, call, 0);
  const std::vector<int64_t> right = gathered_offsets(stage, call, 1);
  std::vector<int64_t> order(left.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return right[i]; });
  std::vector<int64_t> starts{0};
  for (int64_t i = 1; i < std::ssize(order); ++i) {
    if (right[order[i]] != right[order[i - 1]] || i + 1 - starts.back() > most) {
      starts.push_back(i);
    }
  }
  const int64_t groups = std::ssize(starts);
  starts.push_back(std::ssize(order));

  const int64_t a_bytes = g.m * g.k * size_of(g.dtype);
  const int64_t c_bytes = g.m * g.n * size_of(g.dtype);
  Gemm typical = g;
  typical.m *= std::ssize(order) / groups;
  share(groups, typical, [&](int64_t begin, int64_t end, bool threaded) {
    for (int64_t group = begin; group < end; ++group) {
      const int64_t* members = order.data() + starts[group];
      const int64_t count = starts[group + 1] - starts[group];
      Gemm item = g;
      item.b = g.b.moved(right[members[0]]);
      if (count == 1) {
        item.a = g.a.moved(left[members[0]]);
        item.c = g.c.moved(members[0] * c_bytes);
        multiply(item, threaded);
        continue;
      }
      std::byte* a = scratch(Scratch::gathered, count * (a_bytes + c_bytes));
      std::byte* c = a + count * a_bytes;
      for (int64_t i = 0; i < count; ++i) {
        copy_matrix(size_of(g.dtype), {a + i * a_bytes, g.k}, g.a.moved(left[members[i]]), g.m,
                    g.k);
      }
      item.m *= count;
      item.a = {a, g.k};
      item.c = {c, g.n};
      multiply(item, threaded);
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(stage.outputs[0].data + members[i] * c_bytes, c + i * c_bytes, c_bytes);
      }
    }
  });
}

void run_segmented(const Stage& stage, const RoutineStage& call, const Gemm& g) {
  const auto* bounds = reinterpret_cast<const int64_t*>(stage.inputs[2].data);
  const int64_t count = extent_product(call.shapes[2], 0, call.shapes[2].size() - 1);
  const int64_t size = size_of(g.dtype);
  Gemm typical = g;
  typical.k = ceil_div(g.k, count);
  share(count, typical, [&](int64_t begin, int64_t end, bool threaded) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t first = bounds[2 * index];
      const int64_t last = bounds[2 * index + 1];
      for (const int64_t bound : {first, last}) {
        if (bound < 0 || bound > g.k) fail_index(call.routine.caller, bound, g.k);
      }
      Gemm item = g;
      item.k = std::max<int64_t>(0, last - first);
      item.a = g.a.from(0, first, size);
      item.b = g.b.from(first, 0, size);
      item.c = g.c.moved(index * g.m * g.n * size);
      multiply(item, threaded);
    }
  });
}

}  // namespace

void run(const Stage& stage, const RoutineStage& call, const Matmul& work) {
  const int64_t n = call.shapes[1].back();
  const Gemm g{.dtype = stage.outputs[0].dtype,
               .m = call.shapes[0].end()[-2],
               .n = n,
               .k = call.shapes[0].back(),
               .a = last_axes(stage.inputs[0]),
               .b = last_axes(stage.inputs[1]),
               .c = {stage.outputs[0].data, n},
               .alpha = work.alpha,
               .beta = work.beta};
  if (work.kind == Matmul::Kind::gathered) return run_gathered(stage, call, g);
  if (work.kind == Matmul::Kind::segmented) return run_segmented(stage, call, g);
  run_batched(stage, call, g);
}

}  // namespace wootz::cpu
