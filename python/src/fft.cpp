#include "bindings.h"

namespace wootz::python {

void bind_fft(nb::module_& /*m*/) {}

}  // namespace wootz::python
