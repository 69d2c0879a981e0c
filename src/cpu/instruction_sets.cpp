#include "cpu/instruction_sets.h"

#include <hwy/targets.h>

#include <algorithm>
#include <cstdlib>

#include "core/error.h"

namespace wootz::cpu {
namespace {

struct InstructionSet {
  std::string_view name;
  int64_t target;
};
// Highway gives better targets lower bits.
constexpr InstructionSet kSets[] = {
    {"avx512", HWY_AVX3}, {"avx2", HWY_AVX2}, {"baseline", HWY_STATIC_TARGET}};

}  // namespace

const std::vector<std::string_view>& instruction_sets() {
  static const auto names = [] {
    std::vector<std::string_view> found;
    const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
    for (const auto& [name, target] : kSets) {
      if ((usable & target) != 0) found.push_back(name);
    }
    return found;
  }();
  return names;
}

std::string_view choose_instruction_set() {
  static const std::string_view chosen = [] {
    const std::vector<std::string_view>& available = instruction_sets();
    const char* limit = std::getenv("WOOTZ_ISA");
    if (limit == nullptr) return available.front();
    const auto* set = std::ranges::find(kSets, limit, &InstructionSet::name);
    if (set == std::end(kSets)) {
      fail("cpu", "WOOTZ_ISA is '{}', not avx512, avx2 or baseline.", limit);
    }
    hwy::DisableTargets(set->target - 1);
    while (std::ranges::find(available, set->name) == available.end()) ++set;
    return set->name;
  }();
  return chosen;
}

}  // namespace wootz::cpu
