#include "bindings.h"

namespace wootz::python {

void bind_linalg(nb::module_& /*m*/) {}

}  // namespace wootz::python
