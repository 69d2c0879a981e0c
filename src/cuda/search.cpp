#include "core/routines/search.h"

#include <fmt/compile.h>

#include "core/shape.h"
#include "core/threads.h"
#include "cuda/device/search_arguments.cuh"
#include "cuda/emitter.h"
#include "cuda/stages.h"
#include "cuda/type_name.h"
#include "cuda/word_name.h"

namespace wootz::cuda {
namespace {

using Answer = Search::Answer;

constexpr std::string_view kAnswerNames[] = {"left", "right", "member", "histogram"};
constexpr int kThreads = 512;
constexpr int kResidentBlocks = 3;
constexpr int kBytesInFlight = 32;

// A block's table and counts may fill this much, beside windows of 4 bytes.
constexpr int64_t kSharedTableBytes = 32 << 10;
constexpr int64_t kSharedBuckets = 4096;
constexpr int64_t kBucketsPerEntry = 4;
// More windows would push the table out of the L2 cache.
constexpr int64_t kGlobalBuckets = 1 << 21;
// Marking a window costs a whole search, and in global memory a launch.
constexpr int64_t kValuesPerBucket = 8;
constexpr int64_t kFewBuckets = 1 << 14;

void start(Launcher& launcher, std::string call, int64_t blocks, int64_t shared_bytes,
           search::Arguments& arguments) {
  void* pointers[] = {&arguments};
  launch(launcher,
         {.header = "search.cuh",
          .parameters = "const __grid_constant__ search::Arguments arguments",
          .call = std::move(call),
          .resident_threads = kResidentBlocks * kThreads},
         {static_cast<unsigned>(blocks), kThreads, static_cast<size_t>(shared_bytes)}, pointers);
}

}  // namespace

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Search& work) {
  const Operand& output = stage.outputs[0];
  const int64_t entries = call.shapes[0][0];
  const int64_t count = extent_product(call.shapes[1], 0, call.shapes[1].size());
  search::Arguments arguments{
      stage.inputs[0].data, stage.inputs[1].data, output.data, nullptr, entries, count, 1};
  const std::string_view answer = kAnswerNames[static_cast<int>(work.answer)];
  const std::string_view type = type_name(stage.inputs[0].dtype);
  const std::string_view out = word_name(size_of(output.dtype));
  const bool counts = work.answer == Answer::histogram;
  if (counts) launcher.fill_bytes(output.data, 0, (entries - 1) * size_of(output.dtype));

  const auto size = static_cast<int64_t>(size_of(stage.inputs[0].dtype));
  const int64_t table_bytes = entries * (size + (counts ? 4 : 0));
  if (table_bytes <= kSharedTableBytes) {
    const int64_t items = kBytesInFlight / size;
    const int64_t blocks = std::min(ceil_div(count, kThreads * items),
                                    int64_t{kResidentBlocks} * launcher.limits().multiprocessors);
    const int64_t repaid = ceil_div(count / blocks, kValuesPerBucket);
    arguments.buckets =
        static_cast<int>(std::min({kBucketsPerEntry * entries, repaid, kSharedBuckets}));
    start(
        launcher,
        fmt::format(
            FMT_COMPILE("search::in_shared_memory<lookup::Answer::{}, {}, {}, {}, {}>(arguments)"),
            answer, type, out, kThreads, items),
        blocks, table_bytes + int64_t{4} * arguments.buckets, arguments);
    return;
  }

  const size_t place_bytes = entries < UINT32_MAX ? 4 : 8;
  const int64_t buckets = std::min({entries, count / kValuesPerBucket, kGlobalBuckets});
  Memory windows;
  if (count / kValuesPerBucket >= kFewBuckets) {
    windows = launcher.scratch(buckets * 2 * place_bytes);
    arguments.windows = windows.data();
    arguments.buckets = static_cast<int>(buckets);
    start(launcher,
          fmt::format(FMT_COMPILE("search::mark_windows<{}, {}, {}>(arguments)"), type,
                      word_name(place_bytes), kThreads),
          ceil_div(buckets, kThreads), 0, arguments);
  }
  start(launcher,
        fmt::format(
            FMT_COMPILE("search::in_global_memory<lookup::Answer::{}, {}, {}, {}, {}>(arguments)"),
            answer, type, out, word_name(place_bytes), kThreads),
        std::min(ceil_div(count, kThreads), int64_t{INT32_MAX}), 0, arguments);
}

}  // namespace wootz::cuda
