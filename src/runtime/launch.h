#pragma once

#include <absl/functional/function_ref.h>

#include <mutex>

#include "runtime/job.h"

namespace wootz {

/// Guards the mutable members of every node. Only planning holds it for long; stages run outside.
std::mutex& graph_lock();

/// Plans what `outputs` still need and launches it on this thread. `planned` is called in between,
/// when `outputs` are no longer needed. Returns null if there was nothing to run.
std::shared_ptr<Job> launch(std::span<const array> outputs, absl::FunctionRef<void()> planned);

}  // namespace wootz
