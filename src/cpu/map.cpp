#include "cpu/interpreter.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace {

// A task of about ten microseconds, in units of one plain instruction on one element.
constexpr int64_t kTaskWork = 1 << 17;
// Long runs through memory suit the hardware's prefetcher, but threads should finish together.
constexpr int64_t kMaxTasks = 512;

int64_t work_per_element(const Program& program) {
  int64_t work = 1;
  for (const Instruction& instruction : program.code) {
    const TypeRule rule = info(instruction.op).rule;
    const bool costly = rule == TypeRule::Inexact || rule == TypeRule::Floating ||
                        rule == TypeRule::Real || instruction.op == Op::Power;
    work += instruction.op == Op::Constant ? 0 : costly ? 8 : 1;
  }
  return work;
}

}  // namespace

void run(const Stage& stage, const MapStage& map) {
  const Executable executable({stage.shape, stage.inputs, stage.outputs}, map.program);
  const Tiling& tiling = executable.tiles.tiling;
  const int64_t item_work = tiling.tile() * tiling.panel_rows * work_per_element(map.program);
  const int64_t grain = std::max(ceil_div(kTaskWork, item_work), tiling.items / kMaxTasks);
  for_each_task<Interpreter>(executable, ceil_div(tiling.items, grain),
                             [&](Interpreter& each, int64_t task) {
                               each.store(task * grain, std::min(tiling.items, (task + 1) * grain));
                             });
}

}  // namespace wootz::cpu
