#include "bindings.h"

namespace wootz::python {

void bind_files(nb::module_& /*m*/) {}

}  // namespace wootz::python
