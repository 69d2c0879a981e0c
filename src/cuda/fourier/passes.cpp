// The passes around cuFFT, which neither scales nor tapers. A copy that is needed anyway does both.

#include "cuda/fourier/passes.h"

#include <bit>
#include <optional>

#include "core/shape.h"
#include "core/threads.h"
#include "cuda/copy.h"
#include "cuda/emitter.h"
#include "cuda/fourier/plans.h"
#include "cuda/stages.h"
#include "plan/layout.h"

namespace wootz::cuda::fourier {
namespace {

// `to` is row-major, and may be `from`.
void multiply(Launcher& launcher, const Shape& shape, const Operand& from, float scale,
              const Operand* taper, const Operand& to) {
  Stage stage{MapStage{}, Device::gpu, shape, {from}, {to}};
  Program& program = std::get<MapStage>(stage.work).program;
  const auto emit = [&](Op op, Dtype dtype, uint16_t a = 0, uint16_t b = 0) {
    program.code.push_back({op, dtype, {a, b}});
    return static_cast<uint16_t>(program.code.size() - 1);
  };
  uint16_t value = emit(Op::Cast, to.dtype, emit(Op::Load, from.dtype));
  const auto times = [&](uint16_t factor) {
    value = emit(Op::Multiply, to.dtype, value, emit(Op::Cast, to.dtype, factor));
  };
  if (taper != nullptr) {
    stage.inputs.emplace_back(*taper).strides =
        plan::broadcast_strides({shape.back()}, {1}, shape.size());
    times(emit(Op::Load, float32, 1));
  }
  if (scale != 1) {
    program.constants = {std::bit_cast<uint32_t>(scale)};
    times(emit(Op::Constant, float32));
  }
  program.results = {value};
  plan::collapse(stage, plan::memory_order(shape, to.strides));
  run(launcher, stage);
}

// cuFFT leaves open what it makes of a spectrum that no real signal has.
void make_hermitian(Launcher& launcher, const Problem& problem, void* spectra) {
  constexpr int kThreads = 256;
  const Shape& shape = problem.input_shape;
  const auto extent = [&](int back) {
    return back < problem.work.rank ? shape[shape.size() - 1 - back] : 1;
  };
  int64_t sizes[] = {extent_product(shape, 0, shape.size() - 1), extent(2), extent(1), extent(0)};
  void* arguments[] = {&spectra, &sizes[0], &sizes[1], &sizes[2], &sizes[3]};
  const dim3 blocks(ceil_div(sizes[0], kThreads), problem.work.length % 2 == 0 ? 2 : 1);
  launch(launcher,
         {"hermitian.cuh", "",
          "float2* spectra, int64_t rows, int64_t depth, int64_t height, int64_t terms",
          "make_hermitian(spectra, rows, depth, height, terms)"},
         {blocks, kThreads}, arguments);
}

}  // namespace

// Its strided plans are slower than a copy and a dense one.
bool cufft_can_read(const Problem& problem) {
  const Fourier& work = problem.work;
  const Operand& input = problem.input;
  return (work.real ? !work.inverse : input.dtype == complex64) && problem.taper == nullptr &&
         reinterpret_cast<uintptr_t>(input.data) % size_of(complex64) == 0 &&
         is_row_major(problem.input_shape, input.strides);
}

void run_with_cufft(Launcher& launcher, const Problem& problem) {
  const auto& [work, caller, shape, input, taper, output_shape, output] = problem;
  Layout layout{Shape(shape.end() - work.rank, shape.end()),
                extent_product(shape, 0, shape.size() - work.rank), work.real, work.inverse};
  layout.lengths.back() = work.length;
  if (cufft_can_read(problem)) {
    execute(launcher, caller, layout, input.data, output.data);
    if (work.scale != 1) multiply(launcher, output_shape, output, work.scale, nullptr, output);
    return;
  }
  std::optional<Temporary> temporary;
  const Operand& copy =
      work.real ? temporary.emplace(launcher, shape, input.dtype).operand : output;
  multiply(launcher, shape, input, work.scale, taper, copy);
  if (work.real && work.inverse) make_hermitian(launcher, problem, copy.data);
  execute(launcher, caller, layout, copy.data, output.data);
}

}  // namespace wootz::cuda::fourier
