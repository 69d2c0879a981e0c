#include "wootz/device.h"

#include <fmt/core.h>

namespace wootz {

std::string to_string(Device device) {
  return fmt::format("Device({}, {})", device.type == Device::cpu ? "cpu" : "gpu", device.index);
}

}  // namespace wootz
