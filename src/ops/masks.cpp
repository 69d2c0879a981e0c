#include "ops/masks.h"

#include "core/routines/compact.h"
#include "ops/arguments.h"
#include "wootz/eval.h"
#include "wootz/indexing.h"

namespace wootz {
namespace {

using Step = Compact::Step;

Dtype position_dtype(const array& mask) { return signed_index_dtype(mask.size()); }

array summarise(const char* op, const array& mask, Stream stream) {
  const Compact work{Step::summarise, mask.size()};
  return make_array(op, routine(op, work, 1), {work.words() + work.blocks()}, uint64, stream, mask);
}

array positions_of(const char* op, const array& summary, const array& mask, int64_t slots,
                   Stream stream) {
  return make_array(op, routine(op, Compact{Step::positions, mask.size()}, 1), {slots},
                    position_dtype(mask), stream, summary);
}

array elements_of(const char* op, const array& summary, const array& a, int64_t slots,
                  Stream stream) {
  return make_array(op, routine(op, Compact{Step::elements, a.size()}, 3), {slots}, a.dtype(),
                    stream, summary, a);
}

// The low bytes of the summary's last word.
array total_of(const char* op, const array& summary, Dtype dtype, Stream stream) {
  const auto offset = static_cast<int64_t>((summary.nbytes() - sizeof(uint64_t)) / size_of(dtype));
  return make_array(op, Reinterpret{{}, offset}, {}, dtype, stream, summary);
}

int64_t read_total(const char* op, const array& summary, Stream stream) {
  if (stream.device.type == Device::gpu)
    return total_of(op, summary, int64, stream).item<int64_t>();
  return static_cast<int64_t>(summary.data<uint64_t>()[summary.size() - 1]);
}

// On the CPU, one loop over so few costs less than the set-up of two stages.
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

}  // namespace

array count_true(const char* op, const array& mask, Stream stream) {
  const Dtype dtype = position_dtype(mask);
  // A GPU's sum is as fast as memory, and takes in the maps that make the mask.
  const bool fuses = stream.device.type == Device::gpu && mask.node()->as<Map>() != nullptr;
  if (fuses || mask.size() == 0) return sum(astype(mask, dtype, stream), false, stream);
  return total_of(op, summarise(op, mask, stream), dtype, stream);
}

array true_positions(const char* op, const array& mask, std::optional<int64_t> slots, Stream stream,
                     int64_t extra) {
  if (mask.size() == 0) return zeros({slots.value_or(0) + extra}, int32, stream);
  if (!slots && mask.size() <= kShortMask && stream.device.type == Device::cpu) {
    return short_positions(mask, extra);
  }
  const array summary = summarise(op, mask, stream);
  const int64_t wanted = slots ? *slots : read_total(op, summary, stream);
  return positions_of(op, summary, mask, wanted + extra, stream);
}

array masked_elements(const char* op, const array& a, const array& mask, Stream stream) {
  if (mask.size() == 0) return zeros({0}, a.dtype(), stream);
  const array summary = summarise(op, mask, stream);
  return elements_of(op, summary, a, read_total(op, summary, stream), stream);
}

std::pair<array, array> masked_runs(const char* op, const array& a, const array& mask,
                                    Stream stream) {
  // A GPU fills this many slots in less time than it would take to wait for their number first.
  constexpr int64_t kFewSlots = 1 << 17;
  const bool ahead = stream.device.type == Device::gpu && mask.size() <= kFewSlots;
  const array summary = summarise(op, mask, stream);
  const int64_t slots = ahead ? mask.size() : read_total(op, summary, stream);
  const array bounds = positions_of(op, summary, mask, slots + 1, stream);
  const array firsts = elements_of(op, summary, a, slots, stream);
  const array lengths = subtract(slice(bounds, {1}, {slots + 1}, stream),
                                 slice(bounds, {0}, {slots}, stream), stream);
  if (!ahead) return {firsts, lengths};
  eval(firsts, lengths);
  const int64_t count = read_total(op, summary, stream);
  return {slice(firsts, {0}, {count}, stream), slice(lengths, {0}, {count}, stream)};
}

array place_under_mask(const char* op, const array& a, const array& mask, const array& values,
                       Stream stream) {
  if (mask.size() == 0) return a;
  const array summary = summarise(op, mask, stream);
  if (values.size() < mask.size()) {
    const int64_t count = read_total(op, summary, stream);
    if (values.size() < count) {
      fail(op, "Got {} values for a mask that picks {}.", values.size(), count);
    }
    if (count == 0) return a;
  }
  return make_array(op, routine(op, Compact{Step::place, mask.size()}, 3), a.shape(), a.dtype(),
                    stream, summary, values, a);
}

}  // namespace wootz
