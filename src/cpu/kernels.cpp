#include "cpu/kernels.h"

#include "cpu/instruction_sets.h"
#include "cpu/kernel_table.h"

namespace wootz::cpu {
namespace {

const KernelTable& table() {
  static const KernelTable kernels = [] {
    choose_instruction_set();
    KernelTable filled{};
    add_unary_kernels(filled);
    add_binary_kernels(filled);
    add_cast_kernels(filled);
    return filled;
  }();
  return kernels;
}

}  // namespace

Kernel kernel_for(Op op, Dtype dtype) {
  return table().ops[static_cast<int>(op)][static_cast<int>(dtype)];
}

Kernel cast_kernel(Dtype from, Dtype to) {
  return table().casts_from[static_cast<int>(from)][static_cast<int>(to)];
}

Kernel divmod_kernel(Dtype dtype) { return table().divmod[static_cast<int>(dtype)]; }

}  // namespace wootz::cpu
