#include "ops/masks.h"

#include "core/routines/compact.h"
#include "ops/arguments.h"
#include "wootz/indexing.h"

namespace wootz {
namespace {

using Step = Compact::Step;

bool has_kernel(const array& mask, Stream stream) {
  return stream.device.type == Device::cpu && mask.size() > 0;
}

Dtype position_dtype(const array& mask) { return signed_index_dtype(mask.size()); }

array summarise(const char* op, const array& mask, Stream stream) {
  const Compact work{Step::summarise, mask.size()};
  return make_array(op, routine(op, work, 1), {work.words() + work.blocks()}, uint64, stream, mask);
}

int64_t read_total(const array& summary) { return summary.data<uint64_t>()[summary.size() - 1]; }

// For a mask this short, one loop costs less than the set-up of two stages.
constexpr int64_t kShortMask = 512;

array short_positions(const array& mask, int64_t extra) {
  const auto* bytes = static_cast<const uint8_t*>(mask.host_data(bool_));
  const auto size = static_cast<int32_t>(mask.size());
  std::vector<int32_t> found(size + extra);
  int64_t count = 0;
  for (int32_t i = 0; i < size; ++i) {
    found[count] = i;
    count += bytes[i] != 0 ? 1 : 0;
  }
  std::fill_n(found.begin() + count, extra, size);
  return array(found.data(), {count + extra});
}

// Each element writes its position at its rank among the true ones. A false one has the rank of
// the next true one, which comes later and so overwrites it; after the last, it writes the padding.
array composed_positions(const array& mask, int64_t slots, Stream stream) {
  const Dtype dtype = position_dtype(mask);
  const array flat = flatten(mask, 0, -1, stream);
  const array padding(mask.size(), dtype);
  array ranks = cumsum(astype(flat, dtype, stream), 0, false, false, stream);
  if (slots < mask.size()) ranks = minimum(ranks, array(slots, dtype), stream);
  const array written = where(flat, positions(mask.size(), stream), padding, stream);
  const array all = put_along_axis(full({slots + 1}, padding, stream), ranks, written, 0, stream);
  return slice(all, {0}, {slots}, stream);
}

}  // namespace

array count_true(const char* op, const array& mask, Stream stream) {
  const Dtype dtype = position_dtype(mask);
  if (!has_kernel(mask, stream)) return sum(astype(mask, dtype, stream), false, stream);
  // The low bytes of the summary's last word.
  const array summary = summarise(op, mask, stream);
  const auto offset = static_cast<int64_t>((summary.nbytes() - sizeof(uint64_t)) / size_of(dtype));
  return make_array(op, Reinterpret{{}, offset}, {}, dtype, stream, summary);
}

array true_positions(const char* op, const array& mask, std::optional<int64_t> slots, Stream stream,
                     int64_t extra) {
  if (!slots && mask.size() <= kShortMask) return short_positions(mask, extra);
  if (!has_kernel(mask, stream)) {
    if (!slots) slots = count_true(op, mask, stream).item<int64_t>();
    return composed_positions(mask, *slots + extra, stream);
  }
  const array summary = summarise(op, mask, stream);
  return make_array(op, routine(op, Compact{Step::positions, mask.size()}, 1),
                    {(slots ? *slots : read_total(summary)) + extra}, position_dtype(mask), stream,
                    summary);
}

array masked_elements(const char* op, const array& a, const array& mask, Stream stream) {
  if (!has_kernel(mask, stream) || a.itemsize() == 1) {
    return take(a, true_positions(op, mask, {}, stream), stream);
  }
  const array summary = summarise(op, mask, stream);
  return make_array(op, routine(op, Compact{Step::elements, mask.size()}, 3), {read_total(summary)},
                    a.dtype(), stream, summary, a);
}

}  // namespace wootz
