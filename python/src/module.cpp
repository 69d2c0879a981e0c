#include <wootz/wootz.h>

#include <exception>

#include "bindings.h"

namespace wootz::python {

void set_python_error() noexcept {
  // nanobind translates an exception only on its way out of a bound function.
  const nb::object rethrow =
      nb::cpp_function([error = std::current_exception()] { std::rethrow_exception(error); });
  PyObject_CallNoArgs(rethrow.ptr());
}

namespace {

// Other names for the same functions, mostly those of the array API standard.
constexpr std::pair<const char*, const char*> kAliases[] = {
    {"acos", "arccos"},
    {"acosh", "arccosh"},
    {"asin", "arcsin"},
    {"asinh", "arcsinh"},
    {"atan", "arctan"},
    {"atan2", "arctan2"},
    {"atanh", "arctanh"},
    {"bitwise_left_shift", "left_shift"},
    {"bitwise_right_shift", "right_shift"},
    {"concat", "concatenate"},
    {"conj", "conjugate"},
    {"cumulative_prod", "cumprod"},
    {"cumulative_sum", "cumsum"},
    {"empty", "zeros"},
    {"empty_like", "zeros_like"},
    {"permute_dims", "transpose"},
    {"pow", "power"},
};

void bind_core(nb::module_& m) {
  // The dtype objects and the array type live as long as the process, since a finaliser may use
  // them at any point of the interpreter's shutdown.
  nb::set_leak_warnings(false);
  m.doc() = "Lazy arrays for CPUs and NVIDIA GPUs, with the API of `mlx.core`.";
  m.attr("__version__") = version().c_str();

  bind_dtypes(m);
  bind_devices(m);
  ArrayClass methods = bind_array(m);
  bind_at(m, methods);
  bind_loans(methods);
  bind_eval(m);
  bind_creation(m);
  bind_elementwise(m, methods);
  bind_shapes(m, methods);
  bind_reductions(m, methods);
  bind_selection(m);
  bind_printing(m);
  bind_products(m);
  bind_convolution(m);
  bind_fft(m);
  bind_linalg(m);
  bind_random(m);
  bind_search(m);
  bind_files(m);
  bind_memory(m);
  bind_arrangement(m, methods);
  m.def(
      "__array_namespace_info__",
      [] { return nb::module_::import_("wootz._array_api").attr("NamespaceInfo")(); },
      "The array API standard's account of the devices, dtypes and capabilities.");
  for (const auto& [alias, name] : kAliases) m.attr(alias) = m.attr(name);
}

}  // namespace
}  // namespace wootz::python

NB_MODULE(core, m) { wootz::python::bind_core(m); }
