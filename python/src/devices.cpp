// Devices and streams.

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include <list>
#include <sstream>

#include "bindings.h"
#include "gil.h"

namespace wootz::python {
namespace {

using DeviceType = Device::DeviceType;
using DeviceOrType = std::variant<Device, DeviceType>;

Device to_device(const DeviceOrType& device) {
  return std::visit([](auto either) { return Device(either); }, device);
}

// A `with` block may be entered again while it is open.
class StreamScope {
 public:
  explicit StreamScope(Where s) : place_(s) {}
  StreamScope(StreamScope&&) = default;

  void enter() { open_.emplace_back(place_); }
  void exit() {
    if (!open_.empty()) open_.pop_back();
  }

 private:
  StreamOrDevice place_;
  std::list<StreamContext> open_;
};

void bind_classes(nb::module_& m) {
  nb::enum_<DeviceType>(m, "DeviceType", "The CPU or a GPU. As a device, it means the first.")
      .value("cpu", Device::cpu)
      .value("gpu", Device::gpu)
      .export_values();

  nb::class_<Device>(m, "Device", "The CPU, or one GPU.")
      .def(nb::init<DeviceType, int>(), "type"_a, "index"_a = 0)
      .def_ro("type", &Device::type, "`cpu` or `gpu`.")
      .def_ro("index", &Device::index, "Which device of its type.")
      .def("__repr__", [](Device self) { return to_string(self); })
      .def(
          "__eq__", [](Device self, const DeviceOrType& other) { return self == to_device(other); },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      // The first device of a type equals that type, so it hashes alike.
      .def("__hash__", [](Device self) { return nb::hash(nb::cast(self.type)) ^ self.index; });

  nb::class_<Stream>(m, "Stream", "A queue of work on one device.")
      .def_ro("device", &Stream::device, "The device that runs it.")
      .def("__repr__", [](const Stream& self) { return (std::ostringstream() << self).str(); })
      .def(
          "__eq__", [](const Stream& self, const Stream& other) { return self == other; },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const Stream& self) { return self.index; });

  nb::class_<ThreadLocalStream>(m, "ThreadLocalStream", "A different stream in each thread.")
      .def_ro("device", &ThreadLocalStream::device, "The device that runs them.")
      .def("__repr__", [](const ThreadLocalStream& self) {
        return fmt::format("ThreadLocalStream({}, {})", to_string(self.device), self.index);
      });

  nb::class_<StreamScope>(m, "StreamContext", "What `stream` returns.")
      .def(nb::init<Where>(), "s"_a)
      .def("__enter__", &StreamScope::enter)
      .def(
          "__exit__", [](StreamScope& self, const nb::args& /*error*/) { self.exit(); },
          nb::sig("def __exit__(self, *error: object) -> None"));
}

}  // namespace

void bind_devices(nb::module_& m) {
  bind_classes(m);
  const auto def_on_device = [&m](const char* name, auto function, const char* doc) {
    m.def(
        name, [function](const DeviceOrType& device) { return function(to_device(device)); },
        "device"_a, doc);
  };
  m.def("default_device", default_device,
        "Where ops run unless told: the first GPU if one is usable, else the CPU.");
  def_on_device("set_default_device", set_default_device, "Makes `device` the default.");
  def_on_device("is_available", is_available, "Whether ops can run on `device`.");
  def_on_device("default_stream", default_stream, "This thread's default stream on `device`.");
  def_on_device("new_stream", new_stream, "A new stream on `device`.");
  def_on_device("new_thread_unsafe_stream", new_stream,
                "The same as `new_stream`, since any thread may use any stream.");
  def_on_device("new_thread_local_stream", new_thread_local_stream,
                "Stands for a stream on `device` that each thread has to itself.");
  m.def("clear_streams", clear_streams, nb::call_guard<WithoutGil>(),
        "Waits for this thread's thread-local and default streams, and forgets them.");
  m.def("set_default_stream", set_default_stream, "stream"_a,
        "Makes `stream` this thread's default on its device. The default device stays.");
  m.def("device_count", device_count, "device_type"_a, "How many such devices are usable.");
  m.def(
      "device_info",
      [](const std::optional<DeviceOrType>& d) {
        const Device device = d ? to_device(*d) : default_device();
        return is_available(device) ? device_info(device) : DeviceInfo();
      },
      "d"_a = nb::none(),
      "Facts about a device, the default one if None. Empty if it is not available.");
  m.def(
      "stream", [](Where s) { return StreamScope(s); }, "s"_a,
      "A `with` block in which `s` and its device are this thread's defaults.");
  m.def(
      "synchronize",
      [](Where s) {
        const WithoutGil unlocked;
        synchronize(s);
      },
      stream_argument(), "Waits for all that `async_eval` has given to a stream.");

  m.def_submodule("cuda", "NVIDIA GPUs.")
      .def(
          "is_available", [] { return is_available(Device::gpu); }, "Whether a GPU is usable.");
  m.def_submodule("metal", "Apple's GPUs, for programs that ask after them.")
      .def(
          "is_available", [] { return false; }, "Always False: Wootz has no Metal back end.");
}

}  // namespace wootz::python
