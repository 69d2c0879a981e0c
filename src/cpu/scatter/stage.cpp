#include "cpu/scatter/strategies.h"
#include "cpu/stages.h"

namespace wootz::cpu {

void run(const Stage& stage, const ScatterStage& scatter) {
  const scatter::Operands operands(stage, scatter);
  if (scatter::moves_rows(operands)) {
    scatter::scatter_rows(operands);
  } else {
    scatter::scatter_elements(operands);
  }
}

}  // namespace wootz::cpu
