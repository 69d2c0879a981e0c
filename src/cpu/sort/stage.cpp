#include <algorithm>
#include <numeric>
#include <vector>

#include "cpu/stages.h"
#include "cpu/threads.h"
#include "scalar/order.h"

namespace wootz::cpu {
namespace {

// A stable sort is a valid answer in every mode.
template <class Bits>
void sort_rows(const Stage& stage, const Sort& sort) {
  const int64_t length = stage.shape[1];
  const int64_t kept = sort.mode == Sort::Mode::top ? sort.k : length;
  const auto encoding = order::encoding_of(stage.inputs[0].dtype);
  const Operand& out = stage.outputs[0];
  parallel_for(stage.shape[0], [&](int64_t row, int /*thread*/) {
    const Bits* in = reinterpret_cast<const Bits*>(stage.inputs[0].data) + row * length;
    std::vector<uint64_t> positions(length);
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::stable_sort(positions, {},
                             [&](uint64_t i) { return order::key_of(in[i], encoding); });
    for (int64_t i = 0; i < kept; ++i) {
      const uint64_t position = positions[length - kept + i];
      if (!sort.indices) {
        reinterpret_cast<Bits*>(out.data)[row * kept + i] = in[position];
      } else if (out.dtype == uint32) {
        reinterpret_cast<uint32_t*>(out.data)[row * kept + i] = position;
      } else {
        reinterpret_cast<uint64_t*>(out.data)[row * kept + i] = position;
      }
    }
  });
}

}  // namespace

void run(const Stage& stage, const SortStage& sort) {
  switch (size_of(stage.inputs[0].dtype)) {
    case 1:
      return sort_rows<uint8_t>(stage, sort.sort);
    case 2:
      return sort_rows<uint16_t>(stage, sort.sort);
    case 4:
      return sort_rows<uint32_t>(stage, sort.sort);
    default:
      return sort_rows<uint64_t>(stage, sort.sort);
  }
}

}  // namespace wootz::cpu
