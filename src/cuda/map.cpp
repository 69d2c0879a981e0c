#include "cuda/map.h"

#include <fmt/compile.h>

#include <bit>

#include "core/threads.h"
#include "cuda/stages.h"

namespace wootz::cuda {
namespace {

constexpr int kThreads = 256;
// What each thread asks for before it waits, to hide the latency of memory.
constexpr int kBytesInFlight = 32;
constexpr int kMaxPacks = 8;

}  // namespace

void map_in_order(Launcher& launcher, Kernel kernel, const Walk& walk, int points) {
  const int bytes = walk.lanes * std::max(walk.input_bytes_per_point(), walk.largest_element());
  const int wanted = static_cast<int>(std::bit_ceil<uint64_t>(ceil_div(kBytesInFlight, bytes)));
  const int packs = std::min({wanted, kMaxPacks, points / walk.lanes});

  kernel.declarations += walk.declaration();
  kernel.parameters = "const __grid_constant__ Stage stage";
  kernel.call = fmt::format(FMT_COMPILE("map<Program, {}, {}>(stage)"), kThreads, packs);
  Words stage = walk.argument();
  void* arguments[] = {stage.data()};
  const auto blocks = ceil_div(walk.size(), int64_t{kThreads} * packs * walk.lanes);
  launch(launcher, kernel, {static_cast<unsigned>(blocks), kThreads}, arguments);
}

void run(Launcher& launcher, const Stage& stage, const MapStage& map) {
  Walk walk(stage, map.program);
  for (const Operand& output : stage.outputs) walk.views.emplace_back(output);
  if (map_in_tiles(launcher, map.program, walk)) return;
  if (map_in_halves(launcher, map.program, walk)) return;

  // A thread that stored its pack element by element would write parts of sectors.
  const int points = affordable_points(map.program);
  int lanes = std::min(kVectorBytes / walk.largest_element(), points);
  while (!walk.pack(lanes) && lanes > 1) lanes /= 2;
  map_in_order(launcher, {.header = "map.cuh", .program = &map.program, .inputs = walk.inputs},
               walk, points);
}

}  // namespace wootz::cuda
