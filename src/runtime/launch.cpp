#include "runtime/launch.h"

#include <pthread.h>

#include "core/node.h"
#include "plan/plan.h"
#include "wootz/eval.h"

namespace wootz {

std::mutex& graph_lock() {
  static std::mutex* const lock = [] {
    const auto unlock = [] { graph_lock().unlock(); };
    pthread_atfork([] { graph_lock().lock(); }, unlock, unlock);
    return new std::mutex;
  }();
  return *lock;
}

std::shared_ptr<Job> launch(std::span<const array> outputs, absl::FunctionRef<void()> planned) {
  plan::Plan plan;
  auto job = std::make_shared<Job>();
  {
    const std::lock_guard lock(graph_lock());
    plan::make_plan(outputs, plan);
    for (const Stage& stage : plan.stages) {
      for (const Operand& output : stage.outputs) output.buffer->job = job;
    }
  }
  plan.replaced.clear();
  planned();
  if (plan.stages.empty()) return nullptr;
  job->launch(plan.stages);
  return job;
}

void eval(std::span<const array> outputs) {
  if (const std::shared_ptr<Job> job = launch(outputs, [] {})) job->settle();
  for (const array& output : outputs) Job::check(*output.node()->buffer);
}

void array::eval() const { wootz::eval(std::span(this, 1)); }

}  // namespace wootz
