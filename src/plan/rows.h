#pragma once

#include <vector>

#include "plan/stage.h"

namespace wootz::plan {

/// Whether a row stage could form around this stage.
bool folds_rows(const Stage& stage);

/// Joins runs of maps and reductions that work on the same rows into row stages, in linear time.
/// A buffer that only the joined stages refer to is dropped, so nodes that will not outlive the
/// plan must have let go of theirs.
void join_rows(std::vector<Stage>& stages);

}  // namespace wootz::plan
