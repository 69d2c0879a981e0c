// Memory in use, its limits, and the forms of these calls that MLX keeps in `metal`.

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <wootz/memory.h>

#include "bindings.h"
#include "gil.h"
#include "trees.h"

namespace wootz::python {
namespace {

void bind_usage(nb::module_& m) {
  // Giving memory back may wait for a GPU.
  const nb::call_guard<WithoutGil> unlocked;
  m.def("get_active_memory", get_active_memory,
        "The bytes that arrays and running stages hold, on all devices. The cache is not counted.");
  m.def("get_peak_memory", get_peak_memory,
        "The highest active memory since the start, or since `reset_peak_memory`.");
  m.def("reset_peak_memory", reset_peak_memory, "Sets the peak to 0, until the next allocation.");
  m.def("get_cache_memory", get_cache_memory, "The freed bytes that are kept for reuse.");
  m.def("clear_cache", clear_cache, unlocked, "Gives the cached memory back to the system.");
  m.def("set_cache_limit", set_cache_limit, "limit"_a, unlocked,
        "Bounds each device's cache, in bytes; 0 turns it off. Returns the previous limit.");
  m.def("set_memory_limit", set_memory_limit, "limit"_a, unlocked,
        "Shrinks the caches whenever they and the active memory would exceed `limit` bytes.\n"
        "An allocation still fails only when its device is full. Returns the previous limit.");
  m.def("set_wired_limit", set_wired_limit, "limit"_a,
        "Notes the limit and returns the previous one. Only macOS wires memory.");
}

void bind_capture(nb::module_& metal) {
  // A `wootz.Profile` and the path of its trace, while a capture runs.
  static nb::object& profile = *new nb::object;
  static nb::object& target = *new nb::object;
  metal.def(
      "start_capture",
      [](nb::handle path) {
        if (profile) raise(PyExc_RuntimeError, "[start_capture] A capture is already running.");
        target = checked(PyOS_FSPath(path.ptr()));
        profile = nb::module_::import_("wootz").attr("profile")().attr("__enter__")();
      },
      "path"_a, nb::sig("def start_capture(path: str | os.PathLike[str]) -> None"),
      "Records the stages that run, as `wootz.profile` does, until `stop_capture`.");
  metal.def(
      "stop_capture",
      [] {
        if (!profile) return;
        const nb::object ended = std::exchange(profile, {});
        ended.attr("__exit__")(nb::none(), nb::none(), nb::none());
        ended.attr("save")(target);
      },
      "Ends a capture, and writes it to its path as a trace that Perfetto opens.");
}

}  // namespace

void bind_memory(nb::module_& m) {
  bind_usage(m);
  m.def("get_memory_limit", get_memory_limit,
        "The memory limit in bytes: all that the host and the GPUs have, until it is set.");
  m.def(
      "get_array_buffer_size",
      [](const nb::args& trees) {
        Leaves leaves;
        collect(trees.ptr(), leaves);
        const WithoutGil unlocked;
        return get_array_buffer_size(leaves);
      },
      nb::sig("def get_array_buffer_size(*args: object) -> int"),
      "The bytes of the distinct buffers behind the evaluated arrays in the arguments, and in\n"
      "lists, tuples and dicts among them. A view counts as its whole buffer.");

  auto metal = nb::borrow<nb::module_>(m.attr("metal"));
  bind_usage(metal);
  bind_capture(metal);
  metal.def(
      "device_info",
      [] {
        DeviceInfo info = device_info();
        info["max_recommended_working_set_size"] = info["max_buffer_length"] = info["memory_size"];
        return info;
      },
      "`device_info` of the default device, with its memory under Metal's two names too.");
}

}  // namespace wootz::python
