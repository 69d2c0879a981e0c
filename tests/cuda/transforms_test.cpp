// The Fourier, Hadamard and random kernels compile. None of this needs a GPU.
#include <gtest/gtest.h>

#include "core/routines/fourier.h"
#include "core/routines/hadamard.h"
#include "core/threads.h"
#include "cuda/compiler.h"
#include "cuda/dry_launcher.h"
#include "cuda/stages.h"
#include "stages.h"

namespace wootz::testing {
namespace {

void expect_compiles(const cuda::DryLauncher& launcher, size_t count, int architecture) {
  const std::vector<std::string>& sources = launcher.sources();
  EXPECT_EQ(sources.size(), count);
  parallel_for(std::ssize(sources), [&](int64_t i, int /*thread*/) {
    EXPECT_TRUE(cuda::compile(sources[i], architecture).starts_with("\177ELF"));
  });
}

void plan_fourier(cuda::Launcher& launcher, int64_t length, bool real, bool inverse, bool columns) {
  constexpr int64_t kLines = 1 << 16;
  const int64_t terms = real ? length / 2 + 1 : length;
  const Dtype signal = real ? float32 : complex64;
  const Shape from{kLines, inverse ? terms : length};
  const Shape to{kLines, inverse ? length : terms};
  const Strides strides = columns ? Strides{1, kLines} : Strides{from[1], 1};
  cuda::run(launcher, {RoutineStage{routine("fft", Fourier{1, length, real, inverse, 1}), {from}},
                       Device::gpu,
                       to,
                       {strided(inverse ? complex64 : signal, strides)},
                       {dense(inverse ? signal : complex64, to)}});
}

void plan_hadamard(cuda::Launcher& launcher, Dtype dtype, int order, int bits) {
  const Shape shape{3, int64_t{order} << bits};
  const Hadamard work{order, std::vector<int8_t>(order * size_t{1} * order, 1), 1};
  const Operand rows = dense(dtype, shape);
  cuda::run(launcher,
            {RoutineStage{routine("hadamard", work), {shape}}, Device::gpu, shape, {rows}, {rows}});
}

TEST(FourierKernels, ALineThatFitsABlockTakesOneKernel) {
  cuda::DryLauncher launcher;
  plan_fourier(launcher, 400, true, false, false);
  plan_fourier(launcher, 105, true, true, true);
  plan_fourier(launcher, 6, false, true, false);
  plan_fourier(launcher, 59, false, false, false);
  expect_compiles(launcher, 4, 120);
}

TEST(FourierKernels, CufftGetsACopyOfARealSpectrumThatIsMadeHermitian) {
  cuda::DryLauncher launcher;
  plan_fourier(launcher, 20011, true, true, false);
  expect_compiles(launcher, 2, 90);
}

TEST(HadamardKernels, FitTheOldestGpu) {
  cuda::DryLauncher launcher({40, size_t{64} << 10, size_t{4} << 20});
  plan_hadamard(launcher, float64, 12, 2);
  plan_hadamard(launcher, bfloat16, 12, 15);
  expect_compiles(launcher, 4, 75);
}

TEST(RandomKernels, AMapTakesBothHalvesOfAStream) {
  Program program{.constants = {7, 999}};
  const uint16_t position = emit(program, Op::Position, uint32);
  const uint16_t key = emit(program, Op::Constant, uint64);
  const uint16_t last = emit(program, Op::Constant, uint32, 1);
  program.results = {emit(program, Op::Draw, uint32, position, key, last)};
  const Operand words = dense(uint32, {1000});
  cuda::DryLauncher launcher;
  cuda::run(launcher, {MapStage{program}, Device::gpu, {1000}, {words}, {words}});
  expect_compiles(launcher, 1, 90);
  EXPECT_NE(launcher.sources()[0].find("map_halves"), std::string::npos);
}

}  // namespace
}  // namespace wootz::testing
