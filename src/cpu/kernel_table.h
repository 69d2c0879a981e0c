#pragma once

#include <array>

#include "cpu/kernels.h"

namespace wootz::cpu {

using KernelRow = std::array<Kernel, kDtypeCount>;

/// Every kernel of one instruction set. Its parts are compiled apart, to keep each build short.
struct KernelTable {
  KernelRow ops[kScalarOpCount];
  KernelRow divmod;
  KernelRow casts_from[kDtypeCount];
};

void add_unary_kernels(KernelTable& table);
void add_binary_kernels(KernelTable& table);
void add_cast_kernels(KernelTable& table);

}  // namespace wootz::cpu
