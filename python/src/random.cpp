#include "bindings.h"

namespace wootz::python {

void bind_random(nb::module_& /*m*/) {}

}  // namespace wootz::python
