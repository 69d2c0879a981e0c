#pragma once

#include "cuda/gpu.h"

namespace wootz::cuda {

/// `stages` stays valid until the last call of `run`, which is given its elements in order.
std::unique_ptr<Submission> open_submission(Gpu& gpu, std::span<const Stage> stages);

}  // namespace wootz::cuda
