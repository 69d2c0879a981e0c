#include "bindings.h"

namespace wootz::python {

void bind_products(nb::module_& /*m*/) {}

}  // namespace wootz::python
