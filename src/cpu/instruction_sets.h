#pragma once

#include <string_view>
#include <vector>

namespace wootz::cpu {

/// The instruction sets that this CPU and this build have, best first: "avx512", "avx2" and
/// "baseline".
const std::vector<std::string_view>& instruction_sets();

/// Points Highway's dispatch at the best one, or at none better than WOOTZ_ISA, and returns its
/// name. Call it before the first dispatch.
std::string_view choose_instruction_set();

}  // namespace wootz::cpu
