// Chooses how the lines of a transform share lanes and threads.

#include "core/memory.h"
#include "core/routines/fourier.h"
#include "core/shape.h"
#include "core/threads.h"
#include "cpu/fourier/plan_cache.h"
#include "cpu/matrices.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace fourier {
namespace {

constexpr int64_t kTaskPoints = 8192;
// Up to this length even a lone line is a bundle.
constexpr int64_t kTinyLine = 64;
// The longest lines that are bundled. Beyond, a bundle outgrows the cache.
constexpr int64_t kLongestRows = 1000;
constexpr int64_t kLongestColumns = 8192;
constexpr int64_t kLongestConvolved = 512;
// Threads share a row from this length, unless there are many rows that each fit the cache.
constexpr int64_t kSharedRow = 1 << 15;
constexpr int64_t kCachedRow = 1 << 18;
constexpr int64_t kManyRows = 16;

// Lines along the middle axis of [outer, length, inner].
struct Batch {
  const float* from;
  float* to;
  int64_t outer;
  int64_t inner;
  float scale;
};

int64_t input_parts(const Problem& problem) { return problem.real && !problem.inverse ? 1 : 2; }
int64_t output_parts(const Problem& problem) { return problem.real && problem.inverse ? 1 : 2; }

Memory allocate_floats(int64_t count) { return allocate_host(count * sizeof(float)); }

bool suits_bundles(const Problem& problem, int64_t lines, int64_t longest) {
  const int64_t points = problem.points();
  return 2 * lines >= transfers().lanes && points <= longest &&
         (points <= kLongestConvolved || has_small_factors(points));
}

// One side of a batch, as groups of lines that start `step` floats apart.
struct Side {
  Side(const Batch& batch, int64_t floats, int64_t parts)
      : layout(batch.inner == 1 ? Layout::rows
               : parts == 1     ? Layout::real_columns
                                : Layout::complex_columns),
        pitch(batch.inner == 1 ? floats : batch.inner * parts),
        step(batch.inner == 1 ? floats : parts),
        group(floats * batch.inner) {}

  Layout layout;
  int64_t pitch;
  int64_t step;
  int64_t group;
};

void run_bundles(const Problem& problem, const Batch& batch) {
  const auto plan = bundle_plan(problem);
  const Side in(batch, problem.input_floats(), input_parts(problem));
  const Side out(batch, problem.output_floats(), output_parts(problem));
  const int64_t lanes = transfers().lanes;
  const int64_t lines = batch.inner == 1 ? batch.outer : batch.inner;
  const int64_t across = ceil_div(lines, lanes);
  const int64_t bundles = batch.inner == 1 ? across : across * batch.outer;
  const int64_t grain = ceil_div(kTaskPoints, problem.points() * lanes);
  const int64_t pitch = bundles > grain ? aligned(plan->bundle_floats()) : 0;
  const Memory memory = allocate_floats(plan->bundle_floats() + (thread_count() - 1) * pitch);
  parallel_ranges(bundles, grain, [&](int64_t begin, int64_t end, int thread) {
    float* bundle = memory.data<float>() + thread * pitch;
    int64_t group = begin / across;
    int64_t first = begin % across * lanes;
    for (int64_t i = begin; i < end; ++i, first += lanes) {
      if (first >= lines) {
        ++group;
        first = 0;
      }
      const int64_t count = std::min(lanes, lines - first);
      plan->load(bundle, batch.from + group * in.group + first * in.step,
                 {in.layout, in.pitch, count});
      plan->store(bundle, batch.to + group * out.group + first * out.step,
                  {out.layout, out.pitch, count}, batch.scale);
    }
  });
}

void run_rows(const Problem& problem, const Batch& batch) {
  const int64_t points = problem.points();
  if (points <= kTinyLine || suits_bundles(problem, batch.outer, kLongestRows)) {
    return run_bundles(problem, batch);
  }
  const auto plan = row_plan(problem);
  const auto run_range = [&](int64_t begin, int64_t end, const Scratch& scratch) {
    for (int64_t row = begin; row < end; ++row) {
      plan->run(batch.from + row * problem.input_floats(), batch.to + row * problem.output_floats(),
                batch.scale, scratch);
    }
  };
  const int64_t bundle = aligned(plan->needs().bundle);
  const int64_t spare = aligned(plan->needs().spare);
  if (points >= kSharedRow && (points > kCachedRow || batch.outer < kManyRows)) {
    const Memory memory = allocate_floats(spare + thread_count() * bundle);
    return run_range(0, batch.outer, {memory.data<float>() + spare, bundle, memory.data<float>()});
  }
  const int64_t grain = ceil_div(kTaskPoints, points);
  const int64_t pitch = batch.outer > grain ? bundle + spare : 0;
  const Memory memory = allocate_floats(bundle + spare + (thread_count() - 1) * pitch);
  parallel_ranges(batch.outer, grain, [&](int64_t begin, int64_t end, int thread) {
    float* own = memory.data<float>() + thread * pitch;
    run_range(begin, end, {own, 0, own + bundle});
  });
}

// Columns that are too few, too long or of an awkward length are made rows and back again.
void run_transposed(const Problem& problem, const Batch& batch) {
  const int64_t rows = batch.outer * batch.inner;
  const Memory input = allocate_floats(rows * problem.input_floats());
  const Memory output = allocate_floats(rows * problem.output_floats());
  transpose_matrices(input_parts(problem) * sizeof(float), input.data(), batch.from, batch.outer,
                     problem.input_floats() / input_parts(problem), batch.inner);
  run_rows(problem, {input.data<float>(), output.data<float>(), rows, 1, batch.scale});
  transpose_matrices(output_parts(problem) * sizeof(float), batch.to, output.data(), batch.outer,
                     batch.inner, problem.output_floats() / output_parts(problem));
}

}  // namespace
}  // namespace fourier

void run(const Stage& stage, const RoutineStage& /*call*/, const Fourier& work) {
  using namespace fourier;
  const Problem problem{work.length, work.real, work.inverse};
  const Batch batch{reinterpret_cast<const float*>(stage.inputs[0].data),
                    reinterpret_cast<float*>(stage.outputs[0].data),
                    extent_product(stage.shape, 0, work.axis),
                    extent_product(stage.shape, work.axis + 1, stage.shape.size()), work.scale};
  if (batch.inner == 1) return run_rows(problem, batch);
  if (suits_bundles(problem, batch.inner, kLongestColumns)) return run_bundles(problem, batch);
  run_transposed(problem, batch);
}

}  // namespace wootz::cpu
