#pragma once

#include "plan/backend.h"

namespace wootz::cpu {

Backend& backend();

/// `wootz::convert`, with vector instructions and threads.
void convert(const void* from, Dtype from_dtype, void* to, Dtype to_dtype, size_t count);

}  // namespace wootz::cpu
