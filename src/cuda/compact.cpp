#include "core/routines/compact.h"

#include <fmt/compile.h>

#include "core/threads.h"
#include "cuda/emitter.h"
#include "cuda/stages.h"
#include "cuda/word_name.h"

namespace wootz::cuda {
namespace {

using Step = Compact::Step;

constexpr int kThreads = 256;
constexpr int64_t kTile = int64_t{32} * kThreads;

}  // namespace

void run(Launcher& launcher, const Stage& stage, const RoutineStage& /*call*/,
         const Compact& work) {
  std::byte* first = stage.inputs[0].data;
  std::byte* out = stage.outputs[0].data;
  int64_t count = work.count;
  if (work.step == Step::summarise) {
    void* arguments[] = {&first, &out, &count};
    launch(launcher,
           {"compact.cuh", "", "const uint8_t* mask, uint64_t* summary, int64_t count",
            fmt::format(FMT_COMPILE("compact::summarise<{}, {}>(mask, summary, count)"), kThreads,
                        Compact::kBlock)},
           {static_cast<unsigned>(work.blocks()), kThreads}, arguments);
    return;
  }

  std::byte* in = stage.inputs.back().data;
  int64_t slots = work.step == Step::place ? count : stage.shape[0];
  const std::string_view step = work.step == Step::positions  ? "positions"
                                : work.step == Step::elements ? "elements"
                                                              : "place";
  void* arguments[] = {&first, &in, &out, &count, &slots};
  launch(launcher,
         {"compact.cuh",
          fmt::format(FMT_COMPILE("using T = {};\n"), word_name(size_of(stage.outputs[0].dtype))),
          "const uint64_t* summary, const T* in, T* out, int64_t count, int64_t slots",
          fmt::format(
              FMT_COMPILE(
                  "compact::move<compact::Step::{}, T, {}, {}>(summary, in, out, count, slots)"),
              step, kThreads, Compact::kBlock)},
         {static_cast<unsigned>(ceil_div(std::max(count, slots), kTile)), kThreads}, arguments);
}

}  // namespace wootz::cuda
