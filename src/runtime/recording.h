#pragma once

#include <chrono>

#include "plan/stage.h"

namespace wootz {

/// Whether any Profile is recording.
bool is_recording();

/// Adds a stage that has just finished to every recording.
void record_stage(const Stage& stage, std::chrono::steady_clock::time_point start);

}  // namespace wootz
