#pragma once

#include "cuda/emitter.h"
#include "cuda/walk.h"

namespace wootz::cuda {

/// Runs the `Program` that `kernel` declares at each point of a packed walk, in order, with at most
/// `points` to a thread. It fills in the rest of `kernel`.
void map_in_order(Launcher& launcher, Kernel kernel, const Walk& walk, int points);

/// Runs the program in tiles, if an input's order calls for that. Returns whether it did.
bool map_in_tiles(Launcher& launcher, const Program& program, const Walk& walk);

/// Runs the program on both halves of the walk at once, if it draws a random word for each point.
/// Returns whether it did.
bool map_in_halves(Launcher& launcher, const Program& program, const Walk& walk);

}  // namespace wootz::cuda
