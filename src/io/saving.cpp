#include "io/saving.h"

#include "core/node.h"
#include "io/loading.h"
#include "wootz/eval.h"
#include "wootz/interop.h"
#include "wootz/ops.h"

namespace wootz::io {
namespace {

constexpr size_t kMaxPending = 256 << 10;

// A buffer keeps its download for as long as it lives, so a GPU's array is read through a copy.
array row_major(const array& a) {
  const Device device = location(a);
  if (device.type == Device::cpu) return contiguous(a, device);
  return make_array("save", Copy(), a.shape(), a.dtype(), to_stream(device), a);
}

}  // namespace

void eval_all(const NamedArrays& arrays) {
  std::vector<array> values;
  values.reserve(arrays.size());
  for (const auto& [name, a] : arrays) values.push_back(a);
  eval(values);
}

HostBytes::HostBytes(const array& a)
    : dense_(row_major(a)),
      view_(static_cast<const char*>(dense_.host_data(a.dtype())), a.nbytes()) {}

void Output::append(std::string_view bytes) {
  if (pending_.size() + bytes.size() > kMaxPending) flush();
  if (bytes.size() < kMaxPending) {
    pending_ += bytes;
    return;
  }
  file_.write(bytes.data(), bytes.size(), start_);
  start_ += bytes.size();
}

void Output::seek(uint64_t position) {
  flush();
  start_ = position;
}

void Output::flush() {
  if (!pending_.empty()) file_.write(pending_.data(), pending_.size(), start_);
  start_ += pending_.size();
  pending_.clear();
}

void write_arrays(std::string_view op, Writer& file, std::string_view header,
                  const NamedArrays& arrays, uint64_t alignment) {
  if (header.size() > kMaxHeaderBytes) {
    fail(op, "The header would take {} bytes, and the limit is 100 MB.", header.size());
  }
  eval_all(arrays);
  uint64_t total = header.size();
  for (const auto& [name, a] : arrays) total += round_up(a.nbytes(), alignment);
  file.reserve(total);
  Output output(file);
  output.append(header);
  for (const auto& [name, a] : arrays) {
    output.append(HostBytes(a).view());
    output.append(std::string(round_up(a.nbytes(), alignment) - a.nbytes(), '\0'));
  }
  output.flush();
}

}  // namespace wootz::io
