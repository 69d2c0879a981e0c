#include "runtime/residence.h"

#include "runtime/backends.h"

namespace wootz {
namespace {

Buffer::Copy* copy_on(Buffer& buffer, Device device) {
  auto* copy = std::ranges::find(buffer.copies, device, &Buffer::Copy::device);
  return copy == buffer.copies.end() ? nullptr : copy;
}

std::byte* fetch_locked(Buffer& buffer, Device device) {
  if (const Buffer::Copy* copy = copy_on(buffer, device); copy == nullptr) {
    buffer.copies.push_back({device, backend(device).allocate(buffer.bytes), false});
  } else if (copy->valid) {
    return copy->memory.data();
  }
  std::byte* data = copy_on(buffer, device)->memory.data();
  if (device.type == Device::gpu) {  // From one GPU to another, too, by way of the host.
    backend(device).upload(data, fetch_locked(buffer, Device::cpu), buffer.bytes);
  } else {
    const Buffer::Copy& source = *std::ranges::find(buffer.copies, true, &Buffer::Copy::valid);
    if (buffer.loans > 0) backend(source.device).synchronize();
    backend(source.device).download(data, source.memory.data(), buffer.bytes);
  }
  copy_on(buffer, device)->valid = buffer.loans == 0;
  return data;
}

}  // namespace

std::byte* resident(Buffer& buffer, Device device) {
  const std::lock_guard lock(buffer.mutex);
  const Buffer::Copy* copy = copy_on(buffer, device);
  if (copy == nullptr || !copy->valid) return nullptr;
  if (buffer.loans > 0) backend(device).synchronize();  // The borrower may be writing it.
  return copy->memory.data();
}

std::byte* fetch(Buffer& buffer, Device device) {
  const std::lock_guard lock(buffer.mutex);
  return fetch_locked(buffer, device);
}

std::byte* place(Buffer& buffer, Device device, Memory memory) {
  return buffer.copies.emplace_back(Buffer::Copy{device, std::move(memory), true}).memory.data();
}

Memory take(Buffer& buffer, Device device) { return std::move(copy_on(buffer, device)->memory); }

void claim(Buffer& buffer, Device device) {
  const std::lock_guard lock(buffer.mutex);
  for (Buffer::Copy& copy : buffer.copies) copy.valid = copy.device == device;
}

Device holder(Buffer& buffer) {
  const std::lock_guard lock(buffer.mutex);
  for (const Buffer::Copy& copy : buffer.copies) {
    if (copy.valid && copy.device.type == Device::gpu) return copy.device;
  }
  return Device::cpu;
}

}  // namespace wootz
