#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>

namespace wootz {

/// The CPU, or one GPU.
struct Device {
  enum class DeviceType : uint8_t { cpu, gpu };
  using enum DeviceType;

  constexpr Device(DeviceType type = cpu, int index = 0) : type(type), index(index) {}
  friend bool operator==(const Device&, const Device&) = default;

  DeviceType type;
  int index;
};

/// A queue of work on one device. Each has its own worker for `async_eval`.
struct Stream {
  friend bool operator==(const Stream&, const Stream&) = default;

  int index = 0;
  Device device;
};

/// Where an op runs: a stream, a device's default stream or, if empty, the default device's.
using StreamOrDevice = std::variant<std::monostate, Stream, Device>;

/// The first GPU when one is usable, else the CPU, until it is set.
Device default_device();
/// Throws std::invalid_argument, with the reason, for a device that is not available.
void set_default_device(Device device);
bool is_available(Device device);
int device_count(Device::DeviceType type);

/// Facts about a device: "device_name", "architecture", "memory_size", "libraries" and, for the
/// CPU, "instruction_set" and "threads".
using DeviceInfo = std::map<std::string, std::variant<std::string, size_t>>;
DeviceInfo device_info(Device device = default_device());

/// Default streams are per thread.
Stream default_stream(Device device);
void set_default_stream(Stream stream);
Stream new_stream(Device device);
Stream to_stream(const StreamOrDevice& s);

/// Makes a stream and its device this thread's defaults, for a scope.
class StreamContext {
 public:
  explicit StreamContext(const StreamOrDevice& s);
  StreamContext(const StreamContext&) = delete;
  StreamContext& operator=(const StreamContext&) = delete;
  ~StreamContext();

 private:
  std::optional<Device> previous_device_;
  Stream previous_stream_;
};

/// "Device(cpu, 0)".
std::string to_string(Device device);

}  // namespace wootz
