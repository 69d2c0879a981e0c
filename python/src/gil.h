#pragma once

#include <nanobind/nanobind.h>
#include <wootz/array.h>

#include <memory>

namespace wootz::python {

/// Lets other Python threads run, for a scope.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

/// Calls `read(a)` without the GIL. Meanwhile another thread may rebind the Python object that
/// holds `a`, so `read` gets a copy.
template <class Read>
auto read_without_gil(const array& a, Read read) {
  const array held = a;  // NOLINT(performance-unnecessary-copy-initialization)
  const WithoutGil unlocked;
  return read(held);
}

/// The row-major elements of an array that no Python object holds, and that so stays as it is.
inline const void* host_data(const array& held) {
  const WithoutGil unlocked;
  return held.host_data(held.dtype());
}

/// Wraps something whose destructor needs the GIL, so that any thread may drop the result at any
/// time. A thread without the GIL never waits for it, since it may hold a lock that the GIL's owner
/// wants, or the interpreter may be gone: it leaves the destruction to a thread that has it.
std::shared_ptr<void> dropped_with_gil(std::shared_ptr<void> owner);

}  // namespace wootz::python
