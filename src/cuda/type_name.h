#pragma once

#include <string_view>

#include "wootz/dtype.h"

namespace wootz::cuda {

/// The type that stores `dtype`, as generated source names it after including "scalar/apply.h".
/// It is valid inside namespace wootz, or after `using namespace wootz`.
constexpr std::string_view type_name(Dtype dtype) {
  constexpr std::string_view kNames[kDtypeCount] = {
      "bool",    "uint8_t", "uint16_t",  "uint32_t", "uint64_t", "int8_t",     "int16_t",
      "int32_t", "int64_t", "float16_t", "float",    "double",   "bfloat16_t", "complex64_t"};
  return kNames[static_cast<int>(dtype)];
}

}  // namespace wootz::cuda
