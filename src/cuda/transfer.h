#pragma once

#include "cuda/queue.h"

// Copies between host and device, with the contracts of Backend's.
namespace wootz::cuda {

void upload(Queue& queue, std::byte* device, const std::byte* host, size_t bytes);
void upload(Queue& queue, std::byte* device, const Read& source, size_t bytes);
void download(Queue& queue, std::byte* host, const std::byte* device, size_t bytes);

}  // namespace wootz::cuda
