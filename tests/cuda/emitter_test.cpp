// Generated kernels compile. None of this needs a GPU.
#include <gtest/gtest.h>

#include "core/threads.h"
#include "cuda/compiler.h"
#include "cuda/dry_launcher.h"
#include "cuda/stages.h"
#include "stages.h"

namespace wootz::testing {
namespace {

constexpr int64_t kHuge = int64_t{5} << 30;
constexpr Dtype kFoldDtypes[] = {bool_, uint32, uint64, int32, int64, float32, float64, complex64};
constexpr Op kFoldOps[] = {Op::Add, Op::Multiply, Op::Minimum, Op::Maximum};

std::vector<Dtype> all_dtypes() {
  std::vector<Dtype> dtypes(kDtypeCount);
  for (int i = 0; i < kDtypeCount; ++i) dtypes[i] = static_cast<Dtype>(i);
  return dtypes;
}

std::vector<std::string> sources_of(const std::vector<Stage>& stages) {
  cuda::DryLauncher launcher;
  for (const Stage& stage : stages) cuda::run(launcher, stage);
  return launcher.sources();
}

bool mentions(const Stage& stage, std::string_view text) {
  return sources_of({stage}).at(0).find(text) != std::string::npos;
}

void expect_compiles(const std::vector<Stage>& stages, int architecture = 90) {
  const std::vector<std::string> sources = sources_of(stages);
  ASSERT_FALSE(sources.empty());
  parallel_for(std::ssize(sources), [&](int64_t i, int /*thread*/) {
    EXPECT_TRUE(cuda::compile(sources[i], architecture).starts_with("\177ELF"));
  });
}

// Every op that computes in `dtype`, with each result feeding the next so that none is dropped.
Stage every_op(Dtype dtype) {
  Program program;
  uint16_t value = emit(program, Op::Load, dtype, 0);
  const uint16_t other = emit(program, Op::Load, dtype, 1);
  const uint16_t condition = emit(program, Op::Load, bool_, 2);
  for (int i = 0; i < kScalarOpCount; ++i) {
    const auto op = static_cast<Op>(i);
    if (!computes_in(info(op).rule, dtype)) continue;
    const uint16_t result =
        op == Op::Select ? emit(program, op, dtype, condition, value, other)
                         : emit(program, op, result_dtype(info(op).rule, dtype), value, other);
    value = emit(program, Op::Add, dtype, value, emit(program, Op::Cast, dtype, result));
  }
  program.results = {value};
  const Operand values = dense(dtype, {99});
  return {MapStage{program}, Device::gpu, {99}, {values, values, dense(bool_, {99})}, {values}};
}

std::vector<Stage> every_layout(Dtype dtype) {
  const Shape matrix{96, 160};
  const Operand whole = dense(dtype, matrix);
  return {
      map_stage({1001}, {dense(dtype, {1001}), strided(dtype, {0}), strided(dtype, {-1}, 1000)},
                dense(dtype, {1001})),
      map_stage(matrix, {whole, strided(dtype, {0, 1}), strided(dtype, {1, 0})},
                strided(dtype, {320, 1})),
      map_stage({1001, 3}, {dense(dtype, {1001, 3}), strided(dtype, {0, 1})},
                dense(dtype, {1001, 3})),
      map_stage(matrix, {whole}, strided(dtype, {321, 2}, 1)),
      map_stage(matrix, {whole, strided(dtype, {1, 96})}, whole),
  };
}

TEST(Emitter, EveryOpCompilesForEveryDtype) {
  std::vector<Stage> stages;
  for (const Dtype dtype : all_dtypes()) stages.push_back(every_op(dtype));
  expect_compiles(stages);
}

TEST(Emitter, EveryCastCompiles) {
  SmallVector<Operand, 3> inputs;
  for (const Dtype from : all_dtypes()) inputs.push_back(dense(from, {99}));
  std::vector<Stage> stages;
  for (const Dtype to : all_dtypes()) stages.push_back(map_stage({99}, inputs, dense(to, {99})));
  expect_compiles(stages);
}

TEST(Emitter, EveryLayoutCompiles) {
  for (const Dtype dtype : {bool_, bfloat16, float32, complex64}) {
    expect_compiles(every_layout(dtype));
  }
  const Shape bits(24, 2);
  Operand reversed = dense(float32, bits);
  std::ranges::reverse(reversed.strides);
  expect_compiles({
      map_stage(bits, {reversed}, dense(float32, bits)),
      map_stage({3, 5000}, {strided(uint8, {1, 3})}, dense(float32, {3, 5000})),
      map_stage({5000, 9}, {strided(float64, {1, 5000})}, dense(int16, {5000, 9})),
      map_stage({kHuge, 3}, {strided(int8, {0, 1})}, dense(int8, {kHuge, 3})),
      map_stage({kHuge, 64}, {strided(int8, {1, kHuge})}, dense(int8, {kHuge, 64})),
      map_stage({96, 160}, SmallVector<Operand, 3>(kMaxStageInputs, strided(float64, {1, 96})),
                dense(float64, {96, 160})),
  });
}

TEST(Emitter, ConstantsPositionsAndSeveralOutputsCompile) {
  Program program{.constants = {7}};
  const uint16_t position = emit(program, Op::Position, int64);
  const uint16_t constant = emit(program, Op::Constant, int64);
  program.results = {emit(program, Op::FloorDivide, int64, position, constant),
                     emit(program, Op::Less, bool_, position, constant)};
  Program fill{.constants = {7}};
  fill.results = {emit(fill, Op::Constant, complex64)};
  expect_compiles({{MapStage{program},
                    Device::gpu,
                    {99},
                    {strided(int64, {2}, 5)},
                    {dense(int64, {99}), dense(bool_, {99})}},
                   {MapStage{fill}, Device::gpu, {99}, {}, {dense(complex64, {99})}}});
}

TEST(Emitter, ReductionsAndScansCompile) {
  const Shape shapes[] = {{1, 1 << 20, 1}, {999, 25, 1}, {3, 5000, 64}, {9, 3, 3}, {1, kHuge, 1}};
  std::vector<Stage> stages;
  for (size_t turn = 0; const Dtype dtype : kFoldDtypes) {
    for (const Op op : kFoldOps) {
      const Shape& shape = shapes[turn++ % std::size(shapes)];
      stages.push_back(reduce_stage({op, false}, dtype, shape));
      stages.push_back(scan_stage(op, dtype, shape));
      if (op == Op::Minimum) stages.push_back(reduce_stage({op, true}, dtype, shape));
    }
  }
  expect_compiles(stages);
}

TEST(Emitter, GathersCompile) {
  Stage locate = gather_stage(int64, int32, 10, 99, 4);
  std::get<GatherStage>(locate.work).locate = true;
  expect_compiles({gather_stage(bool_, int32, 10, 99, 3), gather_stage(float16, uint32, 10, 99, 3),
                   gather_stage(uint8, int64, 10, kHuge, 4), gather_stage(int32, int32, 10, 99, 2),
                   gather_stage(complex64, int64, 10, 99, 64), locate});
}

TEST(Emitter, ScattersCompile) {
  constexpr Combine kCombines[] = {Combine::assign, Combine::add, Combine::multiply,
                                   Combine::minimum, Combine::maximum};
  constexpr int64_t kSlots[] = {50, 1 << 22, int64_t{1} << 33};
  std::vector<Stage> stages;
  for (size_t turn = 0; const Dtype dtype : all_dtypes()) {
    for (int64_t inner : {1, 64}) {
      const Combine combine = kCombines[turn % std::size(kCombines)];
      const int64_t slots = kSlots[turn++ % std::size(kSlots)];
      stages.push_back(scatter_stage(combine, dtype, slots, {1, 1 << 24, inner}));
    }
  }
  expect_compiles(stages);
}

TEST(Emitter, SortsCompile) {
  using enum Sort::Mode;
  constexpr Sort kSorts[] = {{full, false}, {full, true}, {top, false, 5}, {partition, true, 5}};
  constexpr int64_t kLengths[] = {12, 1000, 1 << 22};
  std::vector<Stage> stages;
  for (size_t turn = 0; const Dtype dtype : all_dtypes()) {
    const Sort sort = kSorts[turn % std::size(kSorts)];
    stages.push_back(sort_stage(sort, dtype, {3, kLengths[turn++ % std::size(kLengths)]}));
  }
  expect_compiles(stages);
}

TEST(Emitter, KernelsCompileForTheOldestAndNewestGpus) {
  std::vector<Stage> stages = every_layout(bfloat16);
  stages.push_back(reduce_stage({Op::Add, false}, float32, {1, 1 << 20, 1}));
  stages.push_back(scan_stage(Op::Add, float32, {1, 1 << 20, 1}));
  stages.push_back(gather_stage(float32, int32, 10, 99, 64));
  stages.push_back(scatter_stage(Combine::add, float32, 1 << 22, {1, 1 << 24, 1}));
  stages.push_back(sort_stage({Sort::Mode::full, true}, float32, {1, 1 << 22}));
  expect_compiles(stages, 75);
  expect_compiles(stages, 120);
  const std::string for_unknown_gpu = cuda::compile(sources_of(stages)[0], 990);
  EXPECT_NE(for_unknown_gpu.find(".entry kernel"), std::string::npos);
}

TEST(Emitter, SizesStridesAndScalarsDoNotChangeTheSource) {
  const auto stage = [](int64_t rows, int64_t columns, uint64_t scalar) {
    Program program{.constants = {scalar}};
    const uint16_t value = emit(program, Op::Load, int32);
    program.results = {emit(program, Op::Add, int32, value, emit(program, Op::Constant, int32))};
    return Stage{MapStage{program},
                 Device::gpu,
                 {rows, columns},
                 {strided(int32, {2 * columns, 1})},
                 {dense(int32, {rows, columns})}};
  };
  EXPECT_EQ(sources_of({stage(5, 8, 1), stage(70000, 444, 2)}).size(), 1);
}

TEST(Emitter, AccessesAreAsWideAsAlignmentAllows) {
  const Shape shape{96, 160};
  const auto copy = [&](const Operand& input) {
    return map_stage(shape, {input}, dense(float32, shape));
  };
  EXPECT_TRUE(mentions(copy(strided(float32, {164, 1}, 4)), "Access::row"));
  EXPECT_TRUE(mentions(copy(strided(float32, {164, 1}, 1)), "Access::strided"));
  EXPECT_TRUE(mentions(copy(strided(float32, {161, 1})), "Access::strided"));
  EXPECT_TRUE(mentions(copy(strided(float32, {1, 96})), "Access::staged"));
  EXPECT_TRUE(mentions(copy(strided(float32, {164, 1})), "Walk<int32_t"));
  EXPECT_TRUE(mentions(copy(strided(float32, {kHuge, 1})), "Walk<int64_t"));
  EXPECT_TRUE(mentions(gather_stage(float16, int32, 10, 99, 64), "uint4"));
}

TEST(Compiler, AnErrorCarriesTheLog) {
  try {
    cuda::compile("int x = missing_name;", 90);
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_NE(std::string(error.what()).find("is undefined"), std::string::npos);
  }
}

}  // namespace
}  // namespace wootz::testing
