#pragma once

#include "wootz/random.h"

namespace wootz::random {

/// The stream of a key: uint32 words, or float32 fractions in [0, 1).
array draw(const char* op, const Shape& shape, Dtype dtype, Key key, Stream stream);

}  // namespace wootz::random
