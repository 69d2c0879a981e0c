#include "bindings.h"

namespace wootz::python {

void bind_arrangement(nb::module_& /*m*/, ArrayClass& /*methods*/) {}

}  // namespace wootz::python
