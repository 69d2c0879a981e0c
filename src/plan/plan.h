#pragma once

#include <span>
#include <vector>

#include "plan/stage.h"

namespace wootz::plan {

struct Plan {
  /// In the order to run them. They refer to buffers and never to nodes, and each buffer lives
  /// until the last stage that refers to it is dropped.
  std::vector<Stage> stages;
  /// The graph that the stages replace. Drop it before they run, so that buffers can be donated.
  std::vector<array> replaced;
};

/// Appends the stages that compute `outputs` to `plan`, and gives every node that must outlast
/// them its buffer. If it throws, the graph is unchanged. Call it with the graph lock held.
void make_plan(std::span<const array> outputs, Plan& plan);

}  // namespace wootz::plan
