#include "bindings.h"

namespace wootz::python {

void bind_memory(nb::module_& /*m*/) {}

}  // namespace wootz::python
