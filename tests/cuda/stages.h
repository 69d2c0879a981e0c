#pragma once

#include <vector>

#include "plan/stage.h"

// Stages as the planner would make them, but with no memory.
namespace wootz::testing {

inline Operand strided(Dtype dtype, const Strides& strides, int64_t offset = 0) {
  return {.offset = offset, .strides = strides, .dtype = dtype};
}

inline Operand dense(Dtype dtype, const Shape& shape) {
  Strides strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strided(dtype, strides);
}

inline uint16_t emit(Program& program, Op op, Dtype dtype, uint16_t a = 0, uint16_t b = 0,
                     uint16_t c = 0) {
  program.code.push_back({op, dtype, {a, b, c}});
  return static_cast<uint16_t>(program.code.size() - 1);
}

/// Adds the inputs up in `dtype`.
inline Program sum_of(const SmallVector<Operand, 3>& inputs, Dtype dtype) {
  Program program;
  uint16_t sum = 0;
  for (uint16_t i = 0; const Operand& input : inputs) {
    const uint16_t term = emit(program, Op::Cast, dtype, emit(program, Op::Load, input.dtype, i));
    sum = i++ == 0 ? term : emit(program, Op::Add, dtype, sum, term);
  }
  program.results = {sum};
  return program;
}

inline Stage map_stage(const Shape& shape, const SmallVector<Operand, 3>& inputs,
                       const Operand& output) {
  return {MapStage{sum_of(inputs, output.dtype)}, Device::gpu, shape, inputs, {output}};
}

/// The shape is [outer, length, inner], here and in a scan.
inline Stage reduce_stage(Reduce reduce, Dtype dtype, const Shape& shape) {
  const Operand input = dense(dtype, shape);
  return {ReduceStage{reduce, sum_of({input}, dtype), shape[0], shape[1], shape[2]},
          Device::gpu,
          shape,
          {input},
          {dense(reduce.position ? uint32 : dtype, {shape[0], shape[2]})}};
}

inline Stage scan_stage(Op op, Dtype dtype, const Shape& shape) {
  const Operand values = dense(dtype, shape);
  return {ScanStage{{op, false, true}}, Device::gpu, shape, {values}, {values}};
}

/// Takes `count` of a table's `rows` rows.
inline Stage gather_stage(Dtype dtype, Dtype index, int64_t rows, int64_t count, int64_t width) {
  return {GatherStage{{{rows, width}}, false, "take"},
          Device::gpu,
          {count, width},
          {strided(dtype, {0, 1}), strided(index, {1, 0})},
          {dense(dtype, {count, width})}};
}

/// The shape is [outer, count, inner], with one index for each row of updates.
inline Stage scatter_stage(Combine combine, Dtype dtype, int64_t slots, const Shape& shape) {
  return {ScatterStage{{combine, "scatter"}, slots},
          Device::gpu,
          shape,
          {strided(int64, {0, 1, 0}), dense(dtype, shape)},
          {dense(dtype, {shape[0], slots, shape[2]})}};
}

inline Stage sort_stage(Sort sort, Dtype dtype, const Shape& shape) {
  const Shape result{shape[0], sort.mode == Sort::Mode::top ? sort.k : shape[1]};
  return {SortStage{sort},
          Device::gpu,
          shape,
          {dense(dtype, shape)},
          {dense(sort.indices ? uint32 : dtype, result)}};
}

}  // namespace wootz::testing
