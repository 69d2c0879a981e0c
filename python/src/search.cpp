#include "bindings.h"

namespace wootz::python {

void bind_search(nb::module_& /*m*/) {}

}  // namespace wootz::python
