#pragma once

#include "cpu/fourier/row.h"

// Plans are made on first use, and the most recent are kept, up to a number and a size in bytes.
// Any thread may ask for one, and a forked child starts with none.
namespace wootz::cpu::fourier {

std::shared_ptr<const BundlePlan> bundle_plan(const Problem& problem);
std::shared_ptr<const RowPlan> row_plan(const Problem& problem);

}  // namespace wootz::cpu::fourier
