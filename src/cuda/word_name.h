#pragma once

#include <bit>
#include <string_view>

namespace wootz::cuda {

/// The type in which generated source moves 1, 2, 4, 8 or 16 bytes.
constexpr std::string_view word_name(size_t bytes) {
  constexpr std::string_view kNames[] = {"uint8_t", "uint16_t", "uint32_t", "uint64_t", "uint4"};
  return kNames[std::countr_zero(bytes)];
}

}  // namespace wootz::cuda
