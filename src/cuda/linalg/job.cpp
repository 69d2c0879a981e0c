#include "cuda/linalg/job.h"

#include "core/routines/defects.h"
#include "core/shape.h"
#include "cuda/linalg/glue.h"
#include "cuda/stages.h"

namespace wootz::cuda {
namespace factoring {
namespace {

constexpr Element kFloat{"float", CUDA_R_32F, 4};
constexpr Element kDouble{"double", CUDA_R_64F, 8};
constexpr Element kComplexFloat{"Complex<float>", CUDA_C_32F, 8};
constexpr Element kComplexDouble{"Complex<double>", CUDA_C_64F, 16};

template <bool kAlone>
void raise(std::string_view caller, int64_t index, int64_t defect) {
  constexpr std::string_view kDefects[] = {kSingular, kIndefinite, kNotFinite, kDiverges};
  fail_matrix(caller, kAlone, index, kDefects[defect - static_cast<int>(Defect::singular)]);
}

}  // namespace

Element Element::of(Dtype dtype) {
  if (dtype == complex64) return kComplexFloat;
  return dtype == float64 ? kDouble : kFloat;
}

Element Element::real() const {
  return type == CUDA_R_32F || type == CUDA_C_32F ? kFloat : kDouble;
}

Element Element::doubled() const { return is_complex() ? kComplexDouble : kDouble; }

void* Job::fault() const {
  return launcher.fault_for(caller, count == 1 ? raise<true> : raise<false>);
}

}  // namespace factoring

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Factor& work) {
  using namespace factoring;
  const Shape& shape = call.shapes[0];
  const Element element = Element::of(stage.inputs[0].dtype);
  const bool binary = stage.inputs.size() == 2;
  std::byte* const a = stage.inputs[0].data;
  std::byte* const b = binary ? stage.inputs[1].data : nullptr;
  std::byte* const output = stage.outputs[0].data;
  const int64_t size = extent_product(shape, 0, shape.size());
  if (size == 0) return;
  if (work.kind == Kind::cross) return Glue(launcher).cross(element, a, b, output, size);

  const int64_t m = shape[shape.size() - 2];
  const int64_t n = shape.back();
  const bool inverts = work.kind == Kind::inverse || work.kind == Kind::triangular_inverse;
  const int64_t sides = binary ? call.shapes[1].back() : 0;
  const Job job = {.launcher = launcher,
                   .work = work,
                   .caller = call.routine.caller,
                   .element = element,
                   .count = size / (m * n),
                   .m = m,
                   .n = n,
                   .sides = inverts ? n : sides,
                   .a = a,
                   .b = b,
                   .output = output};
  if (!run_in_teams(job)) run_large(job);
}

}  // namespace wootz::cuda
