#pragma once

#include "wootz/array.h"
#include "wootz/device.h"
#include "wootz/dtype.h"
#include "wootz/eval.h"
#include "wootz/indexing.h"
#include "wootz/interop.h"
#include "wootz/operators.h"
#include "wootz/ops.h"
#include "wootz/profile.h"

namespace wootz {

/// The library's version, "major.minor.patch".
std::string version();

}  // namespace wootz
