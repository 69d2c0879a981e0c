#pragma once

#include <numeric>
#include <vector>

#include "casters.h"

// Each function adds one part of the API to the module `wootz.core`.
namespace wootz::python {

using namespace nb::literals;
using ArrayClass = nb::class_<array>;
using ArrayTuple = nb::typed<nb::tuple, array, nb::ellipsis>;
using Slots = std::vector<PyType_Slot>;

void bind_dtypes(nb::module_& m);
void bind_devices(nb::module_& m);
void bind_eval(nb::module_& m);
ArrayClass bind_array(nb::module_& m);
void bind_at(nb::module_& m, ArrayClass& methods);
void bind_loans(ArrayClass& methods);
void bind_creation(nb::module_& m);
void bind_elementwise(nb::module_& m, ArrayClass& methods);
void bind_shapes(nb::module_& m, ArrayClass& methods);
void bind_reductions(nb::module_& m, ArrayClass& methods);
void bind_selection(nb::module_& m);
void bind_printing(nb::module_& m);
void bind_products(nb::module_& m);
void bind_convolution(nb::module_& m);
void bind_fft(nb::module_& m);
void bind_linalg(nb::module_& m);
void bind_random(nb::module_& m);
void bind_search(nb::module_& m);
void bind_files(nb::module_& m);
void bind_memory(nb::module_& m);
void bind_arrangement(nb::module_& m, ArrayClass& methods);

// Operators are type slots, which Python calls with no method lookup and no argument parsing.
void add_operator_slots(Slots& slots);
void add_indexing_slots(Slots& slots);
void add_buffer_slots(Slots& slots);

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

/// Sets Python's error from the C++ exception in flight, as a bound function would.
void set_python_error() noexcept;

/// Runs the body of a slot, which must not throw: gives its result, or `failure` and an error.
template <class Body, class Result = std::invoke_result_t<Body>>
Result guard_slot(Body body, Result failure = {}) noexcept {
  try {
    return body();
  } catch (...) {
    set_python_error();
    return failure;
  }
}

/// The given axes, or all of `a`'s.
inline std::vector<int> axes_of(const array& a, const std::optional<Axes>& axes) {
  if (axes) return *axes;
  std::vector<int> all(a.ndim());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

inline auto stream_argument() { return "stream"_a = nb::none(); }

/// Binds `function` as `wootz.core.name(a, ...)`, and as the method `a.name(...)`.
template <class Function, class... Extra>
void def_with_method(nb::module_& m, ArrayClass& methods, const char* name, Function function,
                     const Extra&... extra) {
  m.def(name, function, "a"_a, extra...);
  methods.def(name, function, extra...);
}

}  // namespace wootz::python
