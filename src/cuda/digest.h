#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace wootz::cuda {

/// 128 bits that stand for a text: two texts never share them by accident.
using Digest = std::array<uint64_t, 2>;

Digest digest(std::string_view text);

}  // namespace wootz::cuda
