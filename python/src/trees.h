#pragma once

#include "casters.h"

namespace wootz::python {

using Leaves = SmallVector<array, 8>;

/// Finds the arrays in nested lists, tuples and dicts. It runs no Python code, so they cannot
/// change.
void collect(PyObject* tree, Leaves& leaves);

}  // namespace wootz::python
