#pragma once

#include <cstdlib>
#include <string_view>

namespace wootz::cuda {

/// Whether float32 products and convolutions may round their factors to TF32's 11 bits.
inline bool allows_tf32() {
  static const char* const setting = std::getenv("WOOTZ_TF32");
  return setting != nullptr && std::string_view(setting) == "1";
}

}  // namespace wootz::cuda
