#pragma once

#include "plan/stage.h"

// One entry point for each kind of stage.
namespace wootz::cpu {

void run(const Stage& stage, const MapStage& map);
void run(const Stage& stage, const ReduceStage& reduce);
void run(const Stage& stage, const ScanStage& scan);
void run(const Stage& stage, const GatherStage& gather);
void run(const Stage& stage, const ScatterStage& scatter);
void run(const Stage& stage, const SortStage& sort);

}  // namespace wootz::cpu
