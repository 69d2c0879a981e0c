// Maps that draw random words. One run of Threefry gives two words, half a stream apart, so a
// thread that takes both of their points does half the work.

#include <fmt/compile.h>

#include "core/error.h"
#include "core/shape.h"
#include "core/threads.h"
#include "cuda/map.h"
#include "cuda/stages.h"

namespace wootz::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kMaxLanes = 4;
constexpr int kMaxPoints = 16;

// A bit for each input that counts the walk's points, in its order, for a stream of as many words.
unsigned streams_in_order(const Program& program, const Walk& walk) {
  unsigned streams = 0;
  for (const Instruction& instruction : program.code) {
    if (instruction.op != Op::Draw) continue;
    const Instruction& position = program.code[instruction.args[0]];
    if (position.op != Op::Position) continue;
    const View& view = walk.views[position.args[0]];
    if (is_row_major(walk.shape, view.strides)) streams |= 1U << position.args[0];
  }
  return streams;
}

}  // namespace

bool map_in_halves(Launcher& launcher, const Program& program, const Walk& walk) {
  const unsigned streams = streams_in_order(program, walk);
  if (streams == 0) return false;

  Walk packed = walk;
  const int points = std::clamp(affordable_points(program), 2, kMaxPoints);
  const int lanes = std::min({kVectorBytes / walk.largest_element(), kMaxLanes, points / 2});
  if (walk.size() % (int64_t{2} * lanes) != 0 || !packed.pack(lanes)) packed.pack(1);
  const int pairs = points / 2 / packed.lanes;
  const Kernel kernel{
      "halves.cuh",
      packed.declaration(),
      "const __grid_constant__ Stage stage",
      fmt::format(FMT_COMPILE("map_halves<Program, {}, {}, {}>(stage)"), streams, kThreads, pairs),
      &program,
      walk.inputs};
  Words stage = packed.argument();
  void* arguments[] = {stage.data()};
  const int64_t whole = int64_t{kThreads} * points;
  const int64_t blocks =
      walk.size() / whole + ceil_div(walk.size() % whole, int64_t{kThreads} * packed.lanes);
  launch(launcher, kernel, {static_cast<unsigned>(blocks), kThreads}, arguments);
  return true;
}

void run(Launcher& /*launcher*/, const Stage& /*stage*/, const RoutineStage& call,
         const RandomBits& /*work*/) {
  fail<std::logic_error>(call.routine.caller, "A GPU draws its words inside maps.");
}

}  // namespace wootz::cuda
