#include <atomic>
#include <map>

#include "runtime/backends.h"
#include "wootz/eval.h"
#include "wootz/thread_streams.h"

namespace wootz {
namespace {

// Stream 0 of each device is its default until a thread chooses another.
struct ThreadDefaults {
  std::optional<Device> device;  // Inside a StreamContext.
  SmallVector<Stream, 8> streams;
};
thread_local ThreadDefaults defaults;
thread_local std::map<int, Stream> own_streams;  // By the index of their ThreadLocalStream.

constexpr Device kUnset{Device::cpu, -1};
std::atomic<Device> process_device = kUnset;
std::atomic<int> last_stream = 0;

}  // namespace

Device default_device() {
  if (defaults.device) return *defaults.device;
  const Device device = process_device.load(std::memory_order_relaxed);
  if (device != kUnset) return device;
  return is_available(Device::gpu) ? Device::gpu : Device::cpu;
}

void set_default_device(Device device) {
  backend(device);
  if (defaults.device) {
    defaults.device = device;
  } else {
    process_device = device;
  }
}

Stream default_stream(Device device) {
  for (const Stream& stream : defaults.streams) {
    if (stream.device == device) return stream;
  }
  if (device != Device::cpu) backend(device);
  return {0, device};
}

void set_default_stream(Stream stream) {
  backend(stream.device);
  auto* slot = std::ranges::find(defaults.streams, stream.device, &Stream::device);
  if (slot != defaults.streams.end()) defaults.streams.erase(slot);
  defaults.streams.push_back(stream);
}

Stream new_stream(Device device) {
  backend(device);
  return {++last_stream, device};
}

ThreadLocalStream new_thread_local_stream(Device device) {
  return {new_stream(device).index, device};
}

Stream ThreadLocalStream::get() const {
  const auto found = own_streams.find(index);
  return found != own_streams.end() ? found->second : own_streams[index] = new_stream(device);
}

void clear_streams() {
  for (const auto& [index, stream] : std::exchange(own_streams, {})) synchronize(stream);
  for (const Stream& stream : std::exchange(defaults.streams, {})) synchronize(stream);
}

Stream to_stream(const StreamOrDevice& s) {
  if (const auto* stream = std::get_if<Stream>(&s)) return *stream;
  const auto* device = std::get_if<Device>(&s);
  return default_stream(device != nullptr ? *device : default_device());
}

StreamContext::StreamContext(const StreamOrDevice& s) : previous_device_(defaults.device) {
  const Stream stream = to_stream(s);
  previous_stream_ = default_stream(stream.device);
  set_default_stream(stream);
  defaults.device = stream.device;
}

StreamContext::~StreamContext() {
  set_default_stream(previous_stream_);
  defaults.device = previous_device_;
}

}  // namespace wootz
