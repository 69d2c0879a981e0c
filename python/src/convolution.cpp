#include "bindings.h"

namespace wootz::python {

void bind_convolution(nb::module_& /*m*/) {}

}  // namespace wootz::python
