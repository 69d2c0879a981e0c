#include "wootz/wootz.h"

namespace wootz {

std::string version() { return WOOTZ_VERSION; }

}  // namespace wootz
