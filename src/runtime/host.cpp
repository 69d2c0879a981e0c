#include "runtime/host.h"

#include "core/error.h"
#include "core/node.h"
#include "cpu/backend.h"
#include "runtime/backends.h"
#include "runtime/launch.h"
#include "runtime/residence.h"

// Moving values between arrays and the program's own memory.
namespace wootz {

void convert(const void* from, Dtype from_dtype, void* to, Dtype to_dtype, size_t count) {
  cpu::convert(from, from_dtype, to, to_dtype, count);
}

array array::from_host(const void* values, Dtype source_dtype, const Shape& shape, Dtype dtype) {
  const int64_t size = checked_size("array", shape, dtype);
  if (size == 1) {
    Constant constant{0};
    convert(values, source_dtype, &constant.bits, dtype, 1);
    return make_array("array", constant, shape, dtype, Stream());
  }
  Ref<Buffer> buffer = make_host_buffer(size * size_of(dtype));
  convert(values, source_dtype, buffer->copies[0].memory.data(), dtype, size);
  return make_leaf(shape, dtype, std::move(buffer), 0, row_major_strides(shape));
}

const std::byte* host_origin(const array& a) {
  a.eval();
  const Node& node = *a.node();
  return fetch(*node.buffer, Device::cpu) + node.offset * static_cast<int64_t>(a.itemsize());
}

array row_major_copy(const array& a, Device device) {
  return make_array("copy", Copy(), a.shape(), a.dtype(), {0, device}, a);
}

const void* array::host_data(Dtype expected) const {
  if (expected != dtype()) {
    fail("data", "The array holds {}, not {}.", to_string(dtype()), to_string(expected));
  }
  eval();
  Buffer& buffer = *node_->buffer;
  // A small view of a large buffer on a GPU is copied out there, to save downloading the rest.
  const bool sliver = nbytes() < buffer.bytes / 2 && resident(buffer, Device::cpu) == nullptr;
  if (is_row_major(shape(), node_->strides) && !sliver) return host_origin(*this);
  std::unique_lock lock(graph_lock());
  if (!node_->row_major || buffer.loans > 0) {
    lock.unlock();
    const array copy = row_major_copy(*this, sliver ? holder(buffer) : Device::cpu);
    host_origin(copy);
    lock.lock();
    if (!node_->row_major || buffer.loans > 0) node_->row_major = copy.node()->buffer;
  }
  return resident(*node_->row_major, Device::cpu);
}

void array::read_item(void* value, Dtype dtype) const {
  if (size() != 1) fail("item", "The array has {} elements, not one.", size());
  if (const auto* constant = node_->as<Constant>()) {
    return convert(&constant->bits, this->dtype(), value, dtype, 1);
  }
  eval();
  Buffer& buffer = *node_->buffer;
  const auto bytes = static_cast<int64_t>(itemsize());
  if (buffer.bytes > itemsize() && buffer.loans == 0 && resident(buffer, Device::cpu) == nullptr) {
    // One element of a larger buffer on a GPU is downloaded alone.
    const Device device = holder(buffer);
    uint64_t bits = 0;
    backend(device).download(reinterpret_cast<std::byte*>(&bits),
                             fetch(buffer, device) + node_->offset * bytes, bytes);
    return convert(&bits, this->dtype(), value, dtype, 1);
  }
  convert(fetch(buffer, Device::cpu) + node_->offset * bytes, this->dtype(), value, dtype, 1);
}

}  // namespace wootz
