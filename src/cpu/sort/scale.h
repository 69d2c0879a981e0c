#pragma once

#include "cpu/sort/format.h"

namespace wootz::cpu::sorting {

inline constexpr KeyRange kAllKeys = {0, ~uint64_t{0}};

/// The finest scale on which the codes of these keys, of 4 or 8 bytes, fit `code_bits`. It spends
/// few codes on the gap between the smallest floats of either sign, or on the way to infinity.
/// Zero, and the keys beyond each end, have codes that none of the others share.
Scale fit_scale(const Format& format, const std::byte* keys, size_t count, int code_bits);

}  // namespace wootz::cpu::sorting
