#pragma once

#include "plan/backend.h"

namespace wootz {

/// Throws std::invalid_argument, with the reason, for a device that is not available.
Backend& backend(Device device);

}  // namespace wootz
