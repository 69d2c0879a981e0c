#pragma once

#include "wootz/arrangement.h"
#include "wootz/array.h"
#include "wootz/convolution.h"
#include "wootz/device.h"
#include "wootz/dtype.h"
#include "wootz/eval.h"
#include "wootz/fft.h"
#include "wootz/files.h"
#include "wootz/indexing.h"
#include "wootz/interop.h"
#include "wootz/linalg.h"
#include "wootz/memory.h"
#include "wootz/operators.h"
#include "wootz/ops.h"
#include "wootz/printing.h"
#include "wootz/products.h"
#include "wootz/profile.h"
#include "wootz/random.h"
#include "wootz/reductions.h"
#include "wootz/search.h"
#include "wootz/thread_streams.h"

namespace wootz {

/// The library's version, "major.minor.patch".
std::string version();

}  // namespace wootz
