#pragma once

#include "cpu/scatter/operands.h"

namespace wootz::cpu::scatter {

/// Takes the updates one by one. It serves any shape.
void scatter_elements(const Operands& operands);

/// Whether each index moves a row that is long enough to pay for sorting the indices.
bool moves_rows(const Operands& operands);

/// Groups the rows by slot, so that each row of the target is read and written once.
void scatter_rows(const Operands& operands);

}  // namespace wootz::cpu::scatter
