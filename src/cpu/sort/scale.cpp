#include "cpu/sort/scale.h"

#include <algorithm>
#include <bit>

namespace wootz::cpu::sorting {

Scale fit_scale(const Format& format, const std::byte* keys, size_t count, int code_bits) {
  const bool wide = format.keys.size == 8;
  const uint64_t zero = wide ? order::kSign<uint64_t> : order::kSign<uint32_t>;
  const uint64_t last_key = 2 * zero - 1;

  KeyRange range = format.keys.bounds(keys, count, kAllKeys);
  bool clamps = false;
  if (format.encoding == order::Encoding::ieee) {
    const uint64_t infinity = wide ? order::infinity<uint64_t>(format.encoding)
                                   : order::infinity<uint32_t>(format.encoding);
    const KeyRange finite = {zero - infinity + 1, zero + infinity - 1};
    if (range.first < finite.first || range.last > finite.last) {
      const KeyRange found = format.keys.bounds(keys, count, finite);
      clamps = found.first >= finite.first && found.first <= finite.last;
      if (clamps) range = found;
    }
  }

  // The keys nearest to zero: `first` from above and `last` from below.
  KeyRange nearest = {std::max(range.first, zero + 1), std::min(range.last, zero - 1)};
  if (!order::is_integral(format.encoding) && range.first <= zero && zero <= range.last) {
    nearest = format.keys.bounds(keys, count, {zero + 1, zero - 1});
  }
  KeyRange lower = range.first < zero ? KeyRange{range.first, nearest.last} : KeyRange{zero, zero};
  KeyRange upper = range.last > zero ? KeyRange{nearest.first, range.last} : KeyRange{zero, zero};

  // Each range grows by at least one code at both ends.
  const uint64_t margin = ((lower.width() + upper.width()) >> (code_bits - 2)) + 1;
  lower = {lower.first - std::min(margin, lower.first), std::min(lower.last + margin, zero)};
  upper = {std::max(upper.first - margin, zero),
           upper.last + std::min(margin, last_key - upper.last)};
  const int shift = static_cast<int>(std::bit_width((lower.width() + upper.width()) >> code_bits));
  return {.lower = lower, .upper = upper, .shift = shift, .exact = shift == 0 && !clamps};
}

}  // namespace wootz::cpu::sorting
